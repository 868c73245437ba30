"""The stages and presets of `run`. A preset is a named set of settings."""

from collections.abc import Mapping
from typing import Any

STAGES = ("prepare", "index", "retrieve", "rerank", "rewrite", "eval")

_PAPERS = {
    "retrieval.dense": False,
    "rewrite.word_vectors": "none",
    "train.average": False,
    "decode.guard": False,
    "decode.choice": "likeliest",
}
_RE3SUM = _PAPERS | {
    "retrieval.candidates": 30,
    "rewrite.model": "re3sum",
    "rewrite.templates": 1,
    "rewrite.embedding": 500,
    "rewrite.hidden": 500,
    "rewrite.dropout": 0.3,
    "rewrite.vocabulary": 50_000,
    "train.epochs": 13,
    "train.batch": 64,
    "train.optimiser": "sgd",
    "train.rate": 1.0,
    "train.schedule": "halve",
    "train.clip": 5.0,
    "decode.beam": 5,
}
_NO_TEMPLATES = {"rerank.model": "none", "rewrite.templates": 0}
_NEMA = {
    **_PAPERS,
    **_NO_TEMPLATES,
    "rewrite.model": "nema",
    "rewrite.embedding": 300,
    "rewrite.hidden": 400,
    "rewrite.dropout": 0.0,
    "rewrite.least_count": 15,
    "train.epochs": 10,
    "train.batch": 64,
    "train.optimiser": "adam",
    "train.rate": 4e-4,
    "train.schedule": "constant",
    "train.clip": 5.0,
    "decode.beam": 1,
}
_KIMURA = _NEMA | {
    "data.max_words": 4_500,
    "rewrite.embedding": 128,
    "rewrite.hidden": 128,
    "rewrite.least_count": 5,
    "rewrite.vocabulary": 131_718,
    "train.epochs": 50,
    "train.batch": 16,
}

PRESETS: dict[str, dict[str, Any]] = {
    "auto": {},  # `pipeline.auto_preset` replaces it before a rewriter is trained.
    "default": {},
    "pretrained": {
        "rewrite.model": "pretrained",
        "train.rate": 3e-4,
        "train.average": False,
        "decode.beam": 4,
    },
    "lora": {
        "rewrite.model": "pretrained",
        "rewrite.base_model": "facebook/bart-base",
        "rewrite.lora_rank": 16,
        "rewrite.frozen": 0.5,
        "rewrite.max_tokens": 320,
        "train.rate": 1e-3,
        "train.average": False,
        "decode.beam": 4,
    },
    "prompted": {"rewrite.model": "prompted", "rewrite.templates": 4, "decode.beam": 1},
    "seq2seq": _RE3SUM | _NO_TEMPLATES,
    "re3sum": _RE3SUM | {"rerank.model": "joint"},
    "re3sum-pipeline": _RE3SUM | {"rerank.model": "bilinear"},
    "nema": _NEMA,
    "kimura-1": _KIMURA | {"rewrite.sentences": "skip-thought"},
    "kimura-2": _KIMURA | {"rewrite.gates": True},
    "kimura-3": _KIMURA | {"rewrite.sentences": "skip-thought", "rewrite.gates": True},
}

# The `scaled` recipe. _SCALED_TRAINING applies only to the papers' presets, the others to any preset.
_SCALED_RERANKER = {
    "rerank.loss": "listwise",
    "rewrite.initialization": "chrono",
    "rewrite.input_dropout": 0.1,
}
_SCALED_REWRITER = {
    "rewrite.copy_loss": True,
    "rewrite.initialization": "chrono",
    "rewrite.input_dropout": 0.1,
    "rewrite.copy_template": False,
}
_SCALED_TRAINING = {
    "data.max_words": 400,
    "rewrite.embedding": 0,
    "rewrite.hidden": 0,
    "rewrite.layers": 1,
    "rewrite.dropout": 0.2,
    "train.epochs": 0,
    "train.batch": 0,
    "train.optimiser": "adamw",
    "train.rate": 8e-3,
    "train.schedule": "cycle",
    "train.clip": 1.0,
    "train.average": True,
}
_PAPER_RERANKERS, _PAPER_REWRITERS = ("bilinear", "joint"), ("re3sum", "nema")

# Applied on top of any preset, so that the example trains quickly without downloads.
EXAMPLE: dict[str, Any] = {
    "retrieval.dense": False,
    "rerank.epochs": 3,
    "rewrite.embedding": 64,
    "rewrite.hidden": 128,
    "train.epochs": 8,
}


def resolve_preset(name: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the preset `name`, then those of the recipe in `rewrite.recipe`, then `overrides`."""
    preset, recipe = PRESETS[name], dict[str, Any]()
    values = preset | dict(overrides)
    if values.get("rewrite.recipe") != "paper":
        if values.get("rerank.model") in _PAPER_RERANKERS:
            recipe |= _SCALED_RERANKER
        if values.get("rewrite.model") in _PAPER_REWRITERS:
            recipe |= _SCALED_REWRITER
            recipe |= _SCALED_TRAINING if preset.get("rewrite.model") in _PAPER_REWRITERS else {}
    return preset | recipe | dict(overrides)


def uses_paper_model(name: str, overrides: Mapping[str, Any]) -> bool:
    """Whether `rewrite.recipe` has any effect under the preset `name` with `overrides`."""
    values = PRESETS.get(name, {}) | dict(overrides)
    return values.get("rerank.model") in _PAPER_RERANKERS or values.get("rewrite.model") in _PAPER_REWRITERS
