"""A sentence-transformers model that needs no download."""

import string
from pathlib import Path


def make_tiny_encoder(directory: Path) -> Path:
    """Write a seeded random one-layer BERT of 32 dimensions that reads up to 128 letters."""
    import torch
    from sentence_transformers import SentenceTransformer
    from tokenizers.implementations import BertWordPieceTokenizer
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    special_tokens = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    letters = string.ascii_lowercase + string.digits
    pieces = [*special_tokens.values(), *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = BertWordPieceTokenizer({piece: token_id for token_id, piece in enumerate(pieces)})
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        bert = BertModel(BertConfig(vocab_size=len(pieces), max_position_embeddings=128, **sizes))
    bert.save_pretrained(directory)
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer._tokenizer, model_max_length=128, **special_tokens
    ).save_pretrained(directory)
    # Saving through SentenceTransformer adds mean pooling.
    SentenceTransformer(str(directory), device="cpu").save(str(directory), create_model_card=False)
    return Path(directory)
