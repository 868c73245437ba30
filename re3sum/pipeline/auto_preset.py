"""Replaces the preset `auto` before a run. Imports no torch, numba or Arrow, as a cached run must not."""

from dataclasses import replace

from re3sum.pipeline.model_steps import downloads_encoder
from re3sum.pipeline.runner import run_project
from re3sum.storage.paths import LAST_RUN_FILE
from re3sum.storage.project import Project

# Any other setting of these groups describes a particular rewriter.
_REWRITER_GROUPS = ("rewrite.", "train.", "prompt.")
_NEUTRAL_KEYS = ("rewrite.templates", "rewrite.base_model", "train.seed")


def run_resolving_preset(
    project: Project, stage: str | None, force: bool, added_pairs: str | None
) -> Project:
    """`run_project`, after replacing the preset `auto` if `stage` needs a rewriter. Returns what was run."""
    if project.preset == "auto" and not _is_choice_open(project):
        project = replace(project, preset="default")
    if project.preset == "auto" and stage in (None, "rewrite", "eval"):
        from re3sum.pipeline.rewriter_choice import choose_rewriter

        force = force and (project.work / LAST_RUN_FILE).exists()  # Otherwise nothing was cached.
        run_project(project, "prepare", added_pairs=added_pairs)
        chosen = choose_rewriter(project)
        project = replace(chosen, automatic_keys=tuple(sorted(chosen.overrides.keys() - project.overrides)))
    run_project(project, stage, force, added_pairs)
    return project


def _is_choice_open(project: Project) -> bool:
    settings = project.resolve_settings()
    has_rewriter_setting = any(
        key.startswith(_REWRITER_GROUPS) and key not in _NEUTRAL_KEYS for key in project.overrides
    )
    may_download = downloads_encoder(project.work, settings.retrieval)
    return not has_rewriter_setting and (may_download or "rewrite.base_model" in project.overrides)
