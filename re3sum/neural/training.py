"""The training loop of every model. A run resumed from its checkpoint equals an uninterrupted one."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from re3sum import distributed
from re3sum.errors import InputError
from re3sum.neural.batches import make_sorted_batches, make_training_batches
from re3sum.neural.cuda_graphs import use_capture_stream
from re3sum.neural.devices import select_device
from re3sum.neural.gradients import GradientAccumulator, MicroBatch
from re3sum.neural.options import TrainOptions
from re3sum.neural.prefetching import prefetch_batches
from re3sum.neural.weights import save_tensors
from re3sum.progress import log, track_progress

_CHECKPOINT_INTERVAL_SECONDS = 20.0
_LOSS_CHECK_INTERVAL = 50  # In steps. Reading the loss synchronises the host with a GPU.
_WARMUP_FRACTION = 0.1
_TOKENS_PER_ROW = 150  # The token budget of a batch, per row of `TrainOptions.batch`.
_AVERAGING_FRACTION = 0.15  # The window of the weights' moving average, as a fraction of the steps so far.


@dataclass(frozen=True)
class TrainingTask:
    lengths: np.ndarray  # (rows,) in tokens
    # The output of `prepare` -> its mean loss. Uses only torch's generators.
    compute_loss: Callable[[Any], Tensor]
    # Runs under `feed`, so it must not touch the model. The generator is None in evaluation.
    prepare: Callable[[np.ndarray, np.random.Generator | None], Any] = lambda rows, _: rows
    # Allows CUDA graphs: `prepare` returns tuples of arrays in few distinct shapes, and `compute_loss`
    # also accepts them as device tensors and never synchronises with the host.
    has_static_shapes: bool = False


@dataclass
class _Progress:
    """Stored in the checkpoint under these field names."""

    epoch: int = 0
    step: int = 0  # Within the epoch.
    total: float = 0.0  # The sum of the epoch's losses so far.
    halvings: int = 0  # Epochs that did not lower the dev loss.
    history: list[dict[str, float | None]] = field(default_factory=list)


class _Step(NamedTuple):
    epoch: int
    position: int  # Within the epoch.
    rows: np.ndarray


def choose_epoch_count(lengths: np.ndarray) -> int:
    """A small archive needs more epochs for enough steps. A row over _TOKENS_PER_ROW counts as several."""
    row_count = np.maximum(lengths / _TOKENS_PER_ROW, 1).sum()
    return min(max(round(7 * (15_000 / row_count) ** 0.3), 3), 40)


def choose_batch_size(row_count: int) -> int:
    return min(max(row_count // 24, 2), 32) if row_count < 100_000 else 128 if row_count < 1_000_000 else 512


def train_model(
    model: nn.Module,
    task: TrainingTask,
    dev_task: TrainingTask | None,
    options: TrainOptions,
    checkpoint_path: Path,
    name: str,
) -> list[dict[str, float | None]]:
    """Leave `model` with the weights that had the lowest dev loss, and return each epoch's losses."""
    device = select_device()
    with use_capture_stream(device):
        trainer = _Trainer(model.to(device), task, options, checkpoint_path, name)
        trainer.load_checkpoint()
        # A barrier: rank 0 must not replace a checkpoint that another rank is reading.
        distributed.gather_objects(None)
        # One prefetcher spans all epochs, so that its workers are forked once.
        with closing(prefetch_batches(trainer.prepare_step, trainer.plan_steps(), device)) as prepared_steps:
            while trainer.progress.epoch < trainer.epoch_count:
                trainer.run_epoch(prepared_steps)
                trainer.finish_epoch(dev_task)
        torch._foreach_copy_([weight.data for weight in trainer.weights], trainer.best_weights)
    model.eval().zero_grad()
    return trainer.progress.history


def compute_mean_loss(model: nn.Module, task: TrainingTask) -> float:
    model.eval()
    with torch.no_grad():
        batches = distributed.get_local_shard(make_sorted_batches(task.lengths, 128, 64 * _TOKENS_PER_ROW))
        loss_sum = float(sum(task.compute_loss(task.prepare(rows, None)) * len(rows) for rows in batches))
    return sum(distributed.gather_objects(loss_sum)) / len(task.lengths)


class _Trainer:
    def __init__(
        self, model: nn.Module, task: TrainingTask, options: TrainOptions, path: Path, name: str
    ) -> None:
        self.model, self.task, self.options, self.path, self.name = model, task, options, path, name
        self.epoch_count = options.epochs or choose_epoch_count(task.lengths)
        self.batch_size = options.batch or choose_batch_size(len(task.lengths))
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.device = self.weights[0].device
        self.accumulator = GradientAccumulator(self.weights, task.compute_loss, task.has_static_shapes)
        self.best_weights = [weight.detach().clone() for weight in self.weights]
        self.averaged_weights = [weight.clone() for weight in self.best_weights] if options.average else []
        self.progress, self.checkpoint_deadline = _Progress(), time.monotonic() + _CHECKPOINT_INTERVAL_SECONDS
        self.optimizer: torch.optim.Optimizer
        if options.optimiser == "sgd":
            self.optimizer = torch.optim.SGD(self.weights, options.rate)
        else:
            decay = 0.05 if options.optimiser == "adamw" else 0
            self.optimizer = torch.optim.AdamW(self.weights, options.rate, weight_decay=decay, fused=True)

    @property
    def _epoch_label(self) -> str:
        return f"{self.name}, epoch {self.progress.epoch + 1} of {self.epoch_count}"

    def plan_steps(self) -> Iterator[_Step]:
        """The remaining steps of all epochs."""
        first_position = self.progress.step
        for epoch in range(self.progress.epoch, self.epoch_count):
            batches = self._shuffle_batches(epoch)
            for position in range(first_position, len(batches)):
                yield _Step(epoch, position, batches[position])
            first_position = 0

    def prepare_step(self, step: _Step, split_count: int = 1) -> list[MicroBatch]:
        """This process's shard of the step's rows, in up to `split_count` micro-batches."""
        rng = np.random.default_rng([self.options.seed, step.epoch, step.position, distributed.get_rank()])
        splits = filter(
            len,
            np.array_split(step.rows[distributed.get_rank() :: distributed.get_world_size()], split_count),
        )
        return [(self.task.prepare(rows, rng), len(rows) / len(step.rows)) for rows in splits]

    def run_epoch(self, prepared_steps: Iterator[list[MicroBatch]]) -> None:
        progress, batches = self.progress, self._shuffle_batches(self.progress.epoch)
        loss_sum = torch.tensor(progress.total, device=self.device)
        self.model.train()
        for position in track_progress(range(progress.step, len(batches)), self._epoch_label):
            # With a seed per step, the checkpoint needs no generator state.
            self._seed_generators(
                hash((self.options.seed, progress.epoch, position)) + distributed.get_rank()
            )
            split_batch = partial(self.prepare_step, _Step(progress.epoch, position, batches[position]))
            loss_sum += self.accumulator.compute_gradients(next(prepared_steps), split_batch)
            self._update_weights(progress.epoch * len(batches) + position, self.epoch_count * len(batches))
            progress.step += 1
            is_checkpoint_due = time.monotonic() >= self.checkpoint_deadline
            if (
                is_checkpoint_due
                or progress.step % _LOSS_CHECK_INTERVAL == 0
                or progress.step == len(batches)
            ):
                progress.total = self._validate_loss(float(loss_sum))
            if is_checkpoint_due:
                self._save_checkpoint()

    def finish_epoch(self, dev_task: TrainingTask | None) -> None:
        """Evaluate the averaged weights on `dev_task`, keep them if they are the best, and checkpoint."""
        progress = self.progress
        dev_losses = [epoch["dev"] for epoch in progress.history if epoch["dev"] is not None]
        with self._use_averaged_weights():
            dev_loss = (
                None if dev_task is None else self._validate_loss(compute_mean_loss(self.model, dev_task))
            )
            if dev_loss is None or dev_loss < min(dev_losses, default=math.inf):
                torch._foreach_copy_(self.best_weights, [weight.data for weight in self.weights])
            else:
                progress.halvings += 1
        train_loss = progress.total / progress.step
        progress.history.append({"epoch": progress.epoch + 1, "train": train_loss, "dev": dev_loss})
        dev_suffix = "" if dev_loss is None else f", on dev {dev_loss:.3f}"
        log.info(f"  {self._epoch_label}: loss {train_loss:.3f}{dev_suffix}")
        progress.epoch, progress.step, progress.total = progress.epoch + 1, 0, 0.0
        self._save_checkpoint()

    def load_checkpoint(self) -> None:
        try:
            # The optimizer keeps these tensors, and Windows cannot replace a file that is memory-mapped.
            with safe_open(self.path, "pt", backend="pread") as file:
                saved_tensors = file.get_tensors()
                self.progress = _Progress(**json.loads(file.metadata()["progress"]))
        except (FileNotFoundError, SafetensorError):
            return
        for name, tensor in self._get_named_weights().items():
            tensor.copy_(saved_tensors.pop(name))
        optimizer_state: dict[int, dict[str, Tensor]] = {}
        for name, tensor in saved_tensors.items():
            weight_index, key = name.split(".")
            optimizer_state.setdefault(int(weight_index), {})[key] = tensor
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": optimizer_state})
        log.info(f"  {self.name}: resuming after {self.progress.epoch} epochs and {self.progress.step} steps")

    def _shuffle_batches(self, epoch: int) -> list[np.ndarray]:
        token_budget = self.batch_size * _TOKENS_PER_ROW
        return make_training_batches(
            self.task.lengths, self.batch_size, token_budget, [self.options.seed, epoch]
        )

    def _update_weights(self, global_step: int, step_count: int) -> None:
        completed = (global_step + 1) / (step_count + 1)
        rate_factors = {
            "cycle": min(completed / _WARMUP_FRACTION, (1 - completed) / (1 - _WARMUP_FRACTION)),
            "halve": 0.5**self.progress.halvings,
        }
        self.optimizer.param_groups[0]["lr"] = self.options.rate * rate_factors.get(self.options.schedule, 1)
        nn.utils.clip_grad_norm_(self.weights, self.options.clip, foreach=True)
        self.optimizer.step()
        if self.averaged_weights:
            blend = min(1 / (_AVERAGING_FRACTION * (global_step + 1)), 1)
            torch._foreach_lerp_(self.averaged_weights, [weight.data for weight in self.weights], blend)

    def _seed_generators(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _validate_loss(self, loss: float) -> float:
        if not math.isfinite(loss):
            self.path.unlink(missing_ok=True)
            raise InputError(
                f"Training the {self.name} stopped in epoch {self.progress.epoch + 1}: the loss is {loss}. "
                f"Lower train.rate, which is {self.options.rate}."
            )
        return loss

    @contextmanager
    def _use_averaged_weights(self) -> Iterator[None]:
        def swap_weights() -> None:
            for weight, averaged_weight in zip(self.weights, self.averaged_weights, strict=False):
                current_weight = weight.detach().clone()
                weight.data.copy_(averaged_weight)
                averaged_weight.copy_(current_weight)

        swap_weights()
        yield
        swap_weights()

    def _get_named_weights(self) -> dict[str, Tensor]:
        """By their keys in the checkpoint."""
        groups = {
            "weight": [weight.data for weight in self.weights],
            "best": self.best_weights,
            "average": self.averaged_weights,
        }
        return {
            f"{name}-{index}": tensor for name, group in groups.items() for index, tensor in enumerate(group)
        }

    def _save_checkpoint(self) -> None:
        if not distributed.is_main_process():
            return
        start_time, states = time.monotonic(), self.optimizer.state_dict()["state"]
        moments = {
            f"{index}.{key}": tensor for index, state in states.items() for key, tensor in state.items()
        }
        metadata = {"progress": json.dumps(asdict(self.progress))}
        save_tensors(self.path, self._get_named_weights() | moments, metadata)
        elapsed_seconds = time.monotonic() - start_time  # A large model is saved less often.
        self.checkpoint_deadline = time.monotonic() + _CHECKPOINT_INTERVAL_SECONDS * max(elapsed_seconds, 1)
