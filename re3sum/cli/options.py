"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

COLUMN_SETTINGS = ("data.id", "data.source", "data.summary", "data.query", "data.encoding")


def _complete_setting(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    from re3sum.settings.schema import Settings

    return [f"{key}=" for key in Settings().to_flat() if key.startswith(prefix)]


work_option = click.option(
    "--work",
    type=click.Path(path_type=Path, file_okay=False),
    default="work",
    show_default=True,
    help="The work directory.",
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace an output file that was edited or has another origin."
)
trust_option = click.option(
    "--trust-component",
    "trusted_components",
    metavar="NAME",
    multiple=True,
    help="Allow importing this component, which the work directory's settings name.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def make_set_option(description: str) -> Any:
    return click.option(
        "--set",
        "assignments",
        metavar="KEY=VALUE",
        multiple=True,
        help=description,
        shell_complete=_complete_setting,
    )
