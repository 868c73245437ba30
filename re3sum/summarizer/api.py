"""The Python interface, which every command that uses a model goes through."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa

from re3sum.components import ComponentLoader
from re3sum.corpus.records import make_records
from re3sum.errors import InputError
from re3sum.neural.devices import get_inference_chunk_size
from re3sum.pipeline.results import Results
from re3sum.progress import log
from re3sum.rewrite.selection.calibration import MIN_DEV_ROWS
from re3sum.settings.schema import Settings, flatten_groups, validate_keys
from re3sum.storage.archive import ArchiveStore
from re3sum.storage.archive_rows import prepare_records
from re3sum.storage.bundle import Bundle
from re3sum.summarizer.arguments import Texts, is_table, parse_texts, read_table_texts
from re3sum.summarizer.controls import ControlsLike, broadcast_controls
from re3sum.summarizer.engine import InferenceEngine
from re3sum.summarizer.locking import ForkSafeLock
from re3sum.summarizer.results import Summary, Template
from re3sum.summarizer.style.rules import StyleRule

if TYPE_CHECKING:
    import pandas as pd

type PairId = str | int | np.integer


class Summarizer:
    """A trained model with its archive. Thread-safe: calls are serialised by a lock."""

    def __init__(
        self, work: Path, settings: Mapping[str, Any], trusted_components: Iterable[str] = ()
    ) -> None:
        """Use `load` or `train`."""
        bundle = Bundle.open(work)
        validate_keys(settings, "The settings")
        if model_keys := [key for key in settings if not key.startswith("decode.")]:
            raise InputError(
                f"{model_keys[0]} is part of the trained model. Change it with `pipeline run --set`."
            )
        self.work, self._overrides = work, dict(settings)
        self.settings = Settings.from_flat(bundle.settings.to_flat() | self._overrides)
        self._loader = ComponentLoader.from_names(trusted_components).extend_trust(settings)
        self._loader.validate_trust(self.settings.to_flat())
        self._lock, self._store = ForkSafeLock(), ArchiveStore(work, bundle, self._loader)
        with self._lock:
            self._engine = InferenceEngine(self._store, self.settings, self._loader)
        # `rouge1`, `rouge2` and `rougeL` of this model on the evaluated split, as F1 times 100.
        self.scores = _read_scores(work)
        if not self.confidence_calibrated:
            log.warning(
                f"The confidence is uncalibrated, as the model had fewer than {MIN_DEV_ROWS} dev rows."
            )

    @property
    def confidence_calibrated(self) -> bool:
        """False if dev had too few rows to fit the confidence, which then only ranks summaries."""
        return self._engine.generator.calibration.is_fitted

    @classmethod
    def load(
        cls,
        work: str | PathLike[str] = "work",
        settings: Mapping[str, Any] | None = None,
        *,
        trusted_components: Iterable[str] = (),
    ) -> Self:
        """Open a work directory or an export. `settings` may change those under `decode`.

        `trusted_components` lists the users' components in its settings that may be imported.
        """
        return cls(Path(work).absolute(), flatten_groups(settings or {}), trusted_components)

    @classmethod
    def train(
        cls,
        train: Any,
        dev: Any = None,
        test: Any = None,
        *,
        work: str | PathLike[str] = "work",
        preset: str | None = None,
        settings: Mapping[str, Any] | None = None,
        added_pairs: Literal["keep", "discard"] | None = None,
        trusted_components: Iterable[str] = (),
    ) -> Self:
        """Run the pipeline as `pipeline run` does, and load the model. Its `scores` are the test scores.

        Each split is a path, a DataFrame, a list of dicts or a list of (text, summary) tuples.
        `added_pairs` is required if `work` has added pairs and `train` is a different archive.
        """
        from re3sum.summarizer.inputs import run_pipeline

        if added_pairs not in ("keep", "discard", None):
            raise InputError(f"added_pairs is {added_pairs!r}. Use 'keep', 'discard' or None.")
        splits = {"train": train, "dev": dev, "test": test}
        with ForkSafeLock():
            project = run_pipeline(
                Path(work), splits, preset, flatten_groups(settings or {}), added_pairs, trusted_components
            )
        return cls.load(work, trusted_components=project.loader.trusted_names)

    def __len__(self) -> int:
        """The number of pairs in the archive."""
        with self._lock:
            return int(np.count_nonzero(~self._store.get_snapshot().is_removed))

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling, as in a worker process, loads the directory again."""
        return type(self), (self.work, self._overrides, self._loader.trusted_names)

    def summarize(
        self,
        texts: "Texts | pd.DataFrame | pa.Table",
        queries: Texts | None = None,
        templates: Texts | None = None,
        *,
        explain: bool = False,
        controls: ControlsLike | Sequence[ControlsLike] | None = None,
    ) -> list[Summary]:
        """Return one summary per text, or per row of a table.

        A single query, template or `Controls` applies to all texts. An empty query or template means none.
        """
        records = self._prepare_records(texts, queries)
        user_templates = parse_texts(templates, "templates", len(records))
        row_controls = broadcast_controls(controls, len(records))
        if not self._engine.generator.rewriter.template_count and (
            any(user_templates) or any(control.where or control.min_similarity for control in row_controls)
        ):
            raise InputError(
                "This model reads no templates, as rewrite.templates is 0. "
                "Omit the template and the precedent filters."
            )
        summaries = []
        for rows in _list_chunks(len(records)):
            with self._lock:
                summaries += self._engine.summarize_records(
                    records[rows], user_templates[rows], row_controls[rows], explain
                )
        return summaries

    def templates(
        self,
        texts: "Texts | pd.DataFrame | pa.Table",
        queries: Texts | None = None,
        *,
        controls: ControlsLike | Sequence[ControlsLike] | None = None,
    ) -> list[list[Template]]:
        """Return each text's candidates, best predicted first. Of `controls`, only the filters apply."""
        records, templates = self._prepare_records(texts, queries), []
        row_controls = broadcast_controls(controls, len(records))
        for rows in _list_chunks(len(records)):
            with self._lock:
                templates += self._engine.list_templates(records[rows], row_controls[rows])
        return templates

    def list_style_rules(self) -> list[StyleRule]:
        """Return the rules that the added pairs currently support, in the order of application."""
        with self._lock:
            return list(self._engine.get_style().rule_set.rules)

    def add(self, pairs: Any) -> list[str]:
        """Add pairs, in any format of `train`, and return their ids. An existing id is replaced."""
        from re3sum.summarizer.inputs import read_added_pairs

        records, has_row_numbers = read_added_pairs(pairs, self.settings.data.layout)
        with self._lock:
            return self._store.add(records, has_row_numbers)

    def remove(self, ids: PairId | Iterable[PairId]) -> None:
        """Remove pairs from the archive. If any id is unknown, none is removed."""
        values = ids.tolist() if isinstance(ids, np.ndarray) else ids  # A 0-d array cannot be iterated.
        values = [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
        # One missing cell makes pandas convert a column of integers to floats.
        pair_ids = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]
        with self._lock:
            self._store.remove(pair_ids)

    def export(self, folder: str | PathLike[str], *, include_columns: bool = False) -> None:
        """Write a directory that `load` opens anywhere, offline and without the training files.

        `include_columns` adds the archive's other columns, which precedent filters need.
        """
        from re3sum.storage.export import export_bundle

        with self._lock:
            export_bundle(self._store, Path(folder), include_columns)

    def _prepare_records(self, texts: Any, queries: Texts | None) -> pa.Table:
        if is_table(texts):
            sources, row_queries = read_table_texts(texts, self.settings.data.layout)
        else:
            sources = parse_texts(texts, "texts", None)
            row_queries = [""] * len(sources)
        default_queries = parse_texts(queries, "queries", len(sources))
        query_texts = [query or default for query, default in zip(row_queries, default_queries, strict=True)]
        return prepare_records(
            make_records(sources, queries=query_texts), self.settings.data.max_words, "texts"
        )


def _list_chunks(row_count: int) -> list[slice]:
    size = get_inference_chunk_size()
    return [slice(start, start + size) for start in range(0, row_count, size)]


def _read_scores(work: Path) -> dict[str, float] | None:
    """None for an export, without references, or if the last run did not reach `eval`."""
    try:
        return Results.open(work).read_comparison()["rewritten"]["rerank"]
    except InputError:
        return None
