"""An NLI model that needs no download: it predicts contradiction if and only if its input has "not"."""

import re

from re3sum.corpus.example import generate_example_records


def make_tiny_entailment_model(directory, labels=("contradiction", "entailment", "neutral")):
    """Write a one-layer BERT whose uniform attention averages a feature that only "not" has."""
    import torch
    from tokenizers.implementations import BertWordPieceTokenizer
    from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    records = generate_example_records()["train"]
    text = " ".join(["not", *records["source"].to_pylist(), *records["summary"].to_pylist()])
    tokens = [*special.values(), *dict.fromkeys(re.findall(r"\w+", text.lower()))]
    tokenizer = BertWordPieceTokenizer({token: index for index, token in enumerate(tokens)})
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = BertForSequenceClassification(
        BertConfig(vocab_size=len(tokens), id2label=dict(enumerate(labels)), **sizes)
    )
    attention = model.bert.encoder.layer[0].attention
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.fill_(name.endswith("LayerNorm.weight"))
        embeddings = model.bert.embeddings.word_embeddings.weight
        embeddings[:] = torch.tensor([0.0, 0, 1, -1])
        embeddings[tokens.index("not")] = torch.tensor([1.0, -1, 0, 0])
        attention.self.value.weight[0, 0] = attention.output.dense.weight[0, 0] = 30
        model.bert.pooler.dense.weight[0, 0] = 3
        model.classifier.weight[0, 0], model.classifier.bias[1] = 12, 6
    model.save_pretrained(directory)
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer._tokenizer, model_max_length=256, **special
    ).save_pretrained(directory)
    return directory
