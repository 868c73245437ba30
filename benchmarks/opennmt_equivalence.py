"""Load the weights of a `seq2seq` network into OpenNMT-py 3.0.4, and compare their log probabilities.

    python benchmarks/opennmt_equivalence.py

Needs `pip install --no-deps OpenNMT-py==3.0.4`. Exits with status 1 if the networks differ.
"""

import sys
from importlib.util import find_spec, module_from_spec

import numpy as np
import torch
from torch import Tensor, nn

from re3sum.corpus.example import generate_example_records
from re3sum.neural.devices import to_device
from re3sum.neural.vocabulary import PAD, UNKNOWN
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.model import PaperModel
from re3sum.rewrite.papers.re3sum import Re3Sum
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.network import shift_targets

OPTIONS = RewriteOptions(model="re3sum", templates=0, embedding=500, hidden=500, layers=2)
TOLERANCE = 1e-4


def build_peer(network: Re3Sum) -> tuple[nn.Module, nn.Module]:
    """OpenNMT-py's encoder and decoder, with the weights of `network`."""
    # The __init__ of these packages imports tokenizers, which the networks do not need.
    for name in ("onmt", "onmt.utils", "onmt.models"):
        sys.modules[name] = module_from_spec(find_spec(name))
    from onmt.decoders.decoder import InputFeedRNNDecoder
    from onmt.encoders.rnn_encoder import RNNEncoder
    from onmt.modules.embeddings import Embeddings

    embeddings = Embeddings(OPTIONS.embedding, network.embedding.num_embeddings, PAD)
    embeddings.word_lut.weight.data = network.embedding.weight.data
    sizes = "LSTM", True, OPTIONS.layers, OPTIONS.hidden
    encoder = RNNEncoder(*sizes, embeddings=embeddings)
    decoder = InputFeedRNNDecoder(*sizes, embeddings=embeddings)
    for index, layer in enumerate(network.encoder.layers):
        for lstm, suffix in ((layer.forwards[0], ""), (layer.backwards[0], "_reverse")):
            for name, weight in lstm.named_parameters():
                encoder.rnn.get_parameter(name.replace("l0", f"l{index}{suffix}")).data = weight.data
    gate_order = torch.arange(4 * OPTIONS.hidden).view(4, -1)[[0, 1, 3, 2]].flatten()
    for cell, layer in zip(decoder.rnn.layers, network.layers, strict=True):
        cell.weight_ih.data, cell.weight_hh.data = layer.weight[gate_order].chunk(2, dim=1)
        cell.bias_ih.data, cell.bias_hh.data = layer.bias[gate_order], torch.zeros(len(gate_order))
    first_cell = decoder.rnn.layers[0]
    first_cell.weight_ih.data = torch.cat([network.previous_word.weight[gate_order], first_cell.weight_ih], 1)
    decoder.attn.linear_in.weight.data = network.attention.weight.data
    decoder.attn.linear_out.weight.data = network.combine.weight.data
    return encoder, decoder


def compute_peer_log_probs(network: Re3Sum, batch: Batch) -> Tensor:
    """(texts, steps). The initial cell state is the encoder's hidden state, as in `network`."""
    encoder, decoder = build_peer(network)
    targets = batch.targets.masked_fill(batch.targets >= network.output_size, UNKNOWN)
    states, (hidden, _), lengths = encoder(batch.words[..., None], batch.lengths)
    decoder.init_state(None, None, (hidden, hidden))
    features, _ = decoder(shift_targets(targets)[..., None], states, src_len=lengths)
    return network.output(features).log_softmax(dim=2).gather(2, targets[..., None])[..., 0]


@torch.no_grad()
def main() -> None:
    records = generate_example_records()["train"]
    retrieved = RetrievalBatch.for_training(
        records, records, Candidates.from_rows(np.full((len(records), 1), -1))
    )
    model = PaperModel.create_untrained(retrieved.corpus, OPTIONS).eval()
    batch = to_device(model.create_collator(retrieved)(np.arange(32)), torch.device("cpu"))
    mask, log_probs = batch.targets != PAD, model.network.score_targets(batch).log_probs
    error = (log_probs - compute_peer_log_probs(model.network, batch))[mask].abs().max()
    print(f"{mask.sum()} log probabilities, deviation {log_probs[mask].std():.2f}, max error {error:.0e}")
    sys.exit(int(error > TOLERANCE))


if __name__ == "__main__":
    main()
