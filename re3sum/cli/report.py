"""`pipeline report`."""

from pathlib import Path

import click

from re3sum.cli.options import overwrite_option, work_option


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, allow_dash=True),
    help="Default: report.html in the work directory.",
)
@click.option(
    "--examples",
    type=click.IntRange(0),
    metavar="N",
    default=3,
    show_default=True,
    help="The number each of best, median and worst rows. With 0, the report has no text from the data.",
)
@overwrite_option
@work_option
def report(output: Path | None, examples: int, overwrite: bool, work: Path) -> None:
    """Write the last run's tables, plots and examples as one HTML file."""
    from re3sum.atomic_io import open_atomic
    from re3sum.corpus.writing import translate_write_errors
    from re3sum.pipeline.results import Results
    from re3sum.storage.output_files import protect_output

    results, output = Results.open(work), output or work / "report.html"
    with protect_output(output, "report", work, overwrite):
        from re3sum.reporting.document import render_report

        html = render_report(results, examples).encode()
        if output == Path("-"):
            click.echo(html, nl=False)
            return
        is_stream = output.exists() and not output.is_file()  # A device or a pipe must not be replaced.
        with (
            translate_write_errors(str(output)),
            output.open("wb") if is_stream else open_atomic(output) as file,
        ):
            file.write(html)
    click.echo(f"Wrote {output}", err=is_stream)
