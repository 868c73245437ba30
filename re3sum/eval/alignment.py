"""Aligns the rows of system outputs with those of the reference files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from re3sum.corpus.reading import Summaries
from re3sum.errors import InputError


class SummaryFile(NamedTuple):
    name: str
    rows: Summaries


@dataclass(frozen=True)
class Aligned:
    hypotheses: list[list[str]]  # For each system, one text a row.
    references: list[list[str]]  # For each row, its references from every file; none is empty.
    unscored: int  # The number of rows omitted because they have no reference.


def align_rows(systems: Sequence[SummaryFile], references: Sequence[SummaryFile]) -> Aligned:
    """Reorder files with ids like the first such file, references first. Other files keep their order."""
    files = [*references, *systems]
    for file in files:
        if not file.rows.texts:
            raise InputError(f"{file.name} has no rows. Give a file with one summary in each line or row.")
    anchor = next((file for file in files if file.rows.ids is not None), files[0])
    columns = [_reorder_rows(file, anchor) for file in files]
    _validate_row_counts(files, columns)

    reference_rows = zip(*columns[: len(references)], strict=False)
    row_references = [[text for texts in row for text in texts if text] for row in reference_rows]
    del row_references[min(map(len, columns)) :]
    scored_rows = [row for row, texts in enumerate(row_references) if texts]
    if not scored_rows:
        raise InputError(
            f"{', '.join(file.name for file in references)}: every reference is empty. "
            "Give the file that holds them, or choose its column with --set data.summary=COLUMN."
        )
    hypotheses = [[column[row][0] for row in scored_rows] for column in columns[len(references) :]]
    return Aligned(
        hypotheses, [row_references[row] for row in scored_rows], len(row_references) - len(scored_rows)
    )


def _reorder_rows(file: SummaryFile, anchor: SummaryFile) -> list[list[str]]:
    if file.rows.ids is None or anchor.rows.ids is None or file.rows.ids == anchor.rows.ids:
        return file.rows.texts
    for incomplete, other in (file, anchor), (anchor, file):
        ids = set(incomplete.rows.ids or ())
        if missing := [row_id for row_id in other.rows.ids or () if row_id not in ids]:
            raise InputError(
                f"{incomplete.name} lacks {len(missing):,} of the ids in {other.name}, "
                f"first {missing[0][:60]!r}. Give both files the same ids, "
                "or match rows by position with --set data.id=none."
            )
    texts_by_id = dict(zip(file.rows.ids, file.rows.texts, strict=True))
    return [texts_by_id[row_id] for row_id in anchor.rows.ids]


def _validate_row_counts(files: list[SummaryFile], columns: list[list[list[str]]]) -> None:
    """Trailing empty rows are allowed, since text editors add them."""
    shortest, length = min(zip(files, map(len, columns), strict=True), key=lambda pair: pair[1])
    for file, column in zip(files, columns, strict=True):
        if any(map(any, column[length:])):
            raise InputError(
                f"{file.name} has {len(column):,} rows but {shortest.name} has {length:,}. Give each "
                "summary its reference in the same row, with an empty line for a missing summary."
            )
