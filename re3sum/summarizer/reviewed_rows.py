"""Reading an output table back through `add`, after a person has reviewed it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from re3sum.corpus.cells import format_cell
from re3sum.corpus.columns import normalize_column_name
from re3sum.corpus.layout import Layout
from re3sum.corpus.rows import InputTable, Row
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.summarizer.output_rows import SUGGESTION_COLUMN

_RESULT_COLUMN = re.compile(
    rf"confidence|templates|needs_review|review_reasons|review_status|{SUGGESTION_COLUMN}"
    r"|alternatives|alternative_\d+(_confidence)?"
)


def is_summarize_output(columns: Collection[str]) -> bool:
    return "confidence" in columns and ("templates" in columns or "needs_review" in columns)


def adapt_layout_to_output(
    layout: Layout, columns: Collection[str], explicit_fields: Collection[str]
) -> Layout:
    """In an output table, `summary` is the reviewed column, whatever the archive's columns are called."""
    if not (is_summarize_output(columns) and "summary" in columns) or "summary" in explicit_fields:
        return layout
    if "source" not in explicit_fields and "summary" in map(normalize_column_name, layout.source.split(",")):
        if "input_summary" not in columns:  # `--fill` wrote to another column.
            return layout
        layout = replace(layout, source=re.sub(r"(?i)(^|,)summary(?=,|$)", r"\1input_summary", layout.source))
    return replace(layout, summary="summary")


def select_accepted_rows(table: InputTable, layout: Layout) -> Iterator[Row]:
    """Skip the suggestions that still await review, and strip the result columns from the other rows."""
    accepted_count = skipped_count = 0
    for location, cells in table.rows:
        if is_summarize_output(cells):
            if _is_awaiting_review(cells):
                skipped_count += 1
                continue
            cells = {
                name: value
                for name, value in cells.items()
                if name == layout.summary or not _RESULT_COLUMN.fullmatch(str(name))
            }
        accepted_count += 1
        yield location, cells
    message = (
        f"{table.name}: {skipped_count:,} of {accepted_count + skipped_count:,} rows are unedited "
        "suggestions that await review, and were not added. To accept one, clear its needs_review or "
        "review_status cell."
    )
    if skipped_count and not accepted_count:
        raise InputError(message)
    if skipped_count:
        log.warning(message)


def _is_awaiting_review(cells: dict[str, Any]) -> bool:
    texts = {name: " ".join(format_cell(value).split()) for name, value in cells.items()}
    if "review_status" in texts:
        is_pending = texts["review_status"].lower() == "pending"
    else:
        is_pending = SUGGESTION_COLUMN in texts and texts.get("needs_review", "").lower() in ("true", "1")
    suggestion = texts.pop(SUGGESTION_COLUMN, None)
    if suggestion is None:
        return is_pending
    # `--fill` writes to the input's own summary column, which has any name.
    return is_pending and suggestion in ([texts["summary"]] if "summary" in texts else texts.values())
