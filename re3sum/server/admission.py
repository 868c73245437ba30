"""Admission control: reject a request that exceeds a size or queue limit before it is parsed."""

import asyncio
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from re3sum.server.access import API_PREFIX, SAFE_METHODS, create_error_response
from re3sum.server.limits import ServerLimits


@dataclass
class _Quota:
    max_bytes: int
    size_option: str
    max_active_count: int
    overload_message: str
    active_count: int = 0

    def create_size_error(self) -> Response:
        return create_error_response(
            413, f"The request is over {self.max_bytes:,} bytes ({self.size_option}). Send less at a time."
        )


class AdmissionMiddleware:
    """Counts a request from its first byte, so a quota's buffers never exceed its count times its size."""

    def __init__(self, app: ASGIApp, limits: ServerLimits) -> None:
        self._app, self._limits = app, limits
        queue_message = f"The queue is full (--max-queue is {limits.max_queue:,})."
        self._json_quota = _Quota(limits.max_bytes, "--max-bytes", limits.max_queue, queue_message)
        upload_message = f"{limits.max_uploads} files are being uploaded already."
        self._file_quota = _Quota(
            limits.max_upload_bytes, "--max-upload-bytes", limits.max_uploads, upload_message
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        quota = self._file_quota if scope.get("path") == f"{API_PREFIX}uploads" else self._json_quota
        if scope["type"] != "http" or scope["method"] in SAFE_METHODS:
            await self._app(scope, receive, send)
        elif int(Headers(scope=scope).get("content-length", 0)) > quota.max_bytes:
            await quota.create_size_error()(scope, receive, send)
        elif quota.active_count >= quota.max_active_count:
            detail = f"{quota.overload_message} Try again shortly."
            await create_error_response(503, detail, {"Retry-After": "1"})(scope, receive, send)
        else:
            quota.active_count += 1
            try:
                await self._forward_request(scope, receive, send, quota)
            finally:
                quota.active_count -= 1

    async def _forward_request(self, scope: Scope, receive: Receive, send: Send, quota: _Quota) -> None:
        body = bytearray()
        try:
            async with asyncio.timeout(self._limits.upload_seconds):
                async for chunk in Request(scope, receive).stream():
                    body += chunk
                    if len(body) > quota.max_bytes:  # A chunked body has no Content-Length.
                        return await quota.create_size_error()(scope, receive, send)
        except TimeoutError:
            detail = f"The body did not arrive within {self._limits.upload_seconds:g} seconds. Send it again."
            return await create_error_response(408, detail, {"Connection": "close"})(scope, receive, send)
        except ClientDisconnect:
            return None
        pending_messages: list[Message] = [{"type": "http.request", "body": bytes(body)}]
        body.clear()

        async def replay_body() -> Message:
            return pending_messages.pop() if pending_messages else await receive()

        return await self._app(scope, replay_body, send)
