"""Versions of the stored formats."""

from pathlib import Path
from typing import Any

from re3sum.errors import InputError
from re3sum.settings.presets import uses_paper_model

FORMAT = 1  # Of the model bundle and the journal. It is in no cache key.
PROJECT_FORMAT = 2  # Of pipeline.toml.
REVIEW_FORMAT = 1  # Of review.sqlite3, as its `user_version`.
CACHE_FORMAT = 1  # In every cache key: raising it retrains every work directory.


def validate_format(version: object, location: Path | str, max_version: int = FORMAT) -> None:
    if not isinstance(version, int):
        raise InputError(f"{location}: the format is {version!r}. Make it an integer, such as {max_version}.")
    if version > max_version:
        raise InputError(
            f"{location} has format {version}, and this version of re3sum reads formats up to {max_version}. "
            "Upgrade re3sum to open it."
        )


def migrate_overrides(overrides: dict[str, Any], preset: str, project_format: int) -> dict[str, Any]:
    """The settings of a pipeline.toml as of PROJECT_FORMAT. Format 1 knew only the papers' own recipes."""
    if project_format == 1 and uses_paper_model(preset, overrides):
        return {"rewrite.recipe": "paper"} | overrides
    return overrides
