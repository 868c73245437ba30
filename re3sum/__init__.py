"""Summarise by precedent: retrieve, rerank and rewrite the summaries of similar texts."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from re3sum.errors import InputError

if TYPE_CHECKING:
    from re3sum.summarizer.api import Summarizer
    from re3sum.summarizer.controls import Controls
    from re3sum.summarizer.results import Summary, Template

# These libraries read their variables on import. Otherwise onnxruntime and huggingface_hub send usage data,
# and transformers asks a Hub service to convert a model that has no safetensors weights.
for _variable in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION"):
    os.environ.setdefault(_variable, "1")

__all__ = ["Controls", "InputError", "Summarizer", "Summary", "Template"]

_MODULES = {"Controls": "controls", "Summarizer": "api", "Summary": "results", "Template": "results"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"re3sum.summarizer.{_MODULES[name]}"), name)
