"""Tiny random T5 and BART models."""

import json
import string

import pytest
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    BartTokenizer,
    T5Config,
    T5ForConditionalGeneration,
    T5Tokenizer,
)

from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.pretrained import model_files
from re3sum.rewrite.pretrained.model import TunedModel
from tests.rewrite.pretrained.samples import PAIRS, WORDS, make_batch


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    """As in Flan-T5, the output layer is not the embedding, and the tokenizer lacks `<` and `{`."""
    directory, characters = tmp_path_factory.mktemp("t5"), "▁>/.,:_" + string.ascii_letters + string.digits
    rare = [f"q{first}{second}" for first in "abcdefgh" for second in "abcdefghijkl"]
    vocabulary = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")]
    vocabulary += [(token, -5.0) for token in (*characters, *(f"▁{word}" for word in WORDS), *rare)]
    T5Tokenizer(vocab=vocabulary, extra_ids=0).save_pretrained(directory)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4, "dropout_rate": 0.0}
    torch.manual_seed(0)
    config = T5Config(
        vocab_size=len(vocabulary) + 3, decoder_start_token_id=0, tie_word_embeddings=False, **sizes
    )
    model = T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    model.save_pretrained(directory)
    saved = json.loads((directory / "config.json").read_text()) | {"tie_word_embeddings": False}
    (directory / "config.json").write_text(json.dumps(saved))
    return directory


@pytest.fixture(scope="session")
def bart(tmp_path_factory):
    """Byte-level BPE, with a BOS token before the summary, and 64 positions."""
    directory, bpe = tmp_path_factory.mktemp("bart"), ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe.train_from_iterator([text for text, _ in PAIRS], 330, special_tokens=special, show_progress=False)
    bpe.save_model(str(directory))
    tokenizer = BartTokenizer.from_pretrained(directory)
    tokenizer.save_pretrained(directory)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    config = BartConfig(vocab_size=len(tokenizer), d_model=16, max_position_embeddings=64, **sizes)
    BartForConditionalGeneration(config).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def model(t5):
    corpus = make_batch(*map(list, zip(*PAIRS, strict=True))).corpus
    return TunedModel.create_untrained(
        corpus, RewriteOptions(model="pretrained"), model_files.open_tokenizer(t5), None
    )
