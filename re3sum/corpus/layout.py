"""Input file roles and column settings. Imports only the standard library, as it loads at start-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from re3sum.errors import InputError

STANDARD_INPUT = Path("-")
ROLES = ("source", "summary", "query")


@dataclass(frozen=True)
class Layout:
    """The column that holds each field.

    "" recognises the default names, though `date`, `template` and `prefix` are never guessed. "A,B,C" joins
    columns, unless a column has exactly that name. "none" disables `id`, `query` or `date`.
    """

    id: str = ""
    source: str = ""
    summary: str = ""
    query: str = ""
    date: str = ""
    template: str = ""
    encoding: str = "utf-8"
    prefix: str = ""


def parse_inputs(inputs: Sequence[str]) -> list[tuple[str, Path]]:
    """(role, path) for each value of a repeated option; the role is "" unless given as `source=FILE`."""
    parsed = [_parse_input(str(value)) for value in inputs]
    roles = [role for role, _ in parsed]
    if any(roles) and ("" in roles or roles.count("source") != 1 or roles.count("query") > 1):
        raise InputError(
            f"Cannot align {', '.join(map(str, inputs))}. Give line-aligned files as one source=FILE, "
            "any number of summary=FILE and at most one query=FILE, with no other file beside them."
        )
    if [path for _, path in parsed].count(STANDARD_INPUT) > 1:
        raise InputError("Standard input (-) is given twice. Save one of the inputs as a file.")
    return parsed


def _parse_input(value: str) -> tuple[str, Path]:
    role, separator, name = value.partition("=")
    if not (separator and role in ROLES):
        role, name = "", value
    if not name:
        raise InputError(f"The input {value!r} names no file. Give a path, or - for standard input.")
    # The shell does not expand the tilde in `source=~/texts`.
    return role, Path(name).expanduser() if name.startswith("~/") else Path(name)
