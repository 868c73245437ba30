"""Cache lookup: each step's key, and the reason for a miss."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from re3sum.corpus.layout import parse_inputs
from re3sum.pipeline.steps import Output, Step
from re3sum.storage.digests import InputDigests, digest_code, digest_value
from re3sum.storage.manifest import PARTIAL_SUFFIX, Entry, list_finished_entries, read_entry
from re3sum.storage.migrations import CACHE_FORMAT
from re3sum.storage.paths import CACHE_DIRECTORY


@dataclass(frozen=True)
class Plan:
    key_inputs: dict[str, Any]  # Everything that the result depends on.
    directory: Path
    entry: Entry | None  # None if the step has to run.
    reason: str

    @property
    def is_from_older_code(self) -> bool:
        return self.entry is not None and self.entry.manifest["recipe"]["code"] != self.key_inputs["code"]


class Planner:
    """Plan steps in order, and put each one's entry in `entries` before planning those that depend on it."""

    def __init__(self, work: Path) -> None:
        self.cache = work / CACHE_DIRECTORY
        self.entries: dict[str, Entry] = {}
        self._lineages: dict[str, str] = {}
        self._digests = InputDigests(self.cache / "inputs.json")

    def plan_step(self, step: Step) -> Plan:
        modules = [step.action.split(".")[0], "tables", *["training_data"] * step.trained]
        code = digest_code(
            [*step.code, "storage/tables.py", *(f"pipeline/stages/{module}.py" for module in modules)]
        )
        step_inputs = {"format": CACHE_FORMAT, "settings": step.settings, "files": self.digest_files(step)}
        # A lineage digests the prepared rows and all settings up to this step, but no code.
        lineage = step_inputs | {
            "inputs": {name: self._get_lineage(output) for name, output in step.inputs.items()}
        }
        self._lineages[step.name] = digest_value(lineage)
        input_digests = {
            name: self.entries[output.step].compute_digest(output.path)
            for name, output in step.inputs.items()
        }
        key_inputs = (lineage if step.trained else step_inputs | {"inputs": input_digests}) | {"code": code}
        directory = self.cache / step.name / digest_value(lineage if step.trained else key_inputs)
        entry = read_entry(directory)
        if entry is not None and entry.is_intact():
            return Plan(key_inputs, directory, entry, "")
        return Plan(key_inputs, directory, None, _explain_cache_miss(key_inputs, directory))

    def digest_files(self, step: Step) -> dict[str, str]:
        digests = {
            name: digest_value(
                [[role, self._digests.digest_path(path)] for role, path in parse_inputs(inputs)]
            )
            for name, inputs in step.files.items()
        }
        if step.journal.added or step.journal.removed:  # By state, so that compaction keeps the key.
            state = [list(step.journal.added.values()), sorted(set(step.journal.removed))]
            digests["journal"] = digest_value([*state, sorted(step.journal.deleted)])
        return digests | step.components

    def _get_lineage(self, output: Output) -> str:
        return (
            self.entries["prepare"].compute_digest(output.path)
            if output.step == "prepare"
            else self._lineages[output.step]
        )


def _explain_cache_miss(key_inputs: dict[str, Any], directory: Path) -> str:
    if directory.exists():
        return "a cached file is missing or corrupt"
    if directory.with_suffix(PARTIAL_SUFFIX).exists():
        return "resuming an interrupted run"
    entries = list_finished_entries(directory.parent)
    if not entries:
        return "no earlier result"
    previous = max(entries, key=lambda entry: entry.manifest["finished"]).manifest["recipe"]

    def find_changed_keys(section: str) -> list[str]:
        return [
            name
            for name in previous[section] | key_inputs[section]
            if previous[section].get(name) != key_inputs[section].get(name)
        ]

    before, after, changed_keys = previous["settings"], key_inputs["settings"], find_changed_keys("settings")
    reasons = [
        f"{key} went from {before[key]!r} to {after[key]!r}"
        for key in changed_keys
        if key in before and key in after
    ]
    # A key is absent if the step does not read it, or if it has a default that keys omit.
    reasons = reasons or [f"{key} changed" for key in changed_keys]
    reasons += [f"the {name} file changed" for name in find_changed_keys("files") if name not in changed_keys]
    reasons += [f"its input changed: {', '.join(find_changed_keys('inputs'))}"] * bool(
        find_changed_keys("inputs")
    )
    return "; ".join(reasons) or "the code changed"
