"""Re3Sum's BiLSTM encoder and bilinear score (Cao et al. 2018). Module attribute names are stored."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import get_device, to_device
from re3sum.neural.layers import BiRnn, Dropout, get_final_state
from re3sum.neural.vocabulary import drop_words
from re3sum.text.ragged import Ragged

_MAX_BATCH_ROWS, _MAX_BATCH_TOKENS = 256, 8_000
_EMBEDDING_STD = 0.5
_MAX_TIME_SCALE = 40  # In tokens, for the chrono initialization.
_MEAN_ROUGE_LOGIT = -2.0


class Sizes(NamedTuple):
    embedding: int
    hidden: int  # Both directions together.
    layers: int
    dropout: float


class DropoutEmbedding(nn.Embedding):
    """In training, replaces tokens with UNKNOWN and drops features, each with probability `dropout`."""

    def __init__(self, vocabulary_size: int, size: int, dropout: float = 0) -> None:
        super().__init__(vocabulary_size, size)
        nn.init.normal_(self.weight, std=_EMBEDDING_STD)
        self.dropout = Dropout(dropout)

    def forward(self, word_ids: Tensor) -> Tensor:
        """(batch, tokens) -> (batch, tokens, size)."""
        if self.training and self.dropout.p:
            word_ids = drop_words(word_ids, self.dropout.p)
        return self.dropout(super().forward(word_ids))


class Encoder(nn.Module):
    """Encodes both texts and templates."""

    def __init__(self, vocabulary_size: int, sizes: Sizes, input_dropout: float = 0) -> None:
        super().__init__()
        self.embedding = DropoutEmbedding(vocabulary_size, sizes.embedding, input_dropout)
        input_sizes = [sizes.embedding] + [sizes.hidden] * (sizes.layers - 1)
        self.layers = nn.ModuleList(BiRnn(input_size, sizes.hidden) for input_size in input_sizes)
        self.dropout = Dropout(sizes.dropout)

    def forward(self, word_ids: Tensor, lengths: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The top layer's states (batch, tokens, hidden), and each layer's final state (batch, hidden)."""
        states, final_states = self.embedding(word_ids), list[Tensor]()
        for layer in self.layers:
            states = layer(self.dropout(states) if final_states else states, lengths)
            final_states.append(get_final_state(states, lengths))
        return states, final_states


class Bilinear(nn.Module):
    def __init__(self, encoder: Encoder, hidden_size: int, initialization: str = "uniform") -> None:
        """With the `chrono` initialization, the score starts as a dot product, which rewards word overlap."""
        super().__init__()
        self.encoder = encoder
        if initialization == "uniform":
            weight, bias = torch.empty(hidden_size, hidden_size).uniform_(-0.1, 0.1), 0.0
        else:
            weight, bias = torch.eye(hidden_size) * 2 / hidden_size**0.5, _MEAN_ROUGE_LOGIT
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(torch.tensor(bias))

    def forward(self, text_vectors: Tensor, template_vectors: Tensor) -> Tensor:
        """(texts, hidden) and (texts or 1, k, hidden) -> (texts, k) logits."""
        return torch.einsum("tkh,th->tk", template_vectors, text_vectors @ self.weight.T).float() + self.bias

    def encode_sequences(self, sequences: Ragged) -> Tensor:
        """(sequences, hidden) final states for sequences of vocabulary ids, batched by length."""
        batches = make_sorted_batches(sequences.lengths, _MAX_BATCH_ROWS, _MAX_BATCH_TOKENS)
        device = get_device(self)
        final_states = [
            self.encoder(to_device(batch.to_padded(), device), to_device(batch.lengths, device))[1][-1]
            for batch in map(sequences.take, batches)
        ]
        return torch.cat(final_states)[to_device(np.concatenate(batches).argsort(), device)]


def initialize_network(network: nn.Module, initialization: str) -> None:
    """`uniform` is OpenNMT's ±0.1, meant for SGD at a rate of 1.

    `chrono` keeps torch's weights, and sets the gate biases of each nn.LSTM to time scales of up to
    _MAX_TIME_SCALE tokens, so that its final state depends on the whole text from the first update on.
    """
    if initialization == "uniform":
        for weight in network.parameters():
            nn.init.uniform_(weight, -0.1, 0.1)
        return
    for lstm in (module for module in network.modules() if isinstance(module, nn.LSTM)):
        input_bias, forget_bias, _, _ = lstm.get_parameter("bias_ih_l0").data.chunk(4)
        input_bias.copy_(-forget_bias.uniform_(1, _MAX_TIME_SCALE).log_() / 2)
        nn.init.orthogonal_(lstm.get_parameter("weight_ih_l0").data.chunk(4)[2])
