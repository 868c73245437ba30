"""Loads a Hugging Face NLI model, and converts it to the files that `EntailmentModel` reads."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from re3sum.errors import InputError
from re3sum.neural.entailment import (
    LABELS,
    METADATA_FILE,
    ONNX_FILE,
    TOKENIZER_FILE,
    EntailmentModel,
    is_covered_by_vocabulary,
)
from re3sum.neural.hub import get_pinned_revision
from re3sum.neural.library_logging import suppress_library_logs
from re3sum.neural.onnx_export import export_onnx, quantize_onnx
from re3sum.neural.onnx_rewrites import fold_constants, narrow_gathered_products

_MAX_TOKEN_COUNT = 256
_PREMISE = "The council will close the old bridge for repairs on Monday. "
_VALIDATION_PAIRS = [
    (_PREMISE, "The bridge will close."),
    (_PREMISE * 3, "The bridge will stay open on Monday."),
]
_MAX_QUANTIZATION_ERROR = 0.3  # In probability.


class TorchEntailmentModel(torch.nn.Module):
    """The unquantized model. `setting` names the option that chose it, for error messages."""

    def __init__(self, model_name: str, setting: str) -> None:
        super().__init__()
        arguments: dict[str, Any] = {"revision": get_pinned_revision(model_name), "trust_remote_code": False}
        try:
            with suppress_library_logs():
                tokenizer = AutoTokenizer.from_pretrained(model_name, **arguments)
                self.model = AutoModelForSequenceClassification.from_pretrained(model_name, **arguments)
        except Exception as error:  # The hub, its HTTP client and each file format have their own types.
            raise InputError(
                f"The entailment model {model_name!r} could not be downloaded or opened. Check its name and "
                f"the connection, or run with --set {setting}=none. ({str(error).strip().partition('\n')[0]})"
            ) from error
        config = self.model.float().eval().config
        indices = {label.lower(): index for index, label in config.id2label.items()}
        if not indices.keys() >= set(LABELS):
            raise InputError(
                f"{setting} is {model_name!r}, whose labels are {', '.join(list(indices)[:5])}. "
                f"Choose a model with the labels {' and '.join(LABELS)}."
            )
        self.label_indices = [indices[label] for label in LABELS]
        self.tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(min(_MAX_TOKEN_COUNT, tokenizer.model_max_length))

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor | None = None) -> torch.Tensor:
        """(1, token_count) -> (1, label_count) logits. A single pair needs no padding."""
        segments = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        return self.model(input_ids=input_ids, attention_mask=torch.ones_like(input_ids), **segments).logits

    def encode_pair(self, premise: str, hypothesis: str) -> dict[str, torch.Tensor]:
        encoding = self.tokenizer.encode(premise, hypothesis)
        inputs = {"input_ids": torch.tensor([encoding.ids])}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = torch.tensor([encoding.type_ids])
        return inputs

    def supports_language(self, text: str) -> bool:
        return is_covered_by_vocabulary(self.tokenizer, text)

    @torch.inference_mode()
    def classify_pair(self, premise: str, hypothesis: str) -> tuple[float, float]:
        """Return P(entailment) and P(contradiction)."""
        probabilities = self(**self.encode_pair(premise, hypothesis))[0].softmax(dim=0)
        entailment, contradiction = probabilities[self.label_indices].tolist()
        return entailment, contradiction


def export_entailment_model(model_name: str, directory: Path) -> None:
    """Write an 8-bit ONNX copy of a model, given by name or directory."""
    model = TorchEntailmentModel(model_name, "entailment.model")
    message = f"entailment.model is {model_name!r}, which does not convert to 8-bit ONNX. Choose another."
    directory.mkdir(parents=True, exist_ok=True)
    model.tokenizer.save(str(directory / TOKENIZER_FILE), pretty=False)
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        try:
            export_onnx(model, model.encode_pair(*_VALIDATION_PAIRS[0]), Path(scratch, ONNX_FILE))
        except torch.onnx.OnnxExporterError as error:
            raise InputError(message) from error
        fold_constants(Path(scratch, ONNX_FILE), Path(scratch, "folded.onnx"))
        graph = onnx.load(Path(scratch, "folded.onnx"))
        narrow_gathered_products(graph)
        del graph.graph.value_info[:]
        onnx.save(graph, Path(scratch, ONNX_FILE))
        quantize_onnx(Path(scratch, ONNX_FILE), directory / ONNX_FILE)
    exported = EntailmentModel(directory, model.label_indices)
    for pair in _VALIDATION_PAIRS:
        if not np.allclose(
            exported.classify_pair(*pair), model.classify_pair(*pair), atol=_MAX_QUANTIZATION_ERROR
        ):
            raise InputError(message)
    (directory / METADATA_FILE).write_text(json.dumps({"label_indices": model.label_indices}))
