"""Device selection, host-to-device transfers and batched inference."""

from collections.abc import Callable, Sequence
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
import torch

from re3sum.errors import InputError
from re3sum.neural.prefetching import prefetch_batches
from re3sum.threads import get_thread_count, map_with_prefetch

_TEXTS_PER_CALL = {"cpu": 2_000, "cuda": 30_000}


def select_device() -> torch.device:
    """The GPU if there is one. An empty CUDA_VISIBLE_DEVICES selects the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())  # The current device is thread-local.


def get_inference_chunk_size() -> int:
    """How many texts to pass to a model at once. Each call tokenises its texts' candidates again."""
    return _TEXTS_PER_CALL[select_device().type]


def get_device(model: torch.nn.Module) -> torch.device:
    return next(model.parameters()).device


def supports_bfloat16(device: torch.device) -> bool:
    """True only for hardware support, as emulation would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu.get_capabilities().get("avx512_bf16", False)


def autocast_training(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=supports_bfloat16(device))


def to_host_tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Pinned if `device` is a GPU: a copy from pageable memory would block the host."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory() if device.type == "cuda" else tensor


def to_device(value: Any, device: torch.device) -> Any:
    """`value` with its arrays as tensors on `device`, also inside tuples, named or not."""
    if isinstance(value, np.ndarray):
        return to_host_tensor(value, device).to(device, non_blocking=True)
    if not isinstance(value, tuple):
        return value
    items = [to_device(item, device) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else tuple(items)


def run_inference[Result](
    run_batch: Callable[[np.ndarray, Any], Result],
    batches: Sequence[np.ndarray],
    device: torch.device,
    prepare: Callable[[np.ndarray], Any] = lambda rows: None,
    prepare_releases_gil: bool = False,
) -> list[Result]:
    """Call `run_batch(rows, prepare(rows))` for each of `batches`, with `prepare` as for `feed`.

    A batch that runs out of GPU memory is halved, and gives a result for each half.
    """

    @torch.inference_mode()
    def run_or_split(rows: np.ndarray, inputs: Any = None) -> list[Result]:
        try:
            return [run_batch(rows, prepare(rows) if inputs is None else inputs)]
        except torch.OutOfMemoryError:
            if len(rows) == 1:
                raise translate_out_of_memory() from None
        return [result for half in np.array_split(rows, 2) for result in run_or_split(half)]

    if device.type != "cpu" and len(batches) > 1:
        if prepare_releases_gil:
            prefetched = map_with_prefetch(prepare, batches, get_thread_count())
        else:  # `feed` prepares its first item before it forks, so that item is a single row.
            prefetched = islice(prefetch_batches(prepare, [batches[0][:1], *batches], device), 1, None)
        return list(chain.from_iterable(starmap(run_or_split, zip(batches, prefetched, strict=True))))
    # The matrices are too small for intra-op parallelism, so each thread runs whole batches.
    core_count = torch.get_num_threads()
    worker_count = min(core_count, len(batches))
    if worker_count <= 1:
        return list(chain.from_iterable(map(run_or_split, batches)))
    torch.set_num_threads(core_count // worker_count)  # New threads inherit this value.
    try:
        return list(chain.from_iterable(map_with_prefetch(run_or_split, batches, worker_count)))
    finally:
        torch.set_num_threads(core_count)


def translate_out_of_memory() -> InputError:
    return InputError("A single text runs out of GPU memory. Lower data.max_words.")
