"""Runs a step's action, on all ranks if torchrun started several.

Rank 0 runs the pipeline. The other ranks only run the actions that it broadcasts.
"""

from importlib import import_module

from re3sum import distributed
from re3sum.pipeline.steps import Step, StepContext


def dispatch_step(step: Step, context: StepContext) -> None:
    if step.is_distributed:
        distributed.gather_objects((step.action, context))
        _run_action(step.action, context)
    else:
        with distributed.run_locally():
            _run_action(step.action, context)


def run_worker_loop() -> None:
    """Run the broadcast actions until rank 0 calls `stop_workers`."""
    while (task := distributed.gather_objects(None)[0]) is not None:
        _run_action(*task)


def stop_workers() -> None:
    distributed.gather_objects(None)


def _run_action(action: str, context: StepContext) -> None:
    module, function = action.split(".")
    getattr(import_module(f"re3sum.pipeline.stages.{module}"), function)(context)
    distributed.gather_objects(None)  # A barrier: the directory is renamed only after all ranks finish.
