"""Dynamic batching without delay: a batch holds the requests that arrived during the previous batch."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice

from starlette.requests import ClientDisconnect

_MAX_BATCH_SIZE = 256  # Larger batches are no faster, and delay their first request.


@dataclass(frozen=True)
class _PendingRequest[Item, Result]:
    items: list[Item]
    is_disconnected: Callable[[], Awaitable[bool]]
    future: asyncio.Future[list[Result]]


class RequestBatcher[Item, Result]:
    """`process_batch` returns one result for each item, and runs in `executor`."""

    def __init__(self, process_batch: Callable[[list[Item]], list[Result]], executor: Executor) -> None:
        self._process_batch, self._executor = process_batch, executor
        self._queue: deque[_PendingRequest[Item, Result]] = deque()
        self._drain_task: asyncio.Task[None] | None = None

    async def submit(self, items: list[Item], is_disconnected: Callable[[], Awaitable[bool]]) -> list[Result]:
        request: _PendingRequest[Item, Result] = _PendingRequest(
            items, is_disconnected, asyncio.get_running_loop().create_future()
        )
        self._queue.append(request)
        if self._drain_task is None or self._drain_task.done():
            self._drain_task = asyncio.create_task(self._drain_queue())
        return await asyncio.shield(request.future)

    async def _drain_queue(self) -> None:
        while self._queue:
            requests: list[_PendingRequest[Item, Result]] = []
            item_count = 0
            while self._queue and (not requests or item_count + len(self._queue[0].items) <= _MAX_BATCH_SIZE):
                request = self._queue.popleft()
                if await request.is_disconnected():
                    request.future.set_exception(ClientDisconnect())
                else:
                    requests.append(request)
                    item_count += len(request.items)
            if requests:
                await self._complete_requests(requests)

    async def _complete_requests(self, requests: list[_PendingRequest[Item, Result]]) -> None:
        items = [item for request in requests for item in request.items]
        try:
            results = iter(await asyncio.wrap_future(self._executor.submit(self._process_batch, items)))
        except Exception as error:
            if len(requests) == 1:
                requests[0].future.set_exception(error)
                return
        else:
            for request in requests:
                request.future.set_result(list(islice(results, len(request.items))))
            return
        # Bisection isolates the failing request, so that the others still succeed.
        await self._complete_requests(requests[: len(requests) // 2])
        await self._complete_requests(requests[len(requests) // 2 :])
