"""Builds the tables of a comparison."""

from collections.abc import Callable, Sequence
from typing import Any

from re3sum.reporting.tables import Sheet, Table, format_number

Comparison = dict[str, Any]

TITLES = {"alone": "Template alone", "rewritten": "Rewritten", "baselines": "Baseline"}
METRICS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
_EXAMPLE_CHOICES = {
    "none": "None",
    "random": "Random",
    "first": "Nearest neighbours",
    "top": "Reranked, top",
    "set": "Reranked, as a set",
    "max": "Max (oracle)",
}
INTERVAL_TITLE = "ROUGE-1, 95%"
MIN_ROW_COUNT = 30  # With fewer scored rows, no score and no verdict is shown.


def explain_too_few_rows(comparison: Comparison) -> str:
    """Return why no score is shown, or "" if there are enough rows."""
    if (row_count := comparison["rows"]) >= MIN_ROW_COUNT:
        return ""
    split = comparison["split"]
    remedy = (
        "Pool all folds, or give more pairs."
        if "folds" in comparison
        else f"Cross-validate with `pipeline run --folds 5`, or give more rows with --{split}."
    )
    rows = f"{row_count} scored row{'s' * (row_count != 1)}"
    return f"No score is shown: {split} has {rows}, and a score needs {MIN_ROW_COUNT}. {remedy}"


def format_type_name(system: str, comparison: Comparison) -> str:
    return system.replace("_", " ").capitalize() + " (oracle)" * (system in comparison["oracles"])


def build_main_sheet(comparison: Comparison) -> Sheet:
    def format_cells(table: str, system: str) -> list[str]:
        return [
            *format_scores(comparison[table][system]),
            format_interval(comparison["intervals"][table][system]["rouge1"]),
        ]

    return Sheet(
        _build_type_tables(comparison, [*METRICS.values(), INTERVAL_TITLE], format_cells),
        _build_notes(comparison),
    )


def build_flat_sheet(comparison: Comparison) -> Sheet:
    """Return the main scores as one machine-readable table."""
    rows = [
        [
            *(table, system, str(system in comparison["oracles"]).lower(), *format_scores(scores)),
            str(comparison["rows"]),
            *map(format_number, comparison["intervals"][table][system]["rouge1"]),
        ]
        for table in TITLES
        for system, scores in comparison[table].items()
    ]
    return Sheet([[["table", "type", "oracle", *METRICS, "rows", "rouge1_low", "rouge1_high"], *rows]], [])


def build_faithfulness_sheet(comparison: Comparison) -> Sheet:
    if not (metrics := comparison.get("faithfulness")):
        return Sheet([], ["`pipeline run` adds the faithfulness figures."])
    groups = {name.capitalize(): metrics[name] for name in ("all", "unflagged", "flagged")}
    groups |= {f"Most confident {group['share']:.0f}%": group for group in metrics["most_confident"]}
    columns = {
        "rows": ("Rows", ","),
        "share": ("% of rows", ".1f"),
        "rouge1": ("ROUGE-1", ".2f"),
        "worst_tenth_share": ("% of worst", ".0f"),
        "unsupported_spans": ("Unsupported", ","),
        "cut_spans": ("Cut", ","),
        "contradiction_rate": ("% contradicted", ".1f"),
    }
    table = [["Faithfulness", *(title for title, _ in columns.values()), INTERVAL_TITLE]]
    for name, group in groups.items():
        cells = (format_number(group.get(key), spec) for key, (_, spec) in columns.items())
        table.append([name, *cells, format_interval(group.get("interval"))])
    judged_count = metrics["all"]["judged_rows"]
    notes = [
        "Worst: the tenth of rows with the lowest ROUGE-1. Unsupported, cut: identifiers and amounts.",
        f"Contradicted: according to entailment.judge_model, on {judged_count:,} rows."
        if judged_count
        else "No row was judged for contradiction: that needs an entailment.judge_model for this language.",
    ]
    if reasons := metrics["review_reasons"]:
        notes.append(f"Flagged for: {', '.join(f'{reason} {count:,}' for reason, count in reasons.items())}.")
    if not comparison["confidence_calibrated"]:
        notes.append("The confidence is uncalibrated, as dev has too few rows.")
    return Sheet([table], notes)


def build_examples_sheet(comparison: Comparison) -> Sheet:
    """Empty unless the rewriter is prompted."""
    table = [["Examples", *METRICS.values(), INTERVAL_TITLE, "Over random", "p", "Over nearest", "p"]]
    for name, result in (comparison.get("examples") or {}).items():
        row = [_EXAMPLE_CHOICES[name], *format_scores(result), format_interval(result["interval"])]
        for baseline in ("random", "first"):
            test = result[f"against_{baseline}"]
            row += ["", ""] if name == baseline else [f"{test['difference']:+.2f}", f"{test['p_value']:.4f}"]
        table.append(row)
    note = f"The same language model on {comparison['rows']:,} rows. Gains are in ROUGE-1, with paired tests."
    return Sheet([table] if table[1:] else [], [note])


def build_recall_sheet(comparison: Comparison) -> Sheet:
    def format_cells(table: str, system: str) -> list[str]:
        f1_and_recall = comparison[table][system], comparison["recall"][table][system]
        interval = comparison.get("recall_intervals", {}).get(table, {}).get(system)
        return [
            *(format_number(scores[name]) for name in METRICS for scores in f1_and_recall),
            format_interval(interval),
        ]

    headers = [header for title in METRICS.values() for header in (f"{title} F1", f"R-{title[-1]} recall")]
    return Sheet(
        _build_type_tables(comparison, [*headers, "R-1 recall, 95%"], format_cells),
        [f"On {comparison['rows']:,} rows."],
    )


def build_statistics_sheet(comparison: Comparison) -> Sheet:
    table = [["Statistics", "Perplexity", "LEN_DIF", "LESS_3", "COPY", "NEW_NE"]]
    for name, key, perplexity in (
        ("Rerank template", "template", None),
        ("Rerank rewritten", "summary", comparison["perplexity"]),
    ):
        statistics = comparison["statistics"][key]
        length_difference = " ± ".join(
            format_number(statistics[key], ".1f") for key in ("len_dif", "len_dif_std")
        )
        counts = (
            format_number(statistics["less_3"], ","),
            format_number(statistics["copy"], ".1f"),
            format_number(statistics["new_ne"]),
        )
        table.append([name, format_number(perplexity), length_difference, *counts])
    notes = [
        "LEN_DIF: distance in words from the reference's length. LESS_3: summaries of under 3 words.",
        "COPY: % of content words that are in the text. NEW_NE: new names per summary.",
    ]
    return Sheet([table], notes)


def build_length_sheet(comparison: Comparison) -> Sheet:
    rows = [
        [
            f"{group['shortest']} to {group['longest']}",
            str(group["count"]),
            *(format_number(group.get(key)) for key in ("mean", "rouge2", "rougeL")),
            format_interval(group.get("interval")),
        ]
        for group in comparison["by_length"]
    ]
    note = "Rerank rewritten, by the length of the text as the model read it."
    return Sheet([[["Words in the text", "Rows", *METRICS.values(), INTERVAL_TITLE], *rows]], [note])


def build_copies_sheet(comparison: Comparison) -> Sheet:
    deduplicated, row_count = (
        comparison["without_near_copies"],
        comparison["rows"] - comparison["near_copies"],
    )
    if not deduplicated:
        return Sheet([], [f"Every {comparison['split']} text has a near-copy in the archive."])

    def format_cells(table: str, system: str) -> list[str]:
        return [
            *format_scores(deduplicated[table][system]),
            _format_interval_without_copies(comparison, table, system),
        ]

    tables = _build_type_tables(comparison, [*METRICS.values(), INTERVAL_TITLE], format_cells)
    for header, *_ in tables:
        header[0] += ", no near-copy"
    return Sheet(
        tables, [f"F1 on the {row_count:,} of {comparison['rows']:,} rows with no near-copy in the archive."]
    )


EXTRAS: dict[str, Callable[[Comparison], Sheet]] = {
    "statistics": build_statistics_sheet,
    "recall": build_recall_sheet,
    "length": build_length_sheet,
    "copies": build_copies_sheet,
}


def _build_type_tables(
    comparison: Comparison, headers: list[str], format_cells: Callable[[str, str], list[str]]
) -> list[Table]:
    return [
        [
            [title, *headers],
            *(
                [format_type_name(system, comparison), *format_cells(table, system)]
                for system in comparison[table]
            ),
        ]
        for table, title in TITLES.items()
    ]


def format_scores(scores: dict[str, float]) -> list[str]:
    return [format_number(scores[name]) for name in METRICS]


def format_interval(interval: Sequence[float] | None) -> str:
    return "{:.1f} to {:.1f}".format(*interval) if interval else "-"


def _format_interval_without_copies(comparison: Comparison, table: str, system: str) -> str:
    intervals = comparison.get("intervals_without_near_copies")  # Version 0.1.0 stored none.
    return format_interval(intervals and intervals[table][system])


def _build_notes(comparison: Comparison) -> list[str]:
    split, gain, deduplicated = (
        comparison[key] for key in ("split", "gain_over_random", "without_near_copies")
    )
    unscored = f"; {comparison['unscored']:,} more have no reference" * bool(comparison["unscored"])
    lines = [
        f"F1 on {comparison['rows']:,} {split} rows{unscored} ({comparison['scoring']}). "
        "Oracles see the reference.",
        f"Reranked templates against random ones, rewritten: {gain['difference']:+.2f} ROUGE-1 "
        f"({format_interval(gain['interval'])}, p = {gain['p_value']:.4f})."
        if any(gain["interval"])
        else "The templates made no difference to the rewritten scores.",
        f"{comparison['near_copies']:,} {split} texts have a near-copy in the archive.",
    ]
    if MIN_ROW_COUNT <= (other_count := comparison["rows"] - comparison["near_copies"]) < comparison["rows"]:
        rouge1 = deduplicated["rewritten"]["rerank"]["rouge1"]
        lines[-1] += (
            f" On the other {other_count:,}, Rerank rewritten has {rouge1:.2f} "
            f"ROUGE-1 ({_format_interval_without_copies(comparison, 'rewritten', 'rerank')})."
        )
    return lines
