"""The gradient of one batch: accumulated over micro-batches, and summed over processes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from re3sum import distributed
from re3sum.neural.cuda_graphs import GRAPH_DEVICE_TYPES, GraphCache
from re3sum.neural.devices import autocast_training, translate_out_of_memory
from re3sum.progress import log

type MicroBatch = tuple[Any, float]  # The input of the loss function, and its fraction of the batch's rows.


class GradientAccumulator:
    def __init__(
        self, parameters: list[nn.Parameter], compute_loss: Callable[[Any], Tensor], has_static_shapes: bool
    ) -> None:
        self._parameters, self._device = parameters, parameters[0].device
        self._backpropagate = partial(_backpropagate_loss, compute_loss, self._device)
        self._graphs = None
        if has_static_shapes and self._device.type in GRAPH_DEVICE_TYPES:
            self._graphs = GraphCache(self._backpropagate, self._device)
        self._replica = (
            DistributedDataParallel(_Replica(parameters)) if distributed.get_world_size() > 1 else None
        )

    def compute_gradients(
        self, micro_batches: Sequence[MicroBatch], split_batch: Callable[[int], Sequence[MicroBatch]]
    ) -> Tensor:
        """Set each parameter's `grad` and return the loss, both over the rows of all processes.

        After an out-of-memory error, `split_batch(count)` supplies the same rows in more micro-batches.
        """
        while (loss := self._try_accumulate(micro_batches)) is None:
            if self._graphs:
                self._graphs = None  # This also frees their private memory pool.
                continue
            previous_count = len(micro_batches)
            micro_batches = split_batch(2 * previous_count)
            if len(micro_batches) == previous_count:
                raise translate_out_of_memory()
        if self._replica is None:
            return loss
        loss_probe = self._replica.module.loss_probe
        loss_probe.grad = None
        self._replica(loss).backward()
        return loss_probe.grad

    def _try_accumulate(self, micro_batches: Sequence[MicroBatch]) -> Tensor | None:
        """None if the GPU ran out of memory or a graph failed."""
        if self._graphs:  # Graphs accumulate into the tensors that `grad` held during their capture.
            if gradients := [parameter.grad for parameter in self._parameters if parameter.grad is not None]:
                torch._foreach_zero_(gradients)
        else:
            for parameter in self._parameters:
                parameter.grad = None
        loss = torch.zeros((), device=self._device)
        try:
            for inputs, fraction in micro_batches:
                # DistributedDataParallel divides by the world size.
                scale = fraction * distributed.get_world_size()
                if self._graphs:
                    loss += self._graphs((inputs, np.array(scale, np.float32)))
                else:
                    loss += self._backpropagate((inputs, scale))
        except torch.OutOfMemoryError:
            return None
        except RuntimeError as error:
            if not self._graphs:
                raise
            log.warning("Training continues without CUDA graphs, which is slower. (%s)", error)
            return None
        return loss


def _backpropagate_loss(
    compute_loss: Callable[[Any], Tensor], device: torch.device, scaled_inputs: tuple[Any, Tensor | float]
) -> Tensor:
    inputs, scale = scaled_inputs
    with autocast_training(device):
        loss = compute_loss(inputs) * scale
    loss.backward()
    return loss.detach()


class _Replica(nn.Module):
    """What DistributedDataParallel wraps: a last pass that adds 0 to each gradient and reduces it.

    Reducing during the model's own backward pass would deadlock when one process has no rows or retries after
    an out-of-memory error, and would rule out graph replay.
    """

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(parameters)
        self.loss_probe = nn.Parameter(parameters[0].new_zeros(()))  # Its gradient is the reduced loss.

    def forward(self, local_loss: Tensor) -> Tensor:
        return local_loss * self.loss_probe + 0 * torch.stack([weight.sum() for weight in self.weights]).sum()
