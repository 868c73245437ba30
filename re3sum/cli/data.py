"""`pipeline data`: corpora from public sources."""

from collections.abc import Callable
from pathlib import Path

import click

from re3sum.cli.options import overwrite_option

_FILE = click.Path(path_type=Path, allow_dash=True, readable=False)  # The reader reports unreadable files.


def _make_limit_option(field: str, default: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        f"--max-{field}",
        metavar="WORDS",
        type=click.IntRange(0),
        default=default,
        show_default=True,
        help=f"Skip a triple with a longer {field}; 0 for no limit.",
    )


@click.group()
def data() -> None:
    """Make a corpus from a public source."""


@data.command()
@click.argument("full", metavar="EN_DUMP", type=_FILE)
@click.argument("simple", metavar="SIMPLE_DUMP", type=_FILE)
@click.option("-o", "--output", metavar="OUT", type=_FILE, help="A file to write, not standard output.")
@overwrite_option
@_make_limit_option("source", 4_500)
@_make_limit_option("query", 6)
@_make_limit_option("summary", 300)
def wikipedia(
    full: Path,
    simple: Path,
    output: Path | None,
    overwrite: bool,
    max_source: int,
    max_query: int,
    max_summary: int,
) -> None:
    """Query-focused triples from dumps of the English and the Simple English Wikipedia.

    Each section of a Simple article summarises the English article of the same title. Its query is the
    title and the headings above it. Needs no run.
    """
    from re3sum.corpus.layout import STANDARD_INPUT
    from re3sum.corpus.wikipedia import WordLimits, extract_triples
    from re3sum.corpus.writing import open_writer
    from re3sum.errors import InputError
    from re3sum.storage.output_files import protect_output

    if full == simple == STANDARD_INPUT:
        raise InputError("Only one dump can be standard input (-). Save the other first.")
    with (
        protect_output(output, "data wikipedia", None, overwrite, [full, simple]) as write,
        open_writer(output) as writer,
    ):
        row_count = 0
        for rows in extract_triples(full, simple, WordLimits(max_source, max_query, max_summary)):
            writer.write(rows)
            row_count += len(rows)
        write.validate_commit(row_count)
