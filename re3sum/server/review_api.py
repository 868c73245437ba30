"""The routes of the review page: uploads, their rows and decisions."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from re3sum.corpus.layout import Layout
from re3sum.errors import InputError
from re3sum.server import review_schemas as schemas
from re3sum.server.limits import ServerLimits
from re3sum.server.reloading import ModelReloader
from re3sum.server.review_files import read_upload, write_download
from re3sum.server.review_queue import ReviewQueue
from re3sum.server.schemas import WRITE_ERRORS, describe_errors
from re3sum.server.support_marks import mark_unsupported_spans
from re3sum.summarizer.controls import Controls, parse_controls
from re3sum.text.cleaning import clean_text

UploadId = Annotated[int, Path(ge=1, le=schemas.MAX_INTEGER, description="The upload's `id`.")]
RowNumber = Annotated[int, Path(ge=1, le=schemas.MAX_INTEGER, description="The row's `number`.")]

_FILE_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_READ_ERRORS = describe_errors({404: "There is no such upload or row.", 422: "The request is not valid."})
_CHANGE_ERRORS = _READ_ERRORS | WRITE_ERRORS


def create_review_router(
    queue: ReviewQueue, model: ModelReloader, limits: ServerLimits, executor: Executor, read_only: bool
) -> APIRouter:
    """Synchronous routes run in the thread pool, so they never wait for the model."""
    router, store = APIRouter(), queue.store

    async def run_with_model[Result](function: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(executor.submit(function, *arguments))

    def describe_upload(upload: dict[str, Any]) -> schemas.Upload:
        counts = store.count_rows(upload["id"], queue.get_version())
        if counts["queued"] and not read_only:  # `clean` queues rows too, and an error pauses the generation.
            queue.schedule_generation()
        return schemas.Upload.model_validate(
            upload | {"controls": json.loads(upload["controls"]), "counts": counts}
        )

    def resolve_layout(options: schemas.UploadQuery, controls: Controls) -> Layout:
        summarizer = model.get_current()
        summarizer.summarize("A text to validate the controls with.", controls=controls)
        columns = options.model_dump(include={"source", "query", "id", "prefix", "encoding"})
        return replace(
            summarizer.settings.data.layout, **{key: name for key, name in columns.items() if name}
        )

    @router.post(
        "/uploads",
        status_code=201,
        responses=WRITE_ERRORS
        | describe_errors(
            {413: f"Over {limits.max_upload_bytes:,} bytes or {limits.max_upload_rows:,} rows."}
        ),
        openapi_extra={"requestBody": {"required": True, "content": _FILE_CONTENT}},
    )
    async def create_upload(
        options: Annotated[schemas.UploadQuery, Query()], request: Request
    ) -> schemas.Upload:
        """Store the file in the body, and start to summarise its rows."""
        controls = _parse_controls_json(options.controls)
        layout = await run_with_model(resolve_layout, options, controls)

        def store_upload(content: bytes) -> schemas.Upload:
            rows, format_name = read_upload(content, options.name, layout, limits.max_upload_rows)
            encoded_controls = controls.model_dump_json(exclude_defaults=True)
            upload_id = store.create_upload(options.name, format_name, encoded_controls, rows)
            return describe_upload(store.get_upload(upload_id))

        return await run_in_threadpool(store_upload, await request.body())

    @router.get("/uploads")
    def list_uploads() -> schemas.UploadList:
        """All uploads, with their progress."""
        return schemas.UploadList(uploads=list(map(describe_upload, store.list_uploads())))

    @router.get("/uploads/{upload_id}", responses=_READ_ERRORS)
    def get_upload(upload_id: UploadId) -> schemas.Upload:
        """One upload, with its progress."""
        return describe_upload(store.get_upload(upload_id))

    @router.delete("/uploads/{upload_id}", status_code=204, responses=_CHANGE_ERRORS)
    def delete_upload(upload_id: UploadId) -> None:
        """Delete the upload and its rows. Its corrections stay in the archive."""
        store.delete_upload(upload_id)

    @router.post("/uploads/{upload_id}/refresh", responses=_CHANGE_ERRORS)
    async def refresh_upload(upload_id: UploadId) -> schemas.Upload:
        """Queue the stale rows, so that their suggestions follow the latest corrections."""
        await run_with_model(queue.queue_stale_rows, upload_id)
        return await run_in_threadpool(get_upload, upload_id)

    @router.get("/uploads/{upload_id}/rows", responses=_READ_ERRORS)
    def list_rows(upload_id: UploadId, page: Annotated[schemas.RowQuery, Query()]) -> schemas.RowPage:
        """A page of rows, with their stored suggestions."""
        rows = store.list_rows(upload_id, page.status == "reviewed", page.start, page.count)
        return schemas.RowPage.model_validate({"rows": rows})

    @router.post("/uploads/{upload_id}/open", responses=_CHANGE_ERRORS)
    async def open_row(upload_id: UploadId, body: schemas.OpenRequest) -> schemas.OpenedRow:
        """A row to review. A pending row is summarised again, with the current archive."""
        opened = await run_with_model(queue.open_row, upload_id, body.reviewer, body.number, body.skip)
        if opened is None:
            return schemas.OpenedRow(row=None)
        summaries = []
        if suggestion := opened.row.suggestion:
            summaries = [item["summary"] for item in suggestion.alternatives] or [suggestion.summary]
        text = f"{opened.row.query}\n{opened.row.source}"
        spans = await run_in_threadpool(mark_unsupported_spans, summaries, text)
        return schemas.OpenedRow.model_validate(opened._asdict() | {"spans": spans})

    @router.put(
        "/uploads/{upload_id}/rows/{number}",
        responses=_CHANGE_ERRORS | describe_errors({409: "Another reviewer has decided the row meanwhile."}),
    )
    async def save_decision(
        upload_id: UploadId, number: RowNumber, body: schemas.DecisionRequest
    ) -> schemas.Row:
        """Save the row's summary, and add the pair to the archive."""
        if not (summary := clean_text(body.summary, "summary")):
            raise InputError("The summary is empty. Write one, or skip the row.")
        row = await run_with_model(queue.save_decision, upload_id, number, body.revision, summary)
        return schemas.Row.model_validate(row)

    @router.get(
        "/uploads/{upload_id}/download",
        response_class=Response,
        responses={200: {"description": "The file.", "content": _FILE_CONTENT}}
        | _READ_ERRORS
        | describe_errors({409: "A row has no suggestion yet."}),
    )
    def download_upload(
        upload_id: UploadId,
        format: Annotated[
            schemas.DownloadFormat | None, Query(description="By default the upload's.")
        ] = None,
    ) -> Response:
        """Every row with its columns, and its decided summary or else its stored suggestion."""
        name, content = write_download(store, upload_id, format)
        headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}"}
        return Response(content, media_type="application/octet-stream", headers=headers)

    @router.get("/acceptance")
    def get_acceptance() -> schemas.Acceptance:
        """The decisions of each day, including those of deleted uploads."""
        return schemas.Acceptance.model_validate({"days": store.count_decisions()})

    return router


def _parse_controls_json(encoded: str) -> Controls:
    try:
        return parse_controls(json.loads(encoded))
    except (ValueError, RecursionError):
        raise InputError('controls is not JSON. Send an object such as {"max_characters": 60}.') from None
