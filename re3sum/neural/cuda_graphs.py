"""CUDA graph replay: a training step of about 1,500 small kernels becomes one launch."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from re3sum.neural.devices import to_device, to_host_tensor

GRAPH_DEVICE_TYPES = ("cuda",)
_MAX_GRAPH_COUNT = 256


@contextmanager
def use_capture_stream(device: torch.device) -> Iterator[None]:
    """Run the block on a CUDA stream of its own, because the default stream cannot be captured."""
    if device.type != "cuda":
        yield
        return
    default_stream, stream = torch.cuda.current_stream(), torch.cuda.Stream()
    stream.wait_stream(default_stream)
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        default_stream.wait_stream(stream)


class GraphCache:
    """Calls `function`, as one CUDA graph per combination of input shapes. Needs `use_capture_stream`.

    `function` takes nested tuples of tensors and must not synchronise with the host. The first call with
    given shapes runs eagerly, which initialises cuDNN and spares a capture for shapes that never recur.
    """

    def __init__(self, function: Callable[[Any], Tensor], device: torch.device) -> None:
        self._function, self._device = function, device
        self._seen_shapes = set[tuple]()
        self._graphs: dict[tuple, tuple[list[Tensor], Callable[[], Tensor]]] = {}
        self._memory_pool: Any = None  # Shared by all graphs, which never run concurrently.

    def __call__(self, inputs: Any) -> Tensor:
        """`inputs` is nested tuples of arrays. The next call may overwrite the returned tensor."""
        arrays = list(_flatten_tuples(inputs))
        shapes = tuple(array.shape for array in arrays)
        if shapes in self._graphs:
            buffers, replay = self._graphs[shapes]
            for buffer, array in zip(buffers, arrays, strict=True):
                buffer.copy_(to_host_tensor(array, self._device), non_blocking=True)
            return replay()
        tensors = to_device(inputs, self._device)
        if shapes not in self._seen_shapes or len(self._graphs) >= _MAX_GRAPH_COUNT:
            self._seen_shapes.add(shapes)
            return self._function(tensors)
        replay = self._capture_graph(tensors)
        self._graphs[shapes] = list(_flatten_tuples(tensors)), replay
        return replay()

    def _capture_graph(self, tensors: Any) -> Callable[[], Tensor]:
        """`torch.cuda.graph` would synchronise the device and empty the allocator's cache for each graph."""
        if not self._graphs:
            gc.collect()  # Destroying an earlier run's graphs during a capture would invalidate it.
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self._memory_pool, capture_error_mode="thread_local")
        try:
            output = self._function(tensors)
        finally:
            graph.capture_end()
        self._memory_pool = graph.pool()

        def replay_graph() -> Tensor:
            graph.replay()
            return output

        return replay_graph


def _flatten_tuples(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _flatten_tuples(item)
    elif isinstance(value, np.ndarray | Tensor):
        yield value
