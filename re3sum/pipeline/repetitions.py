"""`run --seeds` and `run --folds`: further runs that share the cache and publish nothing."""

import json
from dataclasses import replace
from typing import Any

from re3sum.atomic_io import read_json_or_empty, replace_file
from re3sum.errors import InputError
from re3sum.pipeline.cache import Planner
from re3sum.pipeline.graph import make_graph
from re3sum.pipeline.runner import describe_run, run_step
from re3sum.progress import log
from re3sum.storage.paths import LAST_RUN_FILE
from re3sum.storage.project import Project

type Variants = dict[str, list[dict[str, Any]]]  # "seeds" or "folds" -> each run's changed settings.


def plan_variants(project: Project, seed_count: int | None, fold_count: int | None) -> Variants:
    if seed_count and fold_count:
        raise InputError("--seeds and --folds cannot be combined. Run with one, then with the other.")
    if fold_count and (splits := [split for split in ("dev", "test") if project.files.get(split)]):
        raise InputError(
            f"--folds splits the training files, but the project has a {splits[0]} file. "
            f"Omit --folds, or --{splits[0]} and its line in pipeline.toml."
        )
    if fold_count:
        return {"folds": [{"data.folds": fold_count, "data.fold": index + 1} for index in range(fold_count)]}
    first_seed = project.resolve_settings().train.seed
    return (
        {"seeds": [{"train.seed": first_seed + index} for index in range(seed_count)]} if seed_count else {}
    )


def run_variants(project: Project, variants: Variants, force: bool) -> None:
    """Call it after `run_project`, whose record it extends. `force` runs each step once."""
    record = read_json_or_empty(project.work / LAST_RUN_FILE)
    finished_keys = set(record["steps"].items())
    for name, changes in variants.items():
        runs = []
        for number, overrides in enumerate(changes, 1):
            log.info(f"--{name}: run {number} of {len(changes)}")
            variant, planner = (
                replace(project, overrides=project.overrides | overrides),
                Planner(project.work),
            )
            for step in make_graph(variant).select_steps(None):
                plan = planner.plan_step(step)
                is_forced = force and (step.name, plan.directory.name) not in finished_keys
                run_step(step, plan, planner, is_forced, variant)
                finished_keys.add((step.name, plan.directory.name))
            runs.append(describe_run(variant, planner))
        replace_file(project.work / LAST_RUN_FILE, json.dumps(record | {name: runs}, indent=1))
