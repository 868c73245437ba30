"""`pipeline summarize`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from re3sum.cli.controls import control_options, parse_control_options
from re3sum.cli.options import (
    COLUMN_SETTINGS,
    json_option,
    make_set_option,
    overwrite_option,
    trust_option,
    work_option,
)
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.storage.generated_ids import MISSING_ID_PREFIX
from re3sum.summarizer.output_rows import build_output_row, build_result_columns, make_output_ids

if TYPE_CHECKING:
    from re3sum.corpus.layout import Layout
    from re3sum.corpus.reading import Batch
    from re3sum.summarizer.api import Summarizer
    from re3sum.summarizer.controls import Controls
    from re3sum.summarizer.results import Summary

_BATCH_SIZE = 1_000


@click.command()
@click.argument("files", metavar="[FILE | -]", type=click.Path(readable=False, allow_dash=True), nargs=-1)
@click.option("--text", "texts", multiple=True, help="A text to summarise, in place of FILE.")
@click.option("--query", default="", help="The query for every row that has none.")
@click.option("--template", default="", help="Rewrite with this template, in every row that has none.")
@click.option("--template-column", default="", metavar="COLUMN", help="Take each row's template from here.")
@control_options
@click.option("--prefix-column", default="", metavar="COLUMN", help="Take each row's prefix from here.")
@click.option("--fill", is_flag=True, help="Keep the summaries that FILE has, and write only the blank ones.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, allow_dash=True), help="Its extension sets the format."
)
@click.option(
    "--format", "format_name", type=click.Choice(["jsonl", "json", "csv", "tsv", "parquet", "xlsx", "txt"])
)
@overwrite_option
@json_option
@make_set_option("A setting under decode, or a column under data.")
@trust_option
@work_option
def summarize(
    files: tuple[str, ...],
    texts: tuple[str, ...],
    query: str,
    template: str,
    template_column: str,
    prefix_column: str,
    fill: bool,
    output: Path | None,
    format_name: str | None,
    overwrite: bool,
    as_json: bool,
    assignments: tuple[str, ...],
    trusted_components: tuple[str, ...],
    work: Path,
    **control_values: Any,
) -> None:
    """Summarise each row of a table, each line of a text file, or each file of a directory.

    Writes one row for each input row, in order, with the input's other columns.
    """
    if texts and files:
        raise InputError("Give either FILE or --text.")
    if not (texts or files) and sys.stdin.isatty():
        raise InputError("There is nothing to summarise. Give FILE, - for standard input, or --text.")
    if texts and (template_column or prefix_column or fill):
        raise InputError(
            "--template-column, --prefix-column and --fill need the columns of FILE. Omit --text."
        )
    from dataclasses import replace

    from re3sum.corpus.layout import parse_inputs
    from re3sum.corpus.streams import get_format_name
    from re3sum.corpus.writing import open_writer
    from re3sum.settings.schema import Settings, parse_assignments
    from re3sum.storage.bundle import Bundle
    from re3sum.storage.output_files import protect_output

    values, inputs = parse_assignments(assignments), list(files or ["-"])
    columns = {key: values.pop(key) for key in COLUMN_SETTINGS if key in values}
    layout = Settings.from_flat(Bundle.open(work).settings.to_flat("data") | columns, "--set").data.layout
    input_paths = [] if texts else [path for _, path in parse_inputs(inputs)]
    controls = parse_control_options(control_values)
    if not format_name and (as_json or (texts and not output)):
        format_name = "jsonl" if as_json or controls.alternatives else "txt"
    output_format = format_name or (output and get_format_name(output))
    is_plain, is_workbook = output_format == "txt", output_format == "xlsx"
    if is_plain and controls.alternatives:
        raise InputError(
            "Plain text has one line per row and no column for --alternatives. Use another format."
        )
    with (
        protect_output(output, "summarize", work, overwrite, input_paths) as write,
        open_writer(output, format_name) as writer,
    ):
        from re3sum.summarizer.api import Summarizer

        summarizer, row_count = Summarizer.load(work, values, trusted_components=trusted_components), 0
        for batch in _stream_batches(
            texts, inputs, replace(layout, template=template_column, prefix=prefix_column)
        ):
            summary_column = (batch.summary_column if fill and not is_plain else None) or "summary"
            summaries = _summarize_batch(summarizer, batch, query, template, controls, fill)
            existing, rows = batch.records["summary"].to_pylist(), []
            for index, (row_id, summary) in enumerate(zip(make_output_ids(batch), summaries, strict=True)):
                cells = batch.columns[index]
                text = summary.text if summary else cells.get(batch.summary_column or "", existing[index])
                results = {summary_column: text} | build_result_columns(
                    summary, controls.alternatives, is_workbook
                )
                rows.append(build_output_row(row_id, cells, results, summary_column if fill else ""))
                if is_plain and summary and summary.needs_review:  # Plain text has no column for the reasons.
                    log.warning(f"Summary {row_id} needs review: {', '.join(summary.review_reasons)}.")
            writer.write(rows)
            row_count += len(rows)
        write.validate_commit(row_count)


def _stream_batches(texts: tuple[str, ...], inputs: list[str], layout: "Layout") -> Iterator["Batch"]:
    from re3sum.corpus.reading import Batch, stream_texts
    from re3sum.corpus.records import make_records
    from re3sum.text.cleaning import clean_text

    if texts:
        records = make_records([clean_text(text, "--text") for text in texts])
        yield Batch(records, [""] * len(texts), [{}] * len(texts), None, [""] * len(texts))
        return
    try:
        yield from stream_texts(inputs, layout, _BATCH_SIZE, MISSING_ID_PREFIX)
    except InputError as error:  # The reader reports these two columns as settings, like the others.
        message = re.sub(r"--set data\.(template|prefix)=", r"--\1-column ", str(error))
        raise InputError(re.sub(r"data\.(template|prefix)", r"--\1-column", message)) from None


def _summarize_batch(
    summarizer: "Summarizer", batch: "Batch", query: str, template: str, controls: "Controls", fill: bool
) -> list["Summary | None"]:
    """None for a row whose existing summary `fill` keeps."""
    sources, queries, existing = (batch.records[name].to_pylist() for name in ("source", "query", "summary"))
    rows = [row for row in range(len(existing)) if not (fill and existing[row])]
    summaries = summarizer.summarize(
        [sources[row] for row in rows],
        [queries[row] or query for row in rows],
        [batch.templates[row] or template for row in rows],
        controls=[controls.replace_prefix(batch.prefixes[row] or controls.prefix) for row in rows],
    )
    return list(map(dict(zip(rows, summaries, strict=True)).get, range(len(existing))))
