"""Restricting the precedents by the archive's columns and by their similarity to the text."""

import json
import operator
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.corpus.columns import normalize_column_name
from re3sum.corpus.metadata import METADATA_TYPE
from re3sum.corpus.records import build_search_texts
from re3sum.errors import InputError
from re3sum.eval.labels import compute_pair_f1
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.retrieval.batch import select_used_rows
from re3sum.retrieval.candidates import Candidates
from re3sum.storage.archive import ArchiveSnapshot
from re3sum.storage.bundle import Bundle
from re3sum.storage.paths import METADATA_FILE
from re3sum.storage.tables import read_table
from re3sum.summarizer.controls import Condition, parse_condition

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CACHED_CONDITION_COUNT = 32


class ColumnFilter:
    """Evaluates `Controls.where` on one snapshot of the archive."""

    def __init__(self, bundle: Bundle, snapshot: ArchiveSnapshot) -> None:
        self._path, self.snapshot = bundle.get_path(METADATA_FILE), snapshot
        self.mask_matching_rows = lru_cache(_CACHED_CONDITION_COUNT)(self._mask_matching_rows)

    @cached_property
    def _metadata(self) -> pa.ChunkedArray:
        if self._path is None:
            raise InputError(
                "where: this model lacks the archive's columns. In a work directory, `pipeline run` adds "
                "them without retraining. An export needs `pipeline export --include-columns`."
            )
        added = [pair.metadata or {} for pair in reversed(self.snapshot.added_pairs)]
        chunks = read_table(self._path)["metadata"].cast(METADATA_TYPE).chunks
        return pa.chunked_array([*chunks, pa.array(added, METADATA_TYPE)])

    def _mask_matching_rows(self, expressions: tuple[str, ...]) -> np.ndarray:
        """(archive rows,) bool. Conditions are joined by AND, except several `=` on one column."""
        masks: dict[str | int, np.ndarray] = {}
        for index, condition in enumerate(map(parse_condition, expressions)):
            key = normalize_column_name(condition.column) if condition.operator == "=" else index
            cells = self._get_column(condition.column)
            values = pc.unique(cells)
            is_match = _evaluate_condition(condition, values.to_pylist())[pc.index_in(cells, values)]
            masks[key] = is_match | masks.get(key, False)
        return np.logical_and.reduce([np.ones(len(self.snapshot.archive), bool), *masks.values()])

    def _get_column(self, column: str) -> pa.ChunkedArray:
        """One string per archive row, and "" for a missing cell."""
        names = {name for chunk in self._metadata.chunks for name in pc.unique(chunk.keys).to_pylist()}
        matches = [name for name in names if normalize_column_name(name) == normalize_column_name(column)]
        if matches:
            return pc.coalesce(
                *(pc.map_lookup(self._metadata, name, "first") for name in sorted(matches)), ""
            )
        if normalize_column_name(column) == "id":
            return self.snapshot.archive["id"]
        raise InputError(
            f"where: the archive has no column {column!r}. "
            f"Its columns are {', '.join(map(repr, ['id', *sorted(names)[:40]]))}."
        )


def drop_dissimilar_candidates(
    candidates: Candidates, records: pa.Table, archive: pa.Table, min_similarities: np.ndarray
) -> Candidates:
    """`min_similarities` is (records,): the least ROUGE-1 F1 between a record's text and a candidate's."""
    if not min_similarities.any():
        return candidates
    lexicon, (used_pairs, rows) = create_rouge_lexicon(), select_used_rows(archive, candidates.rows)
    precedents, texts = (lexicon.encode(build_search_texts(table)) for table in (used_pairs, records))
    similarities = compute_pair_f1(precedents, texts, rows)[..., 0]
    return candidates.drop_masked(similarities < min_similarities[:, None].astype(similarities.dtype))


def _evaluate_condition(condition: Condition, cells: list[str]) -> np.ndarray:
    """(cells,) bool. An empty cell is neither less nor greater than any value."""
    if condition.operator not in _COMPARISONS:
        expected = normalize_column_name(condition.value)
        is_equal = np.array([expected in map(normalize_column_name, _split_labels(cell)) for cell in cells])
        return is_equal == (condition.operator == "=")
    is_match, is_filled = np.zeros(len(cells), bool), np.array(list(map(bool, cells)))
    is_match[is_filled] = _compare_cells(condition, list(filter(None, cells)))
    return is_match


def _split_labels(cell: str) -> list[str]:
    """A cell that holds a list equals each of its items."""
    if cell.startswith("["):
        with suppress(ValueError):
            return [cell, *map(str, json.loads(cell))]
    return [cell]


def _compare_cells(condition: Condition, cells: Sequence[str]) -> np.ndarray:
    """As numbers if the value and all cells are numbers, and otherwise as dates."""
    compare = _COMPARISONS[condition.operator]
    with suppress(ValueError):
        return compare(np.array(cells, float), float(condition.value))
    from re3sum.corpus.dates import parse_dates

    location = f"where {''.join(condition)}"
    try:
        bound = np.datetime64(condition.value if condition.value[:4].isdecimal() else "invalid")
    except ValueError:
        raise InputError(
            f"{location}: compare a column of numbers with a number, or of dates with a date such as "
            "2024-01-31 or 2024-01."
        ) from None
    try:
        dates = parse_dates(pa.chunked_array([cells], pa.string()), lambda _: location)
    except InputError as error:
        raise InputError(str(error).partition(", or split at random")[0] + ".") from None
    return compare(
        dates.astype(bound.dtype), bound
    )  # At the bound's precision, so <= includes its whole day.
