"""`pipeline score`: ROUGE of any files."""

import gc
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from re3sum.reporting.tables import align_columns

if TYPE_CHECKING:
    from re3sum.corpus.layout import Layout
    from re3sum.eval.alignment import Aligned
    from re3sum.eval.rouge import Scores

_FILE = click.Path(path_type=Path, allow_dash=True, readable=False)  # The reader reports unreadable files.
_ALLOWED_SETTINGS = ("data.summary", "data.id", "data.encoding")
_MEASURES = {"f1": "F1", "recall": "Recall", "precision": "Precision"}


@click.command()
@click.argument("hypotheses", metavar="HYP", type=_FILE)
@click.argument("references", metavar="REF...", type=_FILE, nargs=-1, required=True)
@click.option("--against", metavar="OTHER_HYP", type=_FILE, help="Test the difference from another system.")
@click.option(
    "--bytes", "byte_limit", metavar="N", type=int, help="Truncate every text to N bytes (DUC: 75, 665)."
)
@click.option("--stem/--no-stem", default=True, show_default=True, help="Match words by their Porter stems.")
@click.option(
    "--combine",
    type=click.Choice(["best", "pooled"]),
    default="best",
    show_default=True,
    help="Take the best of a row's references, or pool them as ROUGE-1.5.5 does.",
)
@click.option(
    "--measure",
    type=click.Choice(list(_MEASURES)),
    default="f1",
    show_default=True,
    help="The measure for the intervals and the test.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For the intervals and the test."
)
@click.option("--hyp-column", metavar="COLUMN", help="The hypotheses' column, if not that of the references.")
@click.option(
    "--set", "assignments", metavar="KEY=VALUE", multiple=True, help=f"{', '.join(_ALLOWED_SETTINGS)}."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def score(
    hypotheses: Path,
    references: tuple[Path, ...],
    against: Path | None,
    byte_limit: int | None,
    stem: bool,
    combine: Literal["best", "pooled"],
    measure: str,
    seed: int,
    hyp_column: str | None,
    assignments: tuple[str, ...],
    as_json: bool,
) -> None:
    """ROUGE of the summaries in HYP against the references in each REF. Needs no run.

    A file is plain text with a summary on each line, or a table. Rows are matched by id where files
    have ids, and otherwise by position.
    """
    # Rows have no reference cycles, and garbage collection takes much of the time on a long file.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    from re3sum.eval import rouge

    settings = rouge.RougeSettings(stem, byte_limit, combine)
    systems = [hypotheses, against] if against else [hypotheses]
    aligned = _read_aligned_rows(systems, references, _parse_layout(assignments), hyp_column)
    scores, *other_scores = [rouge.score(texts, aligned.references, settings) for texts in aligned.hypotheses]
    result = _summarize_scores(scores, measure, seed) | {"unscored": aligned.unscored}
    if other_scores:
        result["against"] = {
            "file": str(against),
            **_run_paired_tests(scores, other_scores[0], measure, seed),
        }
    click.echo(json.dumps(result) if as_json else _format_result(result))


def _parse_layout(assignments: tuple[str, ...]) -> "Layout":
    from re3sum.corpus.layout import Layout
    from re3sum.errors import InputError

    values = {}
    for assignment in assignments:
        key, _, value = map(str.strip, assignment.partition("="))
        if key not in _ALLOWED_SETTINGS or not value:
            raise InputError(
                f"Cannot use --set {assignment}. Give KEY=VALUE for {', '.join(_ALLOWED_SETTINGS)}."
            )
        values[key.removeprefix("data.")] = value
    return Layout(**values)


def _read_aligned_rows(
    systems: list[Path], references: tuple[Path, ...], layout: "Layout", column: str | None
) -> "Aligned":
    from dataclasses import replace

    from re3sum.corpus.column_sampling import sample_column_names
    from re3sum.corpus.formats import TABLE_FORMATS, open_file_table
    from re3sum.corpus.layout import STANDARD_INPUT
    from re3sum.corpus.reading import Summaries, read_summaries
    from re3sum.corpus.streams import get_display_name, get_format_name
    from re3sum.errors import InputError
    from re3sum.eval.alignment import SummaryFile, align_rows
    from re3sum.storage.generated_ids import parse_row_number

    def make_summary_file(path: Path, rows: Summaries) -> SummaryFile:
        """An id that `summarize` generated is matched by its row number."""
        ids = rows.ids and [parse_row_number(row_id) or row_id for row_id in rows.ids]
        is_ambiguous = ids and len(set(ids)) < len(ids)  # Several output files were concatenated.
        return SummaryFile(get_display_name(path), rows if is_ambiguous else replace(rows, ids=ids))

    def read_system(path: Path) -> SummaryFile:
        table = open_file_table(path, replace(layout, summary=column or layout.summary))
        columns = sample_column_names(table) if layout.summary else set()
        # `summarize` keeps its input's columns, whose references must not be read as hypotheses.
        is_summarize_output = table.is_stream or columns >= {"summary", "confidence", "templates"}
        summary_column = column or ("summary" if is_summarize_output else layout.summary)
        # Naming the column prevents a `references` column from filling in for empty summaries.
        summary_column = summary_column or ("summary" if get_format_name(path) in TABLE_FORMATS else "")
        rows = read_summaries(path, replace(layout, summary=summary_column))
        if max(map(len, rows.texts), default=0) > 1:
            raise InputError(
                f"{get_display_name(path)} has several summaries in a row, as references do. "
                "Name the hypotheses first, or choose their column with --hyp-column COLUMN."
            )
        return make_summary_file(path, rows)

    if [*systems, *references].count(STANDARD_INPUT) > 1:
        raise InputError("Only one file can be standard input (-). Save the others first.")
    return align_rows(
        [read_system(path) for path in systems],
        [make_summary_file(path, read_summaries(path, layout)) for path in references],
    )


def _summarize_scores(scores: "Scores", measure: str, seed: int) -> dict[str, Any]:
    from re3sum.eval.rouge import METRICS
    from re3sum.eval.significance import interval

    means = {
        statistic: {name: getattr(scores, statistic)(name).mean() for name in METRICS}
        for statistic in _MEASURES
    }
    return {
        **means.pop("f1"),
        **means,
        "interval": {name: interval(getattr(scores, measure)(name), seed) for name in METRICS},
        "exact_match": 100 * scores.exact.mean(),
        "settings": scores.settings.signature,
        "measure": measure,
        "seed": seed,
        "rows": len(scores),
    }


def _run_paired_tests(scores: "Scores", other: "Scores", measure: str, seed: int) -> dict[str, Any]:
    from re3sum.eval.rouge import METRICS
    from re3sum.eval.significance import paired_test

    tests = {}
    for name in METRICS:
        values, other_values = getattr(scores, measure)(name), getattr(other, measure)(name)
        tests[name] = {"score": other_values.mean(), **paired_test(values, other_values, seed)._asdict()}
    return tests


def _format_result(result: dict[str, Any]) -> str:
    def format_interval(bounds: tuple[float, float]) -> str:
        return "{:.2f} to {:.2f}".format(*bounds)

    measure = _MEASURES[result["measure"]]
    rows = [["", *_MEASURES.values(), f"{measure}, 95%"]]
    test_rows = [["", "Other", "Difference", "p", "Difference, 95%"]]
    for name, bounds in result["interval"].items():
        label = name.replace("rouge", "ROUGE-")
        means = result[name], result["recall"][name], result["precision"][name]
        rows.append([label, *(f"{mean:.2f}" for mean in means), format_interval(bounds)])
        if test := result.get("against", {}).get(name):
            cells = f"{test['score']:.2f}", f"{test['difference']:+.2f}", f"{test['p_value']:.4f}"
            test_rows.append([label, *cells, format_interval(test["interval"])])
    lines = [align_columns(rows, range(1, 5))]
    if "against" in result:
        lines += ["", f"{measure} against {result['against']['file']}", align_columns(test_rows, range(1, 5))]
    skipped_note = (
        f" ({result['unscored']:,} more skipped for lack of a reference)" if result["unscored"] else ""
    )
    lines += [
        "",
        f"Rows: {result['rows']:,}{skipped_note}",
        f"Exact match: {result['exact_match']:.2f}%",
        f"Settings: {result['settings']}|seed:{result['seed']}",
    ]
    return "\n".join(lines)
