"""The tables of several runs: folds, training seeds and systems."""

from typing import Any

from re3sum.reporting.comparison_tables import (
    INTERVAL_TITLE,
    METRICS,
    Comparison,
    format_interval,
    format_scores,
)
from re3sum.reporting.tables import Sheet


def build_repetitions_sheet(comparison: Comparison) -> Sheet:
    """One row for each fold or seed, if there are any."""
    if "folds" in comparison:
        key, runs = "fold", comparison["folds"]
        note = f"Rerank rewritten in each fold. {len(runs)} of {comparison['fold_count']} folds are pooled."
    else:
        key, runs = "seed", comparison.get("seeds", [])
        note = "Rerank rewritten for each train.seed. The published model and the other tables use the first."
    rows = [
        [str(run[key]), f"{run['rows']:,}", *format_scores(run), format_interval(run["interval"])]
        for run in runs
    ]
    if spread := comparison.get("spread"):
        cells = (f"{spread['mean'][name]:.2f} ± {spread['std'][name]:.2f}" for name in METRICS)
        rows.append(["Mean ± SD", "", *cells, ""])
    table = [[key.capitalize(), "Rows", *METRICS.values(), INTERVAL_TITLE], *rows]
    return Sheet([table] if rows else [], [note])


def build_runs_sheet(comparison: dict[str, Any]) -> Sheet:
    table = [["Run", *METRICS.values(), "ROUGE-1 gain", "95%", "p", INTERVAL_TITLE]]
    notes = [
        f"F1 of each run's summaries on the same {comparison['rows']:,} {comparison['split']} rows. "
        "Gain and p: paired test against the first run."
    ]
    for run in comparison["runs"]:
        gain = [""] * 3
        if test := run["against_first"] and run["against_first"]["rouge1"]:
            gain = [f"{test['difference']:+.2f}", format_interval(test["interval"]), f"{test['p_value']:.4f}"]
            notes.append(f"{run['work']} differs from the first run in {_describe_differences(run)}.")
        interval = format_interval(run["intervals"]["rouge1"])
        table.append([f"{run['work']} ({run['preset']})", *format_scores(run), *gain, interval])
    return Sheet([table], notes)


def _describe_differences(run: dict[str, Any]) -> str:
    parts = [f"{key} ({value!r}, not {first!r})" for key, (first, value) in run["changed_settings"].items()]
    parts += [f"its {split} rows" for split in run["changed_splits"]]
    return ", ".join(parts) or "no setting and no data"
