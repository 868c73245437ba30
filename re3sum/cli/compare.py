"""`pipeline compare`."""

import json
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from re3sum.cli.options import json_option, work_option
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.reporting import comparison_tables as tables
from re3sum.reporting.run_tables import build_runs_sheet
from re3sum.reporting.tables import render_sheets


@click.command()
@click.argument("others", metavar="[--against | --pool WORK...]", type=click.Path(path_type=Path), nargs=-1)
@click.option("--against", is_flag=True, help="Test the runs in WORK... against the one in --work.")
@click.option("--pool", is_flag=True, help="Score the cross-validation folds in WORK... as one run.")
@click.option(
    "--show",
    "extras",
    type=click.Choice([*tables.EXTRAS, "all"]),
    multiple=True,
    help="Add the papers' statistics, recall, ROUGE by length, or the scores without near-copies.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["text", "markdown", "csv", "latex"]),
    default="text",
    show_default=True,
)
@json_option
@work_option
def compare(
    others: tuple[Path, ...],
    against: bool,
    pool: bool,
    extras: tuple[str, ...],
    format_name: str,
    as_json: bool,
    work: Path,
) -> None:
    """ROUGE of the Random, First, Rerank, Max and Optimal templates, alone and rewritten."""
    if bool(others) != (against or pool):
        raise InputError(
            "Name other work directories after --against or --pool, and a single one with --work."
        )
    if against and extras:
        raise InputError("--show is for one run. Omit it, or omit --against.")
    is_default_work = click.get_current_context().get_parameter_source("work") is ParameterSource.DEFAULT
    directories: dict[Path, Path] = {}
    for directory in others if pool and is_default_work else (work, *others):
        directories.setdefault(directory.resolve(), directory)  # A pattern may name --work again.
    from re3sum.reporting.comparison_output import format_comparison

    comparison = _load_comparison(list(directories.values()), against, pool)
    too_few_rows = tables.explain_too_few_rows(comparison)
    if too_few_rows and (as_json or format_name == "csv"):  # Programs get the figures regardless.
        log.warning(f"These scores come from only {comparison['rows']:,} rows. Do not rely on them.")
    if as_json:
        click.echo(json.dumps(comparison))
    elif not against:
        click.echo(format_comparison(comparison, format_name, extras))
    elif too_few_rows and format_name != "csv":
        click.echo(too_few_rows)
    else:
        click.echo(render_sheets([build_runs_sheet(comparison)], format_name))


def _load_comparison(directories: list[Path], against: bool, pool: bool) -> dict[str, Any]:
    from re3sum.pipeline.results import Results
    from re3sum.reporting.comparison_output import read_full_comparison

    if not (against or pool):
        return read_full_comparison(Results.open(directories[0]))
    from re3sum.reporting import runs

    systems = runs.pool_folds(directories) if pool else list(map(runs.Run.open, directories))
    if not against:
        runs.validate_single_system(systems)
        return systems[0].compute_pooled_scores()
    if len(systems) < 2:
        raise InputError(f"There is only one run here, {systems[0].name}. Name another to test against it.")
    return runs.compare_runs(systems)
