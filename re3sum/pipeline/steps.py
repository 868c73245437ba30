"""A step of the pipeline, and the context that its action receives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from re3sum import distributed
from re3sum.components import ComponentLoader
from re3sum.progress import track_progress
from re3sum.settings.schema import Settings
from re3sum.storage.digests import digest_file
from re3sum.storage.journal import Journal
from re3sum.storage.paths import SCRATCH_DIRECTORY


class Output(NamedTuple):
    step: str
    path: str  # A file or directory that the step writes.


@dataclass(frozen=True)
class Step:
    name: str
    stage: str
    action: str  # "module.function" in `stages`, imported only if the step has to run.
    code: tuple[str, ...]  # The other package paths that its result depends on.
    settings: dict[str, Any] = field(default_factory=dict)  # The action sees no other settings.
    inputs: dict[str, Output] = field(default_factory=dict)
    # Users' files, in the form that `read_pairs` takes.
    files: dict[str, list[str]] = field(default_factory=dict)
    split: str = ""
    trained: bool = False  # Too costly to rerun just because the code has changed.
    is_distributed: bool = False  # Runs on every rank.
    journal: Journal = field(default_factory=Journal)  # The changes that apply to its rows.
    components: dict[str, str] = field(default_factory=dict)  # Digests of users' components, by setting.


@dataclass(frozen=True)
class StepContext:
    directory: Path
    settings: Settings
    inputs: dict[str, Path]
    files: dict[str, list[str]]
    split: str
    siblings: list[Path]  # Finished results of the same code and settings on other rows.
    journal: Journal = field(default_factory=Journal)
    loader: ComponentLoader = field(default_factory=ComponentLoader)

    @property
    def scratch(self) -> Path:
        """Survives a kill, and is deleted when the step ends."""
        return self.directory / SCRATCH_DIRECTORY

    def get_model_name(self, key: str) -> str:
        """Return the directory that the setting `key` names, or else its value, a Hub name."""
        return self.files[key][0] if key in self.files else self.settings.to_flat(key)[key]

    def iterate_shards(
        self, directory: Path, row_count: int, shard_size: int, suffix: str
    ) -> Iterator[tuple[slice, Path]]:
        """Yield each pending shard's rows and output path. A shard is committed when the loop advances."""
        directory.mkdir(exist_ok=True)
        for start in track_progress(
            distributed.get_local_shard(range(0, max(row_count, 1), shard_size)),
            f"{directory.name} of {self.split}",
        ):
            path = directory / f"{start // shard_size:05}{suffix}"
            partial_path = self.scratch / f"shard-{distributed.get_rank()}{suffix}"
            marker_path = self.scratch / f"{directory.name}-{path.stem}.done"
            if not (path.exists() and marker_path.exists() and marker_path.read_text() == digest_file(path)):
                yield slice(start, min(start + shard_size, row_count)), partial_path
                partial_path.replace(path)
                marker_path.write_text(digest_file(path))
        distributed.gather_objects(None)  # A barrier: every shard now exists.
