"""The report's plots, each an SVG image as a data URL."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from re3sum.reporting.comparison_tables import TITLES, Comparison, format_type_name

_COLORS = ("#1b5e9e", "#c46a10", "#7440a8")
_MARKERS = "os^"
_MAX_POINT_COUNT = 1_500  # More would only make the file larger.


def plot_intervals(comparison: Comparison) -> str:
    axes = _create_axes("ROUGE-1 F1, with its 95% interval", "")
    row_types = [*comparison["alone"], *comparison["baselines"]]
    for (table, title), color, marker, offset in zip(
        TITLES.items(), _COLORS, _MARKERS, (-0.13, 0.13, 0), strict=True
    ):
        positions = [row_types.index(row_type) + offset for row_type in comparison[table]]
        lower_bounds, upper_bounds = zip(
            *(scores["rouge1"] for scores in comparison["intervals"][table].values()), strict=True
        )
        axes.hlines(positions, lower_bounds, upper_bounds, color)
        axes.plot(
            [scores["rouge1"] for scores in comparison[table].values()],
            positions,
            marker,
            color=color,
            label=title,
        )
    labels = [format_type_name(row_type, comparison) for row_type in row_types]
    labels[row_types.index("rerank")] += " (this model)"
    axes.set_yticks(range(len(row_types)), labels)
    axes.invert_yaxis()
    return _encode_figure(axes)


def plot_scores_by_length(comparison: Comparison) -> str:
    axes, groups = _create_axes("Words in the text", "F1"), comparison["by_length"]
    names = [f"{group['shortest']}–{group['longest']}" for group in groups]
    series = {"mean": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
    for (key, title), color, marker in zip(series.items(), _COLORS, _MARKERS, strict=True):
        axes.plot(names, [group.get(key, np.nan) for group in groups], f"{marker}-", color=color, label=title)
    axes.set_ylim(0, 1.1 * max(1, *(group["mean"] for group in groups)))
    return _encode_figure(axes)


def plot_calibration(predicted: np.ndarray, actual: np.ndarray, metric: str) -> str:
    """`predicted` and `actual` are (row_count,), in 0..1."""
    axes, stride = _create_axes(f"Predicted {metric}", f"True {metric}"), len(actual) // _MAX_POINT_COUNT + 1
    axes.plot([0, 1], [0, 1], ":", color="grey", label="Exact")
    axes.plot(predicted[::stride], actual[::stride], ".", color=_COLORS[0], alpha=0.35, label="A row")
    quintiles = [rows for rows in np.array_split(np.argsort(predicted), 5) if len(rows)]
    means = ([values[rows].mean() for rows in quintiles] for values in (predicted, actual))
    axes.plot(*means, "s-", color=_COLORS[1], label="Mean of each quintile")
    return _encode_figure(axes)


def plot_losses(history: list[dict[str, Any]]) -> str:
    axes = _create_axes("Epoch", "Loss")
    for split, color, marker in zip(("train", "dev"), _COLORS, _MARKERS, strict=False):
        if points := [(epoch["epoch"], epoch[split]) for epoch in history if epoch.get(split) is not None]:
            axes.plot(*zip(*points, strict=True), f"{marker}-", color=color, label=split.capitalize())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return _encode_figure(axes)


def _create_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5.2, 3.4), layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#ececec")
    return axes


def _encode_figure(axes: Axes) -> str:
    figure, svg = axes.figure, BytesIO()
    assert isinstance(figure, Figure)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    # No date and no random ids, so that the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "re3sum", "svg.fonttype": "path"}):
        figure.savefig(svg, format="svg", metadata={"Date": None}, transparent=True)
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
