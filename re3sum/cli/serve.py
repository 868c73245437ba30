"""`pipeline serve`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from re3sum.cli.options import make_set_option, trust_option, work_option
from re3sum.errors import InputError
from re3sum.server.limits import ServerLimits

_VARIABLE = "RE3SUM_TOKEN"
_MIN_TOKEN_LENGTH = 16
_TOKEN_HINT = "`python -c 'import secrets; print(secrets.token_urlsafe())'` makes one."


def _limit_option(name: str, description: str) -> Any:
    default = getattr(ServerLimits, name.removeprefix("--").replace("-", "_"))
    return click.option(
        name, type=click.IntRange(1), metavar="N", default=default, show_default=True, help=description
    )


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0: any free one."
)
@click.option(
    "--token",
    envvar=_VARIABLE,
    help=f"What clients must send. Other users can see options, so prefer ${_VARIABLE} or --token-file.",
)
@click.option("--token-file", type=click.Path(path_type=Path, dir_okay=False), help="A file with the token.")
@click.option("--read-only", is_flag=True, help="Refuse uploads, decisions and corrections.")
@_limit_option("--max-bytes", "A larger request gets 413.")
@_limit_option("--max-upload-bytes", "A larger file for review gets 413.")
@_limit_option("--max-texts", "A request with more gets 413.")
@_limit_option("--max-queue", "While this many requests wait, the next gets 503.")
@make_set_option("A setting under decode.")
@trust_option
@work_option
def serve(
    host: str,
    port: int,
    token: str | None,
    token_file: Path | None,
    read_only: bool,
    assignments: tuple[str, ...],
    trusted_components: tuple[str, ...],
    work: Path,
    **limits: int,
) -> None:
    """Serve a JSON API, and a page to inspect, review and correct summaries."""
    from re3sum.server.access import is_loopback
    from re3sum.server.sockets import bind_socket, format_address, make_server
    from re3sum.settings.schema import parse_assignments
    from re3sum.storage.bundle import Bundle

    if token_file:
        token = token_file.read_text(encoding="utf-8-sig", errors="replace").strip()
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines could read and change the archive at {host!r}, so it needs a token: "
            f"set {_VARIABLE}, or give --token-file or --token. {_TOKEN_HINT}"
        )
    if token is not None and not re.fullmatch(f"[!-~]{{{_MIN_TOKEN_LENGTH},}}", token):
        raise InputError(
            f"A token is {_MIN_TOKEN_LENGTH} or more ASCII characters without spaces. {_TOKEN_HINT}"
        )
    settings = parse_assignments(assignments)
    Bundle.open(work)  # A wrong directory is reported before the wait for the networks' libraries.
    with bind_socket(host, port) as listener:
        from re3sum.server.app import create_app

        app = create_app(work, settings, ServerLimits(**limits), token, trusted_components, read_only)
        server = make_server(app)
        click.echo(f"Serving {work} at {format_address(listener)} (API: /docs). Ctrl-C stops it.")
        with suppress(KeyboardInterrupt):
            server.run([listener])
