"""The command-line options for `Controls`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from re3sum.errors import InputError

if TYPE_CHECKING:
    from re3sum.summarizer.controls import Controls

_OPTIONS = (
    click.option("--alternatives", type=int, metavar="N", help="List N different summaries, best first."),
    click.option(
        "--max-characters", type=int, metavar="N", help="Write a whole summary of at most N characters."
    ),
    click.option("--max-words", type=int, metavar="N", help="Write a whole summary of at most N words."),
    click.option("--prefix", help="Start with this text, in every row that has no prefix of its own."),
    click.option("--require", multiple=True, metavar="TERM", help="Include this word or phrase. Repeatable."),
    click.option("--forbid", multiple=True, metavar="TERM", help="Avoid this word or phrase. Repeatable."),
    click.option(
        "--where",
        multiple=True,
        metavar="CONDITION",
        help="Use only precedents that match, such as desk=sport or 'date>=2024-01-01'. Repeatable.",
    ),
    click.option(
        "--min-similarity",
        type=float,
        metavar="F1",
        help="Use no precedent whose text is less similar, from 0 to 1.",
    ),
)


def control_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Each option arrives as a keyword argument that is named after a field of `Controls`."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def parse_control_options(values: dict[str, Any]) -> "Controls":
    from re3sum.summarizer.controls import parse_controls

    try:
        return parse_controls({name: value for name, value in values.items() if value is not None})
    except InputError as error:
        location, _, message = str(error).partition(": ")
        name = location.partition(".")[2].replace("_", "-")
        raise InputError(f"--{name}: {message}" if name else message) from None
