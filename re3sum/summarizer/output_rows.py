"""The rows of an output table: an input row's columns, followed by the result columns."""

from typing import TYPE_CHECKING, Any

from re3sum.storage.generated_ids import MISSING_ID_PREFIX, make_output_id

if TYPE_CHECKING:
    from re3sum.corpus.reading import Batch
    from re3sum.summarizer.results import Summary

SUGGESTION_COLUMN = "suggested_summary"  # The unedited summary, which reveals whether a row was edited.

type OutputRow = dict[str, Any]


def make_output_ids(batch: "Batch") -> list[str]:
    """A row with columns can come back through `add`, where a bare row number would replace another text."""
    ids = []
    records = batch.records.select(["id", "source", "query"]).to_pylist()
    for record, columns in zip(records, batch.columns, strict=True):
        row_id = record["id"].removeprefix(MISSING_ID_PREFIX)
        is_generated = columns and row_id != record["id"]
        ids.append(make_output_id(row_id, record["source"], record["query"]) if is_generated else row_id)
    return ids


def format_alternatives(summary: "Summary") -> list[dict[str, Any]]:
    return [{"summary": text, "confidence": confidence} for text, confidence in summary.alternatives]


def build_result_columns(summary: "Summary | None", alternative_count: int, is_workbook: bool) -> OutputRow:
    """The columns after the summary, which are empty if it is None. A workbook gets no JSON."""
    alternatives, reasons = (summary.alternatives, summary.review_reasons) if summary else ([], [])
    templates = summary.templates if summary else []
    columns: OutputRow = {
        "confidence": summary and summary.confidence,
        "needs_review": summary and summary.needs_review,
        "review_reasons": ", ".join(reasons) if is_workbook else reasons,
    }
    if is_workbook:
        for index in range(1, alternative_count):
            text, confidence = alternatives[index] if index < len(alternatives) else (None, None)
            columns |= {f"alternative_{index + 1}": text, f"alternative_{index + 1}_confidence": confidence}
        lines = "\n".join(f"{template.summary} [{template.id}]" for template in templates)
        return columns | {"templates": lines, SUGGESTION_COLUMN: summary and summary.text}
    if alternative_count:
        columns["alternatives"] = format_alternatives(summary) if summary else []
    return columns | {
        "templates": [
            {"id": template.id, "summary": template.summary, "score": template.score}
            for template in templates
        ]
    }


def build_output_row(
    row_id: str, columns: OutputRow, results: OutputRow, filled_column: str = ""
) -> OutputRow:
    """`filled_column` is the input column that `results` overwrites in place, as with `--fill`."""
    # One column is called `id`, however the input spelt that. A second would make the output ambiguous.
    id_column = "id" if "id" in columns else next((key for key in columns if key.strip().lower() == "id"), "")
    row: OutputRow = (
        {} if filled_column and id_column else {"id": columns[id_column] if id_column else row_id}
    )
    for name, value in columns.items():
        if id_column and name == id_column and not filled_column:
            continue
        # No input is lost: a column whose name a result needs is renamed.
        if name.strip().lower() in results and name != filled_column:
            while name in columns:
                name = f"input_{name}"
        row[name] = value
    return row | results
