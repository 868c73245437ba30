"""The report: one self-contained HTML file without scripts."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jinja2 import Environment, PackageLoader, StrictUndefined

from re3sum.atomic_io import read_json_or_empty
from re3sum.pipeline.results import Results
from re3sum.reporting import comparison_tables as tables
from re3sum.reporting import plots
from re3sum.reporting.assessment import assess_quality, assess_templates, suggest_next_steps
from re3sum.reporting.examples import Examples
from re3sum.reporting.markup import format_inline_code
from re3sum.reporting.runs import read_scored_rows


def render_report(results: Results, examples: int) -> str:
    """With about `examples` rows each of the best, the median and the worst."""
    comparison, histories = results.read_comparison(), _read_histories(results)
    outputs = read_scored_rows(results)
    pair_count = pq.read_metadata(results.get_directory("prepare") / "train.parquet").num_rows
    environment = Environment(loader=PackageLoader("re3sum", "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["format_inline_code"] = format_inline_code
    return environment.get_template("reporting/report.html").render(
        name=results.work.resolve().name,
        version=version("re3sum"),
        results=results,
        comparison=comparison,
        quality=assess_quality(outputs.to_pydict()),
        template_effect=assess_templates(comparison, results.settings),
        next_steps=suggest_next_steps(
            comparison, results.settings, pair_count, histories.get("Rewriter", [])
        ),
        has_scores=not tables.explain_too_few_rows(comparison),
        main=tables.build_main_sheet(comparison),
        faithfulness=tables.build_faithfulness_sheet(comparison),
        example_choices=tables.build_examples_sheet(comparison),
        extras={name: build_sheet(comparison) for name, build_sheet in tables.EXTRAS.items()},
        intervals_plot=plots.plot_intervals(comparison),
        length_plot=plots.plot_scores_by_length(comparison),
        predictions=_plot_predictions(outputs),
        curves={name: plots.plot_losses(history) for name, history in histories.items()},
        examples=_select_examples(Examples(results), examples),
        # Reports are shared, so absolute paths are reduced to their last component.
        settings={
            key: Path(value).name if Path(str(value)).is_absolute() else value
            for key, value in results.settings.to_flat().items()
        },
    )


def _plot_predictions(outputs: pa.Table) -> list[dict[str, str]]:
    columns = {name: outputs[name].to_numpy() for name in outputs.column_names}
    has_template = columns["rerank_row"] >= 0
    series = [
        (
            "The top template",
            "ROUGE-1 and -2",
            columns["predicted_rouge"][has_template],
            columns["template_rouge"][has_template],
        ),
        ("The summary's confidence", "ROUGE-1", columns["confidence"], columns["rouge1"] / 100),
    ]
    return [
        {
            "plot": plots.plot_calibration(predicted, actual, metric),
            "caption": f"{title}: {_describe_fit(predicted, actual)}",
        }
        for title, metric, predicted, actual in series
        if len(actual)
    ]


def _describe_fit(predicted: np.ndarray, actual: np.ndarray) -> str:
    error = f"mean absolute error {np.abs(predicted - actual).mean():.3f}"
    has_variance = np.ptp(predicted) and np.ptp(actual)
    return (
        f"{error}, correlation {np.corrcoef(predicted, actual)[0, 1]:.2f}." if has_variance else f"{error}."
    )


def _read_histories(results: Results) -> dict[str, list[dict[str, Any]]]:
    """Read from this run's training steps, as the published model may come from another run."""
    histories = {}
    for step in results.steps:
        if step.startswith("train"):
            for path in sorted(results.get_directory(step).glob("*/model.json")):
                model = read_json_or_empty(path)
                if history := model.get("findings", {}).get("history") or model.get("history"):
                    histories[path.parent.name.capitalize()] = history
    return histories


def _select_examples(examples: Examples, count: int) -> dict[str, list[Any]]:
    count = min(count, len(examples) // 3)  # No row is shown twice.
    groups = {
        "Best": examples.get_page("best", 0, count),
        "Median": examples.get_page("best", (len(examples) - count) // 2, count),
        "Worst": examples.get_page("worst", 0, count),
    }
    return groups if count else {}
