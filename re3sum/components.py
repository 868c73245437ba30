"""Users' components, named in a setting as an entry point or `module:Class`, with optional `(key=value)`."""

import ast
import hashlib
import inspect
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from re3sum.errors import InputError


class ComponentType(NamedTuple):
    entry_point_group: str
    required_attributes: tuple[str, ...]
    built_in_names: tuple[str, ...]


COMPONENT_TYPES = {
    "retrieval.encoder": ComponentType("re3sum.encoders", ("encode",), ("default", "none")),
    "retrieval.retriever": ComponentType(
        "re3sum.retrievers", ("build_index", "retrieve_candidates"), ("default",)
    ),
    "rerank.model": ComponentType(
        "re3sum.rerankers", ("score_candidates",), ("default", "bilinear", "joint", "none")
    ),
    "rewrite.model": ComponentType(
        "re3sum.rewriters",
        ("template_count", "generate_hypotheses"),
        ("default", "re3sum", "nema", "pretrained", "prompted"),
    ),
    "decode.constraints": ComponentType("re3sum.constraints", ("allows_word", "find_violations"), ()),
}
COMPONENT_DIRECTORY = "component"  # Within a model's directory: what `save_model` wrote.
_NAME = r"[\w.-]+(?::[\w.]+)?"
_SPEC = re.compile(rf"""\s*({_NAME})\s*(\((?:"[^"]*"|'[^']*'|[^;"'])*\))?\s*(?:;|$)""")


class ComponentSpec(NamedTuple):
    setting: str
    name: str
    arguments: dict[str, Any]


def parse_components(setting: str, value: str) -> list[ComponentSpec]:
    """Return the users' components in `value`: none for a built-in name. Imports nothing.

    Raises ValueError, as a settings validator must. Only `decode.constraints` takes a list, separated by `;`.
    """
    component_type, is_list = COMPONENT_TYPES[setting], setting == "decode.constraints"
    if value in component_type.built_in_names or (is_list and not value):
        return []
    matches = list(_SPEC.finditer(value))
    is_valid = "".join(match[0] for match in matches) == value and (is_list or len(matches) == 1)
    specs = [ComponentSpec(setting, match[1], _parse_arguments(match[2] or "()")) for match in matches]
    if not is_valid or any(_find_entry_point(spec) is None for spec in specs):
        choices = "".join(f"{name!r}, " for name in component_type.built_in_names)
        raise ValueError(
            f"it should be {choices}an entry point in {component_type.entry_point_group} or module:Class"
        )
    return specs


def is_user_component(setting: str, value: str) -> bool:
    return bool(parse_components(setting, value))


@dataclass(frozen=True)
class ComponentLoader:
    """The only importer of components. A name in a work directory or an export needs `trusted_names`."""

    trusted_names: frozenset[str] = field(default_factory=frozenset)

    @classmethod
    def from_names(cls, trusted_names: Iterable[str]) -> "ComponentLoader":
        return cls(frozenset([trusted_names] if isinstance(trusted_names, str) else trusted_names))

    def extend_trust(self, settings: Mapping[str, Any]) -> "ComponentLoader":
        """Also trust the components in `settings`, which the caller passed and which are valid."""
        return ComponentLoader(self.trusted_names | {spec.name for spec in _find_components(settings)})

    def validate_trust(self, settings: Mapping[str, Any]) -> None:
        """Raise InputError that names every untrusted component in `settings`."""
        if names := sorted({spec.name for spec in _find_components(settings)} - self.trusted_names):
            options = " ".join(f"--trust-component {name}" for name in names)
            raise InputError(
                f"The settings name code outside re3sum: {', '.join(names)}. If you trust it, pass "
                f"{options}, or trusted_components={names} in Python."
            )

    def create_components(self, setting: str, value: str) -> list[Any]:
        return [self._instantiate(spec) for spec in parse_components(setting, value)]

    def create_component(self, setting: str, value: str) -> Any:
        (component,) = self.create_components(setting, value)
        return component

    def load_component(self, setting: str, value: str, model_directory: Path) -> Any:
        """Create a reranker or rewriter, with its trained state if it has `train_model`."""
        component = self.create_component(setting, value)
        if hasattr(component, "train_model"):
            component.load_model(model_directory / COMPONENT_DIRECTORY)
        return component

    def describe_components(self, setting: str, value: str) -> list[list[Any]]:
        """Each one's cache key inputs: distribution versions, source digest, `get_cache_key()`."""
        descriptions = []
        for spec in parse_components(setting, value):
            component_class = self._import_class(spec)
            source_path = Path(inspect.getfile(component_class))
            distributions = metadata.packages_distributions().get(
                component_class.__module__.split(".")[0], []
            )
            has_cache_key = hasattr(component_class, "get_cache_key")
            descriptions.append(
                [
                    sorted(map(metadata.version, distributions)),
                    hashlib.sha256(source_path.read_bytes()).hexdigest(),
                    str(self._instantiate(spec).get_cache_key()) if has_cache_key else None,
                ]
            )
        return descriptions

    def _instantiate(self, spec: ComponentSpec) -> Any:
        component_class = self._import_class(spec)
        try:
            inspect.signature(component_class).bind(**spec.arguments)
        except TypeError as error:
            raise InputError(f"{spec.setting}: {spec.name}: {error}. Correct its (key=value) list.") from None
        return component_class(**spec.arguments)

    def _import_class(self, spec: ComponentSpec) -> type:
        self.validate_trust({spec.setting: spec.name})
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))  # Last, so that it shadows no installed package.
        entry_point = _find_entry_point(spec)
        assert entry_point is not None  # `parse_components` checked it.
        try:
            component_class = entry_point.load()
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"{spec.setting}: cannot import {spec.name}: {error}. "
                "Install its package, or put its module in the current directory or on PYTHONPATH."
            ) from error
        attributes = [*COMPONENT_TYPES[spec.setting].required_attributes]
        attributes += ["save_model", "load_model"] if hasattr(component_class, "train_model") else []
        if not (
            inspect.isclass(component_class) and all(hasattr(component_class, name) for name in attributes)
        ):
            raise InputError(f"{spec.setting}: {spec.name} must be a class with {', '.join(attributes)}.")
        return component_class


def _find_components(settings: Mapping[str, Any]) -> list[ComponentSpec]:
    return [
        spec for key in COMPONENT_TYPES if settings.get(key) for spec in parse_components(key, settings[key])
    ]


def _find_entry_point(spec: ComponentSpec) -> metadata.EntryPoint | None:
    group = COMPONENT_TYPES[spec.setting].entry_point_group
    if ":" in spec.name:
        return metadata.EntryPoint(spec.name, spec.name, group)
    return next(iter(metadata.entry_points(group=group, name=spec.name)), None)


def _parse_arguments(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"component{text}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError):
        pass
    raise ValueError(
        "a component's arguments should be keywords with literal values, such as (k=3, name='a')"
    )
