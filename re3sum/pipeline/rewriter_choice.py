"""Trains the most promising rewriter for an archive, and checks it on dev."""

import json
from dataclasses import replace
from typing import NamedTuple

from re3sum.pipeline.archive_profile import ArchiveProfile
from re3sum.pipeline.cache import Planner
from re3sum.pipeline.graph import make_graph
from re3sum.pipeline.model_steps import DEV_CHECK_FILE
from re3sum.pipeline.proposals import Hardware, rank_proposals
from re3sum.pipeline.runner import run_step
from re3sum.progress import log
from re3sum.rewrite.selection.calibration import MIN_DEV_ROWS
from re3sum.storage.project import Project
from re3sum.storage.tables import read_table
from re3sum.threads import get_thread_count

_MIN_SOUND_FRACTION = 0.6
_MAX_TEMPLATE_P_VALUE = 0.2  # Two-sided. Dev is small, and a wrong decision costs little.


class DevCheck(NamedTuple):
    """The content of DEV_CHECK_FILE. ROUGE is mean ROUGE-1 F1 times 100."""

    row_count: int
    rouge: float = 0.0
    baseline_rouge: float = 0.0  # The better of the text's opening and the top template.
    sound_fraction: float = 0.0  # Well-formed, within the constraints, and not contradicted.
    template_gain: float = 0.0
    template_p_value: float = 1.0

    @property
    def merit(self) -> float:
        return self.rouge * self.sound_fraction

    @property
    def is_passed(self) -> bool:
        is_good = self.rouge > self.baseline_rouge and self.sound_fraction >= _MIN_SOUND_FRACTION
        return is_good or self.row_count < MIN_DEV_ROWS

    def format_message(self) -> str:
        if self.row_count < MIN_DEV_ROWS:
            return f"The choice is not checked: dev has {self.row_count} rows, and that needs {MIN_DEV_ROWS}."
        return (
            f"The check on {self.row_count:,} dev rows {'passed' if self.is_passed else 'failed'}: "
            f"{self.sound_fraction:.0%} of the summaries are well-formed and not contradicted, and "
            f"ROUGE-1 is {self.rouge - self.baseline_rouge:+.1f} against the best baseline."
        )


def detect_hardware() -> Hardware:
    from re3sum.neural.devices import select_device, supports_bfloat16

    device = select_device()
    return Hardware(get_thread_count(), supports_bfloat16(device), device.type == "cuda")


def choose_rewriter(project: Project) -> Project:
    prepared = Planner(project.work).plan_step(make_graph(project).steps["prepare"]).directory
    profile = ArchiveProfile.from_archive(read_table(prepared / "train.parquet"))
    trials: list[tuple[Project, DevCheck]] = []
    for proposal in rank_proposals(profile, detect_hardware()):
        log.info(proposal.format_message())
        trial = replace(project, preset=proposal.preset, overrides=proposal.overrides | project.overrides)
        check = _run_dev_check(trial)
        log.info(check.format_message())
        trials.append((trial, check))
        if check.is_passed:
            break
    chosen, check = max(trials, key=lambda pair: pair[1].merit)
    if len(trials) > 1:
        log.info(f"Keeping `{chosen.preset}`, which did better on dev.")
    if not check.is_passed:
        log.warning(
            "No rewriter passed the check on dev. Read every summary, or try `--preset prompted` with a "
            "large model."
        )
    if chosen.resolve_settings().data.date and "data.recency" not in chosen.overrides:
        chosen, check = _choose_recency(chosen, check)
    is_harmed = check.template_gain < 0 and check.template_p_value < _MAX_TEMPLATE_P_VALUE
    if is_harmed and "decode.templates" not in chosen.overrides:
        log.info(
            f"Templates cost {-check.template_gain:.1f} ROUGE-1 on {check.row_count:,} dev rows, so "
            "the rewriter does without them. --set decode.templates=true restores them."
        )
        return replace(chosen, overrides=chosen.overrides | {"decode.templates": False})
    return chosen


def _choose_recency(project: Project, check: DevCheck) -> tuple[Project, DevCheck]:
    if check.row_count < MIN_DEV_ROWS:
        return project, check
    trial = replace(project, overrides=project.overrides | {"data.recency": True})
    trial_check = _run_dev_check(trial)
    is_better = trial_check.merit > check.merit
    log.info(
        f"Ending the training on the newest pairs changes ROUGE-1 on dev by "
        f"{trial_check.rouge - check.rouge:+.1f}, and is {'kept' if is_better else 'not used'}."
    )
    return (trial, trial_check) if is_better else (project, check)


def _run_dev_check(project: Project) -> DevCheck:
    """Publishes nothing, and leaves `pipeline.toml` unchanged, so an interrupted run chooses again."""
    planner = Planner(project.work)
    for step in make_graph(project, has_dev_check=True).select_steps("check"):
        run_step(step, planner.plan_step(step), planner, False, project)
    return DevCheck(**json.loads((planner.entries["check-dev"].directory / DEV_CHECK_FILE).read_bytes()))
