"""The web application: the API, its description and the page, behind the middleware."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from re3sum.atomic_io import is_read_only
from re3sum.errors import ChatServerError, InputError, StorageUnavailableError
from re3sum.progress import log
from re3sum.server.access import API_PREFIX, AccessMiddleware, create_error_response
from re3sum.server.admission import AdmissionMiddleware
from re3sum.server.api import create_api_router
from re3sum.server.api_docs import render_docs_page
from re3sum.server.corrections_api import create_corrections_router
from re3sum.server.limits import ServerLimits, TooLargeError
from re3sum.server.reloading import ExamplesReloader, ModelReloader
from re3sum.server.review_api import create_review_router
from re3sum.server.review_queue import ReviewQueue
from re3sum.server.schemas import Health
from re3sum.storage.paths import CURRENT_MODEL_FILE
from re3sum.storage.review_store import ConflictError, NotFoundError

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_CLIENT_CLOSED_REQUEST = 499
_UNION_MEMBER = re.compile(r"\[|^(constrained-)?str$|^Controls$")
_STATUS_CODES = {NotFoundError: 404, ConflictError: 409, TooLargeError: 413, StorageUnavailableError: 503}


def create_app(
    work_directory: Path,
    settings: Mapping[str, Any],
    limits: ServerLimits,
    token: str | None,
    trusted_components: Sequence[str] = (),
    read_only: bool = False,
) -> FastAPI:
    read_only = read_only or is_read_only(work_directory)
    model, executor = (
        ModelReloader(work_directory, settings, trusted_components),
        ThreadPoolExecutor(1, "model"),
    )

    review_queue = ReviewQueue(work_directory, model, executor)

    async def validate_directory() -> None:
        if not (work_directory / CURRENT_MODEL_FILE).exists():
            raise StorageUnavailableError(
                f"The work directory {work_directory} was moved or deleted. Move it back, "
                "or restart the server with its new path."
            )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with executor:
            if not read_only:
                review_queue.schedule_generation()  # Resumes the uploads of the previous process.
            yield

    # The first text loads compiled kernels, which no client should wait for.
    executor.submit(lambda: model.get_current().summarize("A first text to warm up with.")).result()
    app = FastAPI(
        title="re3sum",
        description="Summarise by precedent.",
        version=version("re3sum"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN.
        redoc_url=None,
    )
    # `AccessMiddleware` checks the token. This dependency only declares it in the OpenAPI document.
    security_dependencies = [Depends(HTTPBearer(auto_error=False))] if token else []
    for router in (
        create_api_router(model, ExamplesReloader(work_directory), limits, executor, read_only),
        create_review_router(review_queue, model, limits, executor, read_only),
        create_corrections_router(work_directory, model, limits, executor),
    ):
        app.include_router(
            router,
            prefix=API_PREFIX.rstrip("/"),
            dependencies=[*security_dependencies, Depends(validate_directory)],
        )

    @app.get("/health", name="health")
    async def get_health() -> Health:
        """Responds immediately, also when the queue is full, and needs no token."""
        return Health(status="ok")

    @app.get("/", include_in_schema=False)
    async def get_inspector_page() -> Response:
        return FileResponse(_STATIC_DIRECTORY / "inspector.html")

    @app.get("/docs", include_in_schema=False)
    async def get_docs_page() -> Response:
        return HTMLResponse(render_docs_page(app.openapi()))

    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))
    app.exception_handler(InputError)(_handle_input_error)
    app.add_exception_handler(ChatServerError, _handle_chat_server_error)
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=_CLIENT_CLOSED_REQUEST))
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.add_middleware(AdmissionMiddleware, limits=limits)
    app.add_middleware(AccessMiddleware, token=token, read_only=read_only)  # The last one added runs first.
    return app


async def _handle_input_error(_: Request, error: InputError) -> Response:
    status_code = _STATUS_CODES.get(type(error), 422)
    return create_error_response(
        status_code, str(error), {"Retry-After": "5"} if status_code == 503 else None
    )


def _handle_chat_server_error(_: Request, error: Exception) -> Response:
    """The details go only to the log, as they name an internal host and can quote a prompt."""
    log.error("%s", error)
    return create_error_response(502, "The chat server failed. The log of `pipeline serve` has the cause.")


async def _handle_validation_error(_: Request, error: RequestValidationError) -> Response:
    """One sentence, as for every other error, and without the input, which may be large."""
    # A field that takes a list or a string fails as both, and the more specific failure is reported.
    failure = min(
        error.errors(), key=lambda failure: (-len(failure["loc"]), failure["type"].endswith("_type"))
    )
    if len(failure["loc"]) < 2 or failure["type"] == "json_invalid":
        return create_error_response(
            422, "Send a JSON object, as Content-Type: application/json. /docs describes the request."
        )
    # The location also names the members of unions, which are not fields.
    name, *path = failure["loc"][1:]
    location = ascii(name)[1:-1] + "".join(
        f"[{key}]" if isinstance(key, int) else f".{ascii(key)[1:-1]}"
        for key in path
        if isinstance(key, int) or not _UNION_MEMBER.search(key)
    )
    message = failure["msg"].removeprefix("Value error, ")
    return create_error_response(422, f"{location}: {message}. /docs describes the request.")
