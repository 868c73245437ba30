"""`pipeline.toml`: a work directory's input files, preset and settings. Users may edit it."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from re3sum.atomic_io import replace_file
from re3sum.components import ComponentLoader
from re3sum.corpus.layout import STANDARD_INPUT, parse_inputs
from re3sum.errors import InputError
from re3sum.settings.presets import EXAMPLE, PRESETS, resolve_preset
from re3sum.settings.schema import Settings, flatten_groups, validate_keys
from re3sum.storage.migrations import PROJECT_FORMAT, migrate_overrides, validate_format
from re3sum.storage.paths import PROJECT_FILE

SPLITS = ("train", "dev", "test")
EXAMPLE_FILES = {split: [f"example/{split}.jsonl"] for split in SPLITS}
# These may be paths, which are resolved from the work directory like the input files.
PATH_SETTINGS = (
    "retrieval.model",
    "retrieval.run_file",
    "retrieval.vectors",
    "rerank.run_file",
    "rewrite.word_vectors",
    "rewrite.base_model",
    "prompt.model",
    "entailment.model",
    "entailment.judge_model",
)


@dataclass(frozen=True)
class Project:
    work: Path
    preset: str = "default"
    files: dict[str, list[str]] = field(default_factory=dict)  # Relative paths start from `work`.
    overrides: dict[str, Any] = field(default_factory=dict)
    loader: ComponentLoader = field(default_factory=ComponentLoader, compare=False)  # Never saved.
    automatic_keys: tuple[str, ...] = ()  # The overrides that `auto` set. They go with their preset.

    @classmethod
    def open(cls, work: Path, trusted_components: Iterable[str] = ()) -> Self:
        path, loader = work / PROJECT_FILE, ComponentLoader.from_names(trusted_components)
        if not path.exists():
            return cls(work, "auto", loader=loader)
        try:
            saved = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(
                f"{path} is not valid TOML in UTF-8: {error}. Correct it, or delete it."
            ) from None
        project_format = saved.pop("format", PROJECT_FORMAT)
        validate_format(project_format, path, PROJECT_FORMAT)
        preset, files = saved.pop("preset", "default"), saved.pop("files", {})
        if not isinstance(automatic_keys := saved.pop("automatic", []), list):
            raise InputError(f"{path}: `automatic` takes a list of settings. Correct it, or delete it.")
        if not isinstance(files, dict) or not files.keys() <= set(SPLITS):
            raise InputError(
                f"{path}: [files] takes only train, dev and test, each a path or a list of paths."
            )
        files_by_split = {
            split: list(map(str, names if isinstance(names, list) else [names]))
            for split, names in files.items()
        }
        overrides = migrate_overrides(flatten_groups(saved), str(preset), project_format)
        return cls(work, str(preset), files_by_split, overrides, loader, tuple(map(str, automatic_keys)))

    @property
    def is_example(self) -> bool:
        return self.files.get("train") == EXAMPLE_FILES["train"]

    def resolve_settings(self, location: str = "") -> Settings:
        if self.preset not in PRESETS:
            suggestions = get_close_matches(self.preset, PRESETS, 1)
            hint = f"Did you mean {suggestions[0]}? " if suggestions else ""
            raise InputError(
                f"There is no preset {self.preset!r}. {hint}The presets are {', '.join(PRESETS)}."
            )
        values = resolve_preset(self.preset, (EXAMPLE if self.is_example else {}) | self.overrides)
        return Settings.from_flat(values, location or str(self.work / PROJECT_FILE))

    def get_inputs(self, split: str) -> list[str]:
        """Return the split's files in the form that `read_pairs` takes."""
        return [
            _format_input(role, self.work / path) for role, path in parse_inputs(self.files.get(split, []))
        ]

    def apply_changes(
        self, files: Mapping[str, Sequence[str]], preset: str | None, values: Mapping[str, Any]
    ) -> "Project":
        """Relative paths start from the current directory. The value "" resets a setting to the preset's."""
        new_files = {split: self._to_stored_inputs(names) for split, names in files.items() if names}
        # A different archive invalidates the stored dev and test files.
        is_same_archive = new_files.get("train", self.files.get("train")) == self.files.get("train")
        validate_keys(values, "--set")
        dropped_keys = self.automatic_keys if preset not in (None, self.preset) else ()
        automatic_keys = tuple(key for key in self.automatic_keys if key not in (*dropped_keys, *values))
        kept = {key: value for key, value in self.overrides.items() if key not in dropped_keys}
        overrides = {key: value for key, value in (kept | dict(values)).items() if value != ""}
        for key in overrides.keys() & values.keys() & set(PATH_SETTINGS):
            path = Path(str(overrides[key])).expanduser()
            # A model may be a Hub name. Any other value is a path, even if it does not exist.
            if str(overrides[key]) not in ("auto", "dense", "none") and (
                path.exists() or not key.endswith("model")
            ):
                overrides[key] = str(self._to_stored_path(path))
        project = Project(
            self.work, preset or self.preset, (self.files if is_same_archive else {}) | new_files, overrides
        )
        try:
            validated = project.resolve_settings("--set").to_flat()
        except InputError:  # If pipeline.toml itself is invalid, report that instead.
            replace(
                project, overrides={key: overrides[key] for key in overrides.keys() - values}
            ).resolve_settings()
            raise
        loader = self.loader.extend_trust(values)
        overrides = {key: validated[key] for key in overrides}
        return replace(project, overrides=overrides, loader=loader, automatic_keys=automatic_keys)

    def save(self) -> None:
        """Write the file, preserving the user's comments and key order."""
        path = self.work / PROJECT_FILE
        if path.exists() and Project.open(self.work) == self:
            return
        import tomlkit

        document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
        new_values = (
            {"format": PROJECT_FORMAT, "preset": self.preset}
            | ({"automatic": list(self.automatic_keys)} if self.automatic_keys else {})
            | flatten_groups({"files": self.files})
            | self.overrides
        )
        old_values = flatten_groups(document.unwrap())
        for key in old_values | new_values:
            if old_values.get(key) != new_values.get(key):
                group, _, name = (key, "", key) if key in document else key.rpartition(".")
                table = document.setdefault(group, tomlkit.table()) if group and group != name else document
                if key in new_values:
                    table[name] = new_values[key]
                else:
                    del table[name]
        replace_file(path.resolve(), tomlkit.dumps(document))

    def _to_stored_inputs(self, names: Sequence[str]) -> list[str]:
        inputs = parse_inputs(names)
        for _, path in inputs:
            if path == STANDARD_INPUT or (path.exists() and not (path.is_file() or path.is_dir())):
                raise InputError(
                    f"A run reads its files again later, so it cannot take {path}. Save it as a file."
                )
        return [_format_input(role, self._to_stored_path(path)) for role, path in inputs]

    def _to_stored_path(self, path: Path) -> Path:
        """Make a path inside the work directory relative, so that the directory can be moved."""
        path, work = path.parent.resolve() / path.name, self.work.resolve()
        return path.relative_to(work) if path.is_relative_to(work) else path


def _format_input(role: str, path: Path) -> str:
    return f"{role}={path}" if role else str(path)
