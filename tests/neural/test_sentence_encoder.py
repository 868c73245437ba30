import json
import logging
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pyarrow as pa
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from tokenizers import Tokenizer

from re3sum.errors import InputError
from re3sum.neural import sentence_encoder, sentence_export
from re3sum.neural.hub import PINNED_REVISIONS
from re3sum.neural.sentence_encoder import SentenceEncoder, export_encoder
from re3sum.retrieval.options import RetrievalOptions
from re3sum.rewrite.options import RewriteOptions
from tests.tiny_encoder import make_tiny_encoder

TEXTS = ["Oil prices rise", "", "Gold falls in Zürich", "東京で地震", "far too long " * 50_000, "x" * 100_000]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_tiny_encoder(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    """An export that was moved, and whose source model was deleted."""
    root = tmp_path_factory.mktemp("export")
    export_encoder(str(shutil.copytree(model, root / "source")), root / "first")
    shutil.rmtree(root / "source")
    return (root / "first").rename(root / "moved")


def encode_with_original(model):
    return SentenceTransformer(str(model)).encode([text[:9_000] for text in TEXTS], normalize_embeddings=True)


def copy_with_edit(model, directory, name, edit):
    shutil.copytree(model, directory)
    (directory / name).write_text(json.dumps(edit(json.loads((directory / name).read_text()))))
    return str(directory)


def test_vectors_are_those_of_the_original_model(model, exported):
    encoder = SentenceEncoder.load(exported)
    vectors = encoder.encode(TEXTS)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(vectors, encode_with_original(model), atol=0.01)
    assert encoder.encode([]).shape == (0, 32)


def test_a_vector_depends_on_neither_batch_nor_threads(exported, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    encoder = SentenceEncoder.load(exported)
    individual_vectors = np.concatenate([encoder.encode([text]) for text in TEXTS])
    assert np.array_equal(encoder.encode(pa.chunked_array([TEXTS] * 9)), np.tile(individual_vectors, (9, 1)))


def test_encoding_imports_no_torch(exported):
    script = """
import sys
from re3sum.neural.sentence_encoder import SentenceEncoder
print(SentenceEncoder.load(sys.argv[1]).encode(["oil"]).shape, {"torch", "transformers"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, exported], text=True) == "(1, 32) set()\n"


def test_cuda_takes_the_original_in_half_precision_or_else_the_cpu(model, exported, monkeypatch):
    """The half-precision model runs on the CPU here, which mocks the GPU."""
    encoder, opened, open_model = SentenceEncoder.load(exported), {}, sentence_export.open_model
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert np.array_equal(encoder.encode(TEXTS, device="cuda"), encoder.encode(TEXTS))
    expected = encode_with_original(model)[[*range(len(TEXTS)), 0]]
    cpu_model = open_model(str(exported / "original"), "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        sentence_export, "open_model", lambda *arguments: opened.setdefault(arguments, cpu_model)
    )
    np.testing.assert_allclose(encoder.encode([*TEXTS, TEXTS[0]], device="cuda"), expected, atol=0.01)
    assert list(opened) == [(str(exported / "original"), "cuda")]
    assert next(cpu_model.parameters()).dtype == torch.float16


def test_export_is_silent_and_keeps_a_default_prompt(model, exported, tmp_path, capfd, monkeypatch):
    prompt = {"prompts": {"query": "about "}, "default_prompt_name": "query"}
    prompted = copy_with_edit(
        model, tmp_path / "model", "config_sentence_transformers.json", lambda config: config | prompt
    )
    monkeypatch.setattr(logging.root, "handlers", [])
    export_encoder(prompted, tmp_path / "out")
    assert capfd.readouterr() == ("", "") and not logging.root.handlers
    vectors = SentenceEncoder.load(tmp_path / "out").encode(["oil"])
    assert np.array_equal(vectors, SentenceEncoder.load(exported).encode(["about oil"]))


def test_unavailable_model_error_names_the_setting(tmp_path):
    with pytest.raises(InputError, match=r"--set retrieval\.dense=false"):
        export_encoder(str(tmp_path / "no" / "such" / "model"), tmp_path / "out")


def test_model_with_custom_code_is_rejected(model, tmp_path):
    custom = copy_with_edit(
        model, tmp_path / "model", "modules.json", lambda config: [config[0] | {"type": "own.Module"}]
    )
    (tmp_path / "model" / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(InputError, match="code of its own"):
        export_encoder(custom, tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_model_whose_onnx_export_differs_runs_in_torch(model, tmp_path, monkeypatch):
    forward = sentence_export._SingleTextModel.forward
    monkeypatch.setattr(sentence_export._SingleTextModel, "forward", lambda self, ids: -forward(self, ids))
    export_encoder(str(model), tmp_path)
    assert not (tmp_path / "model.onnx").exists()
    np.testing.assert_allclose(
        SentenceEncoder.load(tmp_path).encode(TEXTS), encode_with_original(model), atol=1e-5
    )


def test_an_incomplete_export_does_not_load(exported, tmp_path):
    directory = shutil.copytree(exported, tmp_path / "copy", ignore=shutil.ignore_patterns("encoder.json"))
    with pytest.raises(InputError, match="Export it again"):
        SentenceEncoder.load(directory)


def test_an_export_holds_no_local_paths(exported):
    assert b"sentence_export.py" not in (exported / "model.onnx").read_bytes()


@pytest.mark.parametrize(("min_int8_cosine", "tolerance"), [(0.9, 0.02), (2, 1e-5)], ids=["int8", "float32"])
def test_a_static_model_exports_to_onnx(model, tmp_path, monkeypatch, min_int8_cosine, tolerance):
    monkeypatch.setattr(sentence_encoder, "_MIN_INT8_COSINE", min_int8_cosine)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.no_truncation()
    weights = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 32)).astype(np.float32)
    static_model = SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)], device="cpu")
    sentence_export.save_model(static_model, tmp_path / "static")
    export_encoder(str(tmp_path / "static"), tmp_path / "out")
    assert (tmp_path / "out" / "model.onnx").exists()
    expected = static_model.encode(TEXTS[:4], normalize_embeddings=True)
    np.testing.assert_allclose(
        SentenceEncoder.load(tmp_path / "out").encode(TEXTS[:4]), expected, atol=tolerance
    )


@pytest.mark.parametrize(
    ("model_name", "prompts", "expected"),
    [
        ("intfloat/e5-small-v2", {"query": "", "document": ""}, "query: "),
        ("/models/multilingual-e5-base", {}, "query: "),
        ("intfloat/multilingual-e5-large-instruct", {}, ""),
        ("owner/name", {"query": "search: ", "STS": "similar: "}, "similar: "),
        ("owner/name", {"query": "search: ", "document": "text: "}, "search: "),
        ("owner/name", {}, ""),
    ],
)
def test_prompt_selection(model_name, prompts, expected):
    model = SimpleNamespace(prompts=prompts, default_prompt_name=None)
    assert sentence_export.select_prompt(model, model_name) == expected


def test_default_models_have_pinned_revisions(monkeypatch):
    assert RewriteOptions().base_model in PINNED_REVISIONS
    constructor, model_name = Mock(), RetrievalOptions().model
    monkeypatch.setattr(sentence_export, "SentenceTransformer", constructor)
    sentence_export.open_model(model_name, "cpu")
    assert constructor.call_args.kwargs["revision"] == PINNED_REVISIONS[model_name]
