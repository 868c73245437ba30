"""Converts a sentence-transformers model to the files that `SentenceEncoder` reads."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from re3sum.errors import InputError
from re3sum.neural.hub import get_pinned_revision
from re3sum.neural.library_logging import suppress_library_logs
from re3sum.neural.onnx_export import export_onnx

_TRACED_TEXT = "One short sentence to trace."
_MAX_TOKEN_COUNT = 8_192  # For models without a limit, such as static embeddings.
_SYMMETRIC_PROMPT_NAMES = ("STS", "sts", "sts_query", "query")
# These models need "query: " on both sides of a symmetric task, but their configuration declares no prompt.
_E5_NAME = re.compile(r"(?<![a-z])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)


class _SingleTextModel(torch.nn.Module):
    """(1, token_count) ids -> (1, dimension). A single text needs no padding, so the mask is all ones."""

    def __init__(self, model: SentenceTransformer, prompt_length: int | None) -> None:
        super().__init__()
        self.model, self.prompt_length = model, prompt_length

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        mask = torch.ones_like(ids)
        if _is_static(self.model):  # EmbeddingBag would export as a loop.
            static_module, *other_modules = self.model
            embeddings = torch.nn.functional.embedding(ids, static_module.get_parameter("embedding.weight"))
            features = {"sentence_embedding": embeddings.sum(1) / mask.sum(1, keepdim=True).clamp(min=1)}
            return torch.nn.Sequential(*other_modules)(features)["sentence_embedding"]
        prompt_features = {"prompt_length": self.prompt_length} if self.prompt_length else {}
        return self.model({"input_ids": ids, "attention_mask": mask} | prompt_features)["sentence_embedding"]


def open_model(model: str, device: str) -> SentenceTransformer:
    """Load a model by name or directory, without running any code that comes with it."""
    try:
        # Some versions of sentence-transformers trust any local directory.
        modules_path = Path(model) / "modules.json"
        for module in json.loads(modules_path.read_bytes()) if modules_path.exists() else []:
            if not module["type"].startswith("sentence_transformers."):
                raise ValueError(f"It needs code of its own: {module['type']}")
        with suppress_library_logs():
            return SentenceTransformer(
                model, device=device, revision=get_pinned_revision(model), trust_remote_code=False
            ).eval()
    except Exception as error:  # The hub, its HTTP client and each file format have error types of their own.
        raise InputError(
            f"The sentence encoder {model!r} could not be downloaded or opened. Check its name, the "
            "connection and that HF_HOME is writable, or search by words alone with "
            f"--set retrieval.dense=false. ({str(error).strip().partition('\n')[0]})"
        ) from error


def select_prompt(model: SentenceTransformer, model_name: str) -> str:
    """Return the prefix for every text. Texts are compared with texts, so both sides get the same one."""
    for prompt_name in (model.default_prompt_name or "", *_SYMMETRIC_PROMPT_NAMES):
        if prompt := model.prompts.get(prompt_name):
            return prompt
    return "query: " if _E5_NAME.search(Path(model_name).name) else ""


def create_tokenizer(model: SentenceTransformer) -> Tokenizer:
    """Return a standalone copy of the model's tokenizer that truncates and does not pad."""
    tokenizer = Tokenizer.from_str(getattr(model.tokenizer, "backend_tokenizer", model.tokenizer).to_str())
    tokenizer.no_padding()
    if _is_static(model):
        tokenizer.post_processor = None  # Static models use no special tokens.
    if not (_is_static(model) and tokenizer.truncation):
        tokenizer.enable_truncation(min(model.max_seq_length or _MAX_TOKEN_COUNT, _MAX_TOKEN_COUNT))
    return tokenizer


def write_onnx(model: SentenceTransformer, prompt: str, path: Path) -> None:
    """Write the model with 32-bit weights and one input, `ids`."""
    features: dict[str, Any] = model.preprocess([_TRACED_TEXT], prompt=prompt)
    module = _SingleTextModel(model, features.get("prompt_length"))
    export_onnx(module, {"ids": features["input_ids"].reshape(1, -1)}, path)


def save_model(model: SentenceTransformer, directory: Path) -> None:
    with suppress_library_logs():
        model.save(str(directory), create_model_card=False)


def _is_static(model: SentenceTransformer) -> bool:
    return isinstance(getattr(model[0], "embedding", None), torch.nn.EmbeddingBag)
