"""Runs the steps that are not cached, and publishes the model."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from re3sum.atomic_io import replace_file
from re3sum.errors import InputError
from re3sum.pipeline.cache import Plan, Planner
from re3sum.pipeline.dispatch import dispatch_step
from re3sum.pipeline.graph import make_graph
from re3sum.pipeline.steps import Step, StepContext
from re3sum.progress import log
from re3sum.settings.schema import Settings
from re3sum.storage import manifest
from re3sum.storage.archive_change import resolve_added_pairs
from re3sum.storage.bundle import publish_bundle, read_current_model
from re3sum.storage.data_files import purge_deleted_pairs
from re3sum.storage.paths import LAST_RUN_FILE
from re3sum.storage.project import Project


@contextmanager
def lock_work_directory(work: Path) -> Iterator[None]:
    """Serialise the runs in a work directory. The OS releases the lock of a killed run."""
    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / ".run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning(f"Waiting for another run in {work} to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def run_project(
    project: Project, stage: str | None = None, force: bool = False, added_pairs: str | None = None
) -> None:
    """Run `stage` and what it needs, or all. `force` reruns that stage.

    `added_pairs`, "keep" or "discard", applies if the training data is a different archive.
    """
    read_current_model(project.work)  # A model of a newer format must not be replaced.
    purge_deleted_pairs(project)
    graph, planner = make_graph(project), Planner(project.work)
    outdated_steps = []
    for step in graph.select_steps(stage):
        plan = planner.plan_step(step)
        is_forced = force and stage in (None, step.stage)
        run_step(step, plan, planner, is_forced, project)
        outdated_steps += [step.name] * (not is_forced and plan.is_from_older_code and step.name != "encoder")
        is_publishing = step.stage == "rewrite" and not step.trained
        # Checked again before publishing, as pairs can be added during training.
        if (step.name == "prepare" or is_publishing) and resolve_added_pairs(
            project.work, planner.entries["prepare"], added_pairs
        ):
            run_project(project, stage, force)  # The journal changed, and so may the cache keys.
            return
        if step.name == "prepare":
            project.save()  # Only now, so that a mistyped file or column does not replace a valid one.
        if is_publishing:
            parts = {name: (planner.entries[step], path) for name, (step, path) in graph.bundle.items()}
            publish_bundle(project.work, parts, project.resolve_settings())
    _write_last_run(project, planner)
    if outdated_steps:
        log.warning(
            f"Kept {' and '.join(outdated_steps)}, trained by earlier code. `pipeline run --force` retrains."
        )


def run_step(step: Step, plan: Plan, planner: Planner, is_forced: bool, project: Project) -> None:
    """Put the step's result, cached or new, in `planner.entries`."""
    if plan.entry is None or is_forced:
        log.info(f"{step.name}: running ({'--force' if is_forced else plan.reason})")
        planner.entries[step.name] = _execute_step(step, plan, planner, is_forced, project)
    else:
        log.info(f"{step.name}: cached")
        planner.entries[step.name] = plan.entry


def describe_steps(project: Project) -> list[dict[str, Any]]:
    """Each step's state: `cached`, `to run`, or `waiting` until it is known whether its inputs change."""
    return [
        {"step": step.name, "stage": step.stage} | _describe_state(step, plan, pending_inputs)
        for step, plan, pending_inputs in plan_steps(project, Planner(project.work))
    ]


def plan_steps(project: Project, planner: Planner) -> Iterator[tuple[Step, Plan | None, list[str]]]:
    """Each step with its plan, or else with the steps that have to run before it can be planned."""
    for step in make_graph(project).steps.values():
        pending_inputs = sorted({output.step for output in step.inputs.values()} - planner.entries.keys())
        plan = None if pending_inputs else planner.plan_step(step)
        if plan and plan.entry:
            planner.entries[step.name] = plan.entry
        yield step, plan, pending_inputs


def _describe_state(step: Step, plan: Plan | None, pending_inputs: list[str]) -> dict[str, Any]:
    if plan is None:
        return {"state": "waiting", "cached": False, "reason": f"depends on {', '.join(pending_inputs)}"}
    if plan.entry is None:
        return {"state": "to run", "cached": False, "reason": plan.reason}
    reason = "built by earlier code; --force reruns it" * plan.is_from_older_code
    return {
        "state": "cached",
        "cached": True,
        "reason": reason,
        "folder": str(plan.directory),
        "seconds": plan.entry.manifest["seconds"],
    }


def _execute_step(
    step: Step, plan: Plan, planner: Planner, is_forced: bool, project: Project
) -> manifest.Entry:
    start_time = time.monotonic()
    partial_directory = manifest.begin_entry(plan.directory, plan.key_inputs, restart=is_forced)
    inputs = {
        name: planner.entries[output.step].directory / output.path for name, output in step.inputs.items()
    }
    siblings = (
        [] if is_forced or step.action != "vectors.encode_split" else _find_sibling_entries(plan, planner)
    )
    settings = Settings.from_flat(step.settings)
    dispatch_step(
        step,
        StepContext(
            partial_directory,
            settings,
            inputs,
            step.files,
            step.split,
            siblings,
            step.journal,
            project.loader,
        ),
    )
    if step.name == "prepare":
        from re3sum.storage.tables import reuse_equal_tables

        reuse_equal_tables(partial_directory, manifest.list_finished_entries(plan.directory.parent))
    if planner.digest_files(step) != plan.key_inputs["files"]:
        manifest.delete_entry(partial_directory)
        raise InputError(f"An input of {step.name} changed while it was being read. Run the command again.")
    return manifest.commit_entry(partial_directory, plan.key_inputs, time.monotonic() - start_time)


def _find_sibling_entries(plan: Plan, planner: Planner) -> list[Path]:
    def omit_texts(key_inputs: dict[str, Any]) -> dict[str, Any]:
        return key_inputs | {"inputs": key_inputs["inputs"] | {"texts": ""}}

    entries = [
        entry
        for parent in planner.cache.glob("vectors-*")
        for entry in manifest.list_finished_entries(parent)
    ]
    expected = omit_texts(plan.key_inputs)
    return [
        entry.directory
        for entry in entries
        if omit_texts(entry.manifest["recipe"]) == expected and entry.is_intact()
    ]


def _write_last_run(project: Project, planner: Planner) -> None:
    """Record every current result, also of later stages, for the commands that display them."""
    for _ in plan_steps(project, planner):
        pass
    replace_file(project.work / LAST_RUN_FILE, json.dumps(describe_run(project, planner), indent=1))


def describe_run(project: Project, planner: Planner) -> dict[str, Any]:
    """Return the record that `Results` reads."""
    return {
        "steps": {name: entry.directory.name for name, entry in planner.entries.items()},
        "preset": project.preset,
        "example": project.is_example,
        "settings": project.resolve_settings().to_flat(),
    }
