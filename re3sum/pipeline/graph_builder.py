"""Collects the steps of a project, with the settings, files and components in their cache keys."""

from collections.abc import Sequence

from re3sum.components import COMPONENT_TYPES, is_user_component
from re3sum.pipeline.steps import Output, Step
from re3sum.storage.digests import digest_value
from re3sum.storage.project import PATH_SETTINGS, SPLITS, Project

ARCHIVE = Output("prepare", "train.parquet")
_RETRIEVE_CODE = ("text", "corpus", "eval", "indexes", "retrieval", "pipeline/inference.py")
_RERANK_CODE = (*_RETRIEVE_CODE, "neural", "rerank")
REWRITE_CODE = (*_RERANK_CODE, "rewrite")
# The parts of the package on which the steps of each stage depend.
_STAGE_CODE = {
    "index": ("text", "corpus", "indexes"),
    "retrieve": _RETRIEVE_CODE,
    "rerank": _RERANK_CODE,
    "rewrite": REWRITE_CODE,
    "eval": REWRITE_CODE,
}


class GraphBuilder:
    def __init__(self, project: Project) -> None:
        self.project, self.settings = project, project.resolve_settings()
        self.steps: dict[str, Step] = {}
        self.bundle: dict[str, Output] = {}
        self.splits: tuple[str, ...] = SPLITS  # Those that get candidates.
        self._component_digests: dict[str, str] = {}
        project.loader.validate_trust(self.settings.to_flat())
        for key, value in self.settings.to_flat(*COMPONENT_TYPES).items():
            if is_user_component(key, value):
                self._component_digests[key] = digest_value(project.loader.describe_components(key, value))

    def add_step(
        self,
        name: str,
        stage: str,
        action: str,
        keys: Sequence[str] = (),
        inputs: dict[str, Output] | None = None,
        split: str = "",
        *,
        code: tuple[str, ...] | None = None,
        trained: bool = False,
        is_distributed: bool = False,
    ) -> None:
        """`keys` are the settings and groups of settings that the step reads. See `Step` for the others."""
        values, files = self.settings.to_key_values(*keys) if keys else {}, {}
        for key in values.keys() & set(PATH_SETTINGS):
            value, path = values[key], self.project.work / values[key]
            is_name = value in ("", "auto", "dense", "none") or (key.endswith("model") and not path.is_dir())
            if not is_name:  # The file's content is in the key, and its path is not.
                files[key] = [str(path)]
                del values[key]
        components = {key: digest for key, digest in self._component_digests.items() if key in values}
        code = _STAGE_CODE[stage] if code is None else code
        self.steps[name] = Step(
            name,
            stage,
            action,
            code,
            values,
            inputs or {},
            files,
            split,
            trained,
            is_distributed,
            components=components,
        )

    def select_component_keys(self, *keys: str) -> list[str]:
        """Return those of `keys` whose value is a user's component."""
        return [key for key in keys if key in self._component_digests]

    def select_bundle_parts(self, *names: str) -> dict[str, Output]:
        return {name: self.bundle[name] for name in names if name in self.bundle}


def get_split_inputs(split: str, stage: str) -> dict[str, Output]:
    """The rows of `split`, with the candidates of `stage`."""
    texts, candidates = Output("prepare", f"{split}.parquet"), Output(f"{stage}-{split}", "candidates")
    return {"archive": ARCHIVE, "texts": texts, "candidates": candidates}


def get_training_inputs(stage: str | None) -> dict[str, Output]:
    """The training and dev rows, with the candidates of `stage`."""
    inputs = {"archive": ARCHIVE, "dev": Output("prepare", "dev.parquet")}
    return inputs | {
        f"{split} candidates": Output(f"{stage}-{split}", "candidates") for split in SPLITS[:2] if stage
    }
