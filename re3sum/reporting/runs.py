"""Comparisons across work directories: pooled folds of one system, and paired tests between systems."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from re3sum.errors import InputError
from re3sum.eval.rouge import METRICS, score
from re3sum.eval.significance import interval, paired_test
from re3sum.pipeline.results import Results
from re3sum.pipeline.stages.compare import compute_metrics
from re3sum.pipeline.stages.tables import find_scorable_rows
from re3sum.storage.project import SPLITS
from re3sum.storage.tables import read_table


@dataclass(frozen=True)
class Run:
    """One system's scored rows: those of a work directory, or of one directory for each fold."""

    folds: list[Results]
    outputs: pa.Table  # `outputs.parquet`, with the rows' `references` and `origin`.

    @classmethod
    def from_folds(cls, folds: list[Results]) -> Self:
        return cls(folds, pa.concat_tables(map(read_scored_rows, folds), promote_options="permissive"))

    @classmethod
    def open(cls, work: Path) -> Self:
        results = Results.open(work)
        return cls.from_folds(results.folds or [results])

    @property
    def name(self) -> str:
        other_count = len({fold.work for fold in self.folds}) - 1
        return f"{self.folds[0].work}" + f" and {other_count} more" * bool(other_count)

    def compute_pooled_scores(self) -> dict[str, Any]:
        """As `comparison.json`, over the rows of all folds."""
        comparisons = [fold.read_comparison() for fold in self.folds]
        rows, perplexities = ([result[key] for result in comparisons] for key in ("rows", "perplexity"))
        return compute_metrics(self.outputs, self.outputs["references"].to_pylist()) | {
            "split": comparisons[0]["split"],
            "rows": sum(rows),
            "unscored": sum(result["unscored"] for result in comparisons),
            "perplexity": float(np.exp(np.average(np.log(perplexities), weights=rows)))
            if all(perplexities)
            else None,
            "confidence_calibrated": all(result.get("confidence_calibrated") for result in comparisons),
            "fold_count": self.folds[0].settings.data.folds,
            **summarize_repetitions("fold", self.folds),
        }


def summarize_repetitions(key: Literal["fold", "seed"], repetitions: list[Results]) -> dict[str, Any]:
    """Return each run's scores under `folds` or `seeds`, and their mean and sample deviation as `spread`."""
    entries = []
    for results in repetitions:
        comparison, settings = results.read_comparison(), results.settings
        entries.append(
            {
                key: settings.data.fold if key == "fold" else settings.train.seed,
                "rows": comparison["rows"],
                **comparison["rewritten"]["rerank"],
                "interval": comparison["intervals"]["rewritten"]["rerank"]["rouge1"],
            }
        )
    if len(entries) == 1:
        return {f"{key}s": entries}
    spread = {
        statistic: {name: compute([entry[name] for entry in entries]) for name in METRICS[:3]}
        for statistic, compute in (("mean", mean), ("std", stdev))
    }
    return {f"{key}s": entries, "spread": spread}


def read_scored_rows(results: Results) -> pa.Table:
    results.read_comparison()  # Raises InputError if no row was scored.
    texts = read_table(results.get_directory("prepare") / f"{results.settings.eval.split}.parquet")
    outputs = read_table(results.evaluation / "outputs.parquet")
    for name in ("references", "origin"):
        outputs = outputs.append_column(name, texts[name].take(find_scorable_rows(texts)))
    return outputs


def pool_folds(work_directories: list[Path]) -> list[Run]:
    """Directories whose settings differ only in `data.fold` make one run."""
    systems: dict[str, dict[int, Results]] = {}
    for results in map(Results.open, work_directories):
        data = results.settings.data
        if not data.folds or results.settings.eval.split != "test":
            raise InputError(
                f"{results.work} holds no test scores of a fold. "
                "Make them with `pipeline run --set data.folds=K --set data.fold=N --set eval.split=test`."
            )
        folds = systems.setdefault(json.dumps(results.settings.to_flat() | {"data.fold": 0}), {})
        if data.fold in folds:
            raise InputError(
                f"{folds[data.fold].work} and {results.work} are both fold {data.fold}. Omit one."
            )
        other = next(iter(folds.values()), None)
        if other and _compute_corpus_checksum(other) != _compute_corpus_checksum(results):
            raise InputError(
                f"{other.work} and {results.work} are folds of different data. Run both on the same."
            )
        folds[data.fold] = results
    return [Run.from_folds([folds[number] for number in sorted(folds)]) for folds in systems.values()]


def validate_single_system(runs: list[Run]) -> None:
    if len(runs) > 1:
        keys = _find_changed_settings(runs[0], runs[1])
        raise InputError(
            f"{runs[0].folds[0].work} and {runs[1].folds[0].work} differ in {', '.join(keys)}, so they "
            "are not folds of one system. Use the same settings, or add --against to compare the systems."
        )


def compare_runs(runs: list[Run]) -> dict[str, Any]:
    """Each run's scores, and its paired test against the first."""
    first = runs[0]
    references = first.outputs["references"].to_pylist()
    scores = [score(_align_rows(first, run)["summary"].to_pylist(), references) for run in runs]
    entries = []
    for run, result in zip(runs, scores, strict=True):
        tests = {name: paired_test(result.f1(name), scores[0].f1(name))._asdict() for name in METRICS[:3]}
        entries.append(
            {"work": run.name, "preset": run.folds[0].preset}
            | result.headline()
            | {
                "intervals": {name: interval(result.f1(name)) for name in METRICS[:3]},
                "against_first": None if run is first else tests,
                "changed_settings": _find_changed_settings(first, run),
                "changed_splits": _find_changed_splits(first, run),
            }
        )
    return {"split": first.folds[0].settings.eval.split, "rows": len(references), "runs": entries}


def _find_changed_settings(first: Run, run: Run) -> dict[str, list[Any]]:
    """Each key that differs, with its value in `first` and in `run`."""
    first_values, values = (system.folds[0].settings.to_flat() for system in (first, run))
    return {
        key: [first_values[key], value]
        for key, value in values.items()
        if key != "data.fold" and value != first_values[key]
    }


def _find_changed_splits(first: Run, run: Run) -> list[str]:
    """The splits that a model learns from and whose pairs differ, in any order and however reduced."""

    def read_pairs(system: Run, split: str) -> Counter[tuple[Any, ...]]:
        table = read_table(system.folds[0].get_directory("prepare") / f"{split}.parquet")
        return Counter(zip(table["origin"].to_pylist(), table["summary"].to_pylist(), strict=True))

    return [
        split
        for split in SPLITS[:2]
        if run is not first and read_pairs(first, split) != read_pairs(run, split)
    ]


def _align_rows(first: Run, run: Run) -> pa.Table:
    def create_mismatch_error(reason: str) -> InputError:
        return InputError(
            f"{first.name} and {run.name} were scored on different rows: {reason}. Run both on the same ones."
        )

    ids = first.outputs["id"].to_pylist()
    index_by_id = {name: index for index, name in enumerate(run.outputs["id"].to_pylist())}
    if unmatched_ids := sorted(index_by_id.keys() ^ set(ids)):
        raise create_mismatch_error(
            f"{len(unmatched_ids):,} ids, such as {unmatched_ids[0]!r}, are in only one"
        )
    matched = run.outputs.take([index_by_id[name] for name in ids])
    # `origin` is the hash of the whole text, which runs may have reduced to different lengths.
    for column, description in (("origin", "text"), ("query", "query"), ("references", "reference")):
        for name, first_value, other_value in zip(
            ids, first.outputs[column].to_pylist(), matched[column].to_pylist(), strict=True
        ):
            # A run may omit the queries, as an ablation.
            if first_value != other_value and "" not in (first_value, other_value):
                raise create_mismatch_error(f"the {description} of {name!r} differs")
    return matched


def _compute_corpus_checksum(results: Results) -> int | None:
    """Equal for all folds of the same rows. None with `data.journal`, which changes the training rows."""
    if results.settings.data.journal:
        return None
    origins = [
        read_table(results.get_directory("prepare") / f"{split}.parquet")["origin"] for split in SPLITS
    ]
    return int(np.concatenate([column.to_numpy() for column in origins]).sum())
