"""Natural language inference with an exported cross-encoder. Needs neither torch nor the network."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import regex
from scipy.special import softmax
from tokenizers import Tokenizer

from re3sum.errors import InputError
from re3sum.neural.onnx_session import create_session

METADATA_FILE = "entailment.json"
TOKENIZER_FILE = "tokenizer.json"
ONNX_FILE = "model.onnx"
LABELS = ("entailment", "contradiction")

# Lower-case and caseless words. Names and identifiers say nothing about the language.
_COMMON_WORD = regex.compile(r"(?<!\S)\p{Ll}[\p{L}\p{M}]*+(?=[,.;:]?(?!\S))|\p{Lo}[\p{Lo}\p{M}\p{Lm}]*+")
# An English vocabulary has about 5.7 bytes per token and 1.0 tokens per word on English, and on other
# languages at most 4.1 and at least 1.4.
_MIN_BYTES_PER_TOKEN, _MAX_TOKENS_PER_WORD = 4.2, 1.35
_UNKNOWN_TOKEN_COSTS = {"[UNK]": 8, "<unk>": 8}  # One can stand for a whole word.


class EntailmentModel:
    """Thread-safe. Each pair is a separate call, so a result never depends on its batch."""

    def __init__(self, directory: Path, label_indices: Sequence[int]) -> None:
        """`label_indices` are the positions of LABELS in the logits."""
        self._label_indices = list(label_indices)
        self._tokenizer = Tokenizer.from_file(str(directory / TOKENIZER_FILE))
        self._session = create_session(directory / ONNX_FILE)
        self._input_names = [argument.name for argument in self._session.get_inputs()]

    @classmethod
    def load(cls, directory: Path) -> Self:
        try:
            return cls(directory, **json.loads((directory / METADATA_FILE).read_bytes()))
        except Exception as error:  # tokenizers and onnxruntime raise nothing narrower.
            raise InputError(
                f"The entailment model in {directory} cannot be read. `pipeline run` restores it. ({error})"
            ) from error

    def supports_language(self, text: str) -> bool:
        return is_covered_by_vocabulary(self._tokenizer, text)

    def classify_pair(self, premise: str, hypothesis: str) -> tuple[float, float]:
        """Return P(entailment) and P(contradiction)."""
        encoding = self._tokenizer.encode(premise, hypothesis)
        inputs = {"input_ids": encoding.ids, "token_type_ids": encoding.type_ids}
        logits = self._session.run(
            None, {name: np.array([inputs[name]], np.int64) for name in self._input_names}
        )
        entailment, contradiction = softmax(logits[0][0].astype(float))[self._label_indices].tolist()
        return entailment, contradiction


def is_covered_by_vocabulary(tokenizer: Tokenizer, text: str) -> bool:
    """False if `tokenizer` fragments the words of `text`, as it does in a language that it lacks."""
    words = _COMMON_WORD.findall(text.lower() if text.isupper() else text)
    tokens = tokenizer.encode(" ".join(words), add_special_tokens=False).tokens
    token_count = sum(_UNKNOWN_TOKEN_COSTS.get(token, 1) for token in tokens)
    byte_count = sum(len(word.encode()) + 1 for word in words)
    return token_count <= max(byte_count / _MIN_BYTES_PER_TOKEN, len(words) * _MAX_TOKENS_PER_WORD)
