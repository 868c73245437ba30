"""Downloading, validating and optimising a base model."""

import json
import re
import shutil

import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    T5Config,
    T5ForConditionalGeneration,
)

from re3sum.errors import InputError
from re3sum.neural import model_download
from re3sum.rewrite.pretrained import model_files
from re3sum.rewrite.pretrained.optimizations import freeze_layers, fuse_activations


def test_download_failure_is_reported_before_other_steps(pipeline, tmp_path, monkeypatch):
    def raise_connection_error(*_, **__):
        raise OSError("No connection")

    monkeypatch.setattr(model_download, "snapshot_download", raise_connection_error)
    result = pipeline("run", "--example", "--preset", "pretrained", work=tmp_path / "work", code=2)
    assert "could not be downloaded" in result.stderr and "rewrite.base_model=DIR" in result.stderr
    assert "prepare" not in result.stderr


def test_pickled_weights_own_code_and_a_missing_tokenizer_are_refused(t5, tmp_path):
    pickled, custom, bare = (shutil.copytree(t5, tmp_path / name) for name in ("pickled", "custom", "bare"))
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    with pytest.raises(InputError, match="no safetensors"):
        model_files.fetch_model(str(pickled), tmp_path / "first")

    classes = {"AutoConfig": "own.Config", "AutoModelForSeq2SeqLM": "own.Model"}
    (custom / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (custom / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="no code of its own"):
        model_files.fetch_model(str(custom), tmp_path / "second")
    assert not (tmp_path / "ran").exists()

    for path in bare.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="tokenizer is missing"):
        model_files.fetch_model(str(bare), tmp_path / "third")


@pytest.mark.parametrize("model_type", ["t5", "bart"])
def test_freezing_leaves_the_upper_encoder_and_the_decoder_to_learn(model_type, request):
    config = AutoConfig.from_pretrained(request.getfixturevalue(model_type))
    config.num_hidden_layers = 4
    network = AutoModelForSeq2SeqLM.from_config(config)
    freeze_layers(network, 0.75)
    trained = [name for name, weight in network.named_parameters() if weight.requires_grad]
    assert {re.search(r"\d", name)[0] for name in trained if ".encoder." in f".{name}"} == {"3"}
    assert any("decoder." in name for name in trained)
    assert not any(word in name for name in trained for word in ("shared", "embed_tokens", "lm_head"))


def test_the_fused_activation_computes_the_same():
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "vocab_size": 9}
    network = T5ForConditionalGeneration(T5Config(feed_forward_proj="gated-gelu", **sizes)).eval()
    ids = torch.arange(9)[None]
    before = network(ids, decoder_input_ids=ids).logits
    fuse_activations(network)
    assert sum(isinstance(module, torch.nn.GELU) for module in network.modules()) == 2
    torch.testing.assert_close(network(ids, decoder_input_ids=ids).logits, before)
