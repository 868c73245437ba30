"""The results of the last finished run, for the commands that display them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from re3sum.atomic_io import read_json_or_empty
from re3sum.errors import InputError
from re3sum.settings.schema import Settings
from re3sum.storage.manifest import read_entry
from re3sum.storage.paths import CACHE_DIRECTORY, LAST_RUN_FILE

REPETITION_KEYS = ("seeds", "folds")  # In LAST_RUN_FILE, each with a list of further records.


@dataclass(frozen=True)
class Results:
    work: Path
    steps: dict[str, str]  # Each step's key.
    preset: str
    example: bool
    settings: Settings
    seeds: list["Results"]  # The runs of `run --seeds`.
    folds: list["Results"]  # The runs of `run --folds`.

    @classmethod
    def open(cls, work: Path) -> Self:
        record = read_json_or_empty(work / LAST_RUN_FILE)
        if "steps" not in record:
            raise InputError(
                f"{work} holds no results. Run `pipeline run` there, or name another directory with --work."
            )
        return cls._from_record(work, record)

    @classmethod
    def _from_record(cls, work: Path, record: dict[str, Any]) -> Self:
        seeds: list[Results] = [cls._from_record(work, run) for run in record.get("seeds", [])]
        folds: list[Results] = [cls._from_record(work, run) for run in record.get("folds", [])]
        settings = Settings.from_flat(record["settings"])
        return cls(work, record["steps"], record["preset"], record["example"], settings, seeds, folds)

    def get_directory(self, step: str) -> Path:
        entry = read_entry(self.work / CACHE_DIRECTORY / step / self.steps.get(step, "none"))
        if entry is None or not entry.is_intact():
            raise InputError(f"{self.work} has no intact, current result of {step}. `pipeline run` makes it.")
        return entry.directory

    @property
    def evaluation(self) -> Path:
        return self.get_directory(f"eval-{self.settings.eval.split}")

    def read_comparison(self) -> dict[str, Any]:
        comparison = json.loads((self.evaluation / "comparison.json").read_text())
        if not comparison["rows"]:
            split = self.settings.eval.split
            raise InputError(
                f"No {split} row has a summary to compare with. Run `pipeline run --{split} FILE`."
            )
        return comparison
