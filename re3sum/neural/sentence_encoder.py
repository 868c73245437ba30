"""Texts to unit vectors, from an exported directory. With ONNX, a CPU needs neither torch nor the network."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from tokenizers import Tokenizer

from re3sum.errors import InputError
from re3sum.neural.base import normalize_vectors
from re3sum.neural.encoder_files import (
    METADATA_FILE,
    ONNX_FILE,
    ORIGINAL_DIRECTORY,
    TOKENIZER_FILE,
    TORCH_MODEL,
)
from re3sum.neural.onnx_session import create_session
from re3sum.progress import log
from re3sum.text.lexicon import Texts, to_arrow
from re3sum.threads import map_slices

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_CHARACTERS_PER_TOKEN = 32  # Far above any real rate. Text past this is cut before it costs time.
_MAX_TORCH_TOKEN_COUNT = 8_192
_TEXTS_PER_THREAD = 16
_TEXTS_PER_GPU_CALL = 32_768
_GPU_BATCH_SIZE = 256
# Several lengths, because an export can freeze a branch that holds for one length only.
_VERIFICATION_TEXTS = ["", "Oil prices rise.", "The council will close the old bridge on Monday. " * 60]
_MIN_INT8_COSINE = 0.9
_MIN_FLOAT32_COSINE = 0.999


def export_encoder(model: str, folder: Path) -> None:
    """Write a self-contained copy of a sentence-transformers model, given its name or directory.

    The format is the first that reproduces the model's vectors: 8-bit ONNX, 32-bit ONNX or torch.
    """
    from re3sum.neural import sentence_export

    directory, model_name = Path(folder), str(model)
    original = sentence_export.open_model(model_name, "cpu").float()
    prompt = sentence_export.select_prompt(original, model_name)
    expected = _encode_with_torch(original, _VERIFICATION_TEXTS, prompt, batch_size=1)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / METADATA_FILE).unlink(missing_ok=True)
    metadata = {"dim": expected.shape[1], "prompt": prompt}
    try:
        _write_verified_onnx(original, prompt, expected, directory)
    except OSError:
        raise
    except Exception as error:  # The exporter, the quantizer and the runtime share no narrower type.
        log.debug("The ONNX export failed.", exc_info=error)
        log.info(f"  {model_name} does not convert to ONNX, so it runs in torch, which is slower")
        for name in ONNX_FILE, TOKENIZER_FILE:
            (directory / name).unlink(missing_ok=True)
        sentence_export.save_model(original, directory / TORCH_MODEL)
        metadata["runtime"] = "torch"
    else:
        sentence_export.save_model(original.half(), directory / ORIGINAL_DIRECTORY)
    (directory / METADATA_FILE).write_text(json.dumps(metadata))


def _write_verified_onnx(
    model: "SentenceTransformer", prompt: str, expected: np.ndarray, directory: Path
) -> None:
    """Raise ValueError unless the export reproduces `expected`, the vectors of _VERIFICATION_TEXTS."""
    from re3sum.neural import onnx_export, sentence_export

    def compute_min_cosine() -> float:
        actual = SentenceEncoder(directory, expected.shape[1], prompt).encode(_VERIFICATION_TEXTS)
        # A static model maps the empty text to the zero vector, which has no cosine.
        return (actual * expected).sum(axis=1)[expected.any(axis=1)].min()

    sentence_export.create_tokenizer(model).save(str(directory / TOKENIZER_FILE))
    sentence_export.write_onnx(model, prompt, directory / ONNX_FILE)
    if not (cosine := compute_min_cosine()) >= _MIN_FLOAT32_COSINE:
        raise ValueError(f"The cosine between the ONNX and torch vectors is {cosine:.3f}.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        float32_path = Path(shutil.move(directory / ONNX_FILE, temporary_directory))
        onnx_export.quantize_onnx(float32_path, directory / ONNX_FILE)
        if not compute_min_cosine() >= _MIN_INT8_COSINE:
            shutil.copyfile(float32_path, directory / ONNX_FILE)


class SentenceEncoder:
    def __init__(self, directory: Path, dim: int, prompt: str, runtime: str = "onnx") -> None:
        self.dim = dim
        self._prompt, self._uses_onnx = prompt, runtime == "onnx"
        self._torch_directory = directory / (ORIGINAL_DIRECTORY if self._uses_onnx else TORCH_MODEL)
        self._torch_models: dict[str, SentenceTransformer] = {}
        if self._uses_onnx:
            self._tokenizer = Tokenizer.from_file(str(directory / TOKENIZER_FILE))
            self._session = create_session(directory / ONNX_FILE)
            max_token_count = (self._tokenizer.truncation or {})["max_length"]
        else:
            self._get_torch_model("cpu")
            max_token_count = _MAX_TORCH_TOKEN_COUNT
        self._max_character_count = max_token_count * _CHARACTERS_PER_TOKEN

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        try:
            return cls(Path(folder), **json.loads((Path(folder) / METADATA_FILE).read_bytes()))
        except Exception as error:  # tokenizers and onnxruntime raise nothing narrower.
            raise InputError(
                f"The sentence encoder in {folder} cannot be read. Export it again. ({error})"
            ) from error

    def encode(self, texts: Texts, device: str = "cpu") -> np.ndarray:
        """(text_count, dim) float32. A "cuda" device is used if there is one, and the CPU otherwise."""
        column = to_arrow(texts)
        vectors = np.empty((len(column), self.dim), np.float32)

        def get_truncated_texts(rows: slice) -> list[str]:
            return [text.strip()[: self._max_character_count] for text in column[rows].to_pylist()]

        def encode_with_onnx(rows: slice) -> None:
            vectors[rows] = normalize_vectors(np.stack([*map(self._run_session, get_truncated_texts(rows))]))

        uses_gpu = device.startswith("cuda") and _is_cuda_available()
        if self._uses_onnx and not uses_gpu:
            map_slices(encode_with_onnx, len(column), _TEXTS_PER_THREAD)
            return vectors
        model = self._get_torch_model(device if uses_gpu else "cpu")
        for start in range(0, len(column), _TEXTS_PER_GPU_CALL):
            rows = slice(start, start + _TEXTS_PER_GPU_CALL)
            # The other texts in a batch change a vector's last bits, so identical texts are encoded once.
            text_indices: dict[str, int] = {}
            inverse = [text_indices.setdefault(text, len(text_indices)) for text in get_truncated_texts(rows)]
            batch_size = _GPU_BATCH_SIZE if uses_gpu else 1
            vectors[rows] = _encode_with_torch(model, list(text_indices), self._prompt, batch_size)[inverse]
        return vectors

    def _run_session(self, text: str) -> np.ndarray:
        """Activations are quantized with a range taken from the whole input, so texts are not batched."""
        ids = np.array([self._tokenizer.encode(self._prompt + text).ids], np.int64)
        return self._session.run(None, {"ids": ids})[0][0] if ids.size else np.zeros(self.dim, np.float32)

    def _get_torch_model(self, device: str) -> "SentenceTransformer":
        if device not in self._torch_models:
            from re3sum.neural.sentence_export import open_model

            model = open_model(str(self._torch_directory), device)
            self._torch_models[device] = model.half() if self._uses_onnx else model
        return self._torch_models[device]


def _is_cuda_available() -> bool:
    import torch

    return torch.cuda.is_available()


def _encode_with_torch(
    model: "SentenceTransformer", texts: list[str], prompt: str, batch_size: int
) -> np.ndarray:
    vectors = model.encode(texts, prompt=prompt, batch_size=batch_size, show_progress_bar=False)
    return normalize_vectors(np.asarray(vectors, np.float32))
