"""The server's socket, which is bound before the model loads so that a port conflict fails early."""

import errno
import socket

import uvicorn
from starlette.types import ASGIApp

from re3sum.errors import InputError

_BACKLOG = 2048
_SHUTDOWN_TIMEOUT_SECONDS = 30


def bind_socket(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:  # TypeError: `host` cannot be encoded.
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} of {host} is in use. Stop the program that holds it, "
                "or choose another with --port; 0 takes any free one."
            ) from None
        raise InputError(
            f"Cannot listen on port {port} of {host}: {error}. Check --host and --port."
        ) from None
    # asyncio sets this only on sockets that it made. Without it, each response waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def format_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: ASGIApp) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            ws="none",
            backlog=_BACKLOG,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
    )
