"""The sentences of a batch's sources, and the two encoders that map each to a vector."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.layers import take_rows
from re3sum.neural.vocabulary import PAD
from re3sum.rerank.bilinear_network import DropoutEmbedding
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.stepwise import Span, initialize_large
from re3sum.rewrite.seq2seq.collator import Batch, Part
from re3sum.text.ragged import Ragged, compute_offsets
from re3sum.text.words import join_words

if TYPE_CHECKING:
    from re3sum.neural.sentence_encoder import SentenceEncoder

_MAX_SENTENCE_LENGTH = 64  # In tokens. Without a limit, one table in a text would pad all other sentences.
_MAX_CACHE_SIZE = 1_000_000


class SentenceSpans(NamedTuple):
    """Fields are (sentences,), in text order, unless a comment says otherwise."""

    row_indices: Tensor
    starts: Tensor  # Positions in the row's sequence.
    lengths: Tensor
    counts: Tensor  # (texts,)

    @classmethod
    def from_batch(cls, batch: Batch) -> Self:
        sentence_ids = torch.as_tensor(batch.sentences)
        is_source = torch.as_tensor(batch.parts) == Part.SOURCE
        is_start = is_source & (sentence_ids != nn.functional.pad(sentence_ids[:, :-1], (1, 0), value=-1))
        row_indices, starts = is_start.nonzero().unbind(1)
        token_counts = torch.zeros_like(sentence_ids).scatter_add_(1, sentence_ids, is_source.long())
        lengths = token_counts[row_indices, sentence_ids[is_start]].clamp(max=_MAX_SENTENCE_LENGTH)
        return cls(row_indices, starts, lengths, is_start.sum(dim=1))

    @property
    def span(self) -> Span:
        """Over a (texts, max sentence count) grid."""
        positions = torch.arange(max(int(self.counts.max()), 1), device=self.counts.device)
        return Span(positions < self.counts[:, None], torch.zeros_like(self.counts)[:, None], self.counts)

    def gather_tokens(self, word_ids: Tensor) -> Tensor:
        """(texts, tokens) -> (sentences, max sentence length), padded with PAD."""
        offsets = torch.arange(int(self.lengths.max()) if len(self.lengths) else 1, device=word_ids.device)
        positions = (self.starts[:, None] + offsets).clamp(max=word_ids.shape[1] - 1)
        return word_ids[self.row_indices[:, None], positions].masked_fill(
            offsets >= self.lengths[:, None], PAD
        )


class SkipThoughtEncoder(nn.Module):
    """A sentence's vector is the final state of a GRU over its tokens."""

    def __init__(self, vocabulary_size: int, options: RewriteOptions) -> None:
        super().__init__()
        self.embedding = DropoutEmbedding(vocabulary_size, options.embedding, options.input_dropout)
        self.gru = nn.GRU(options.embedding, 2 * options.hidden, batch_first=True)
        initialize_large(self.gru.get_parameter("weight_ih_l0"))

    def forward(self, batch: Batch, sentences: SentenceSpans) -> Tensor:
        """(texts, max sentence count, size)."""
        vectors = self.encode_sentences(sentences.gather_tokens(batch.words), sentences.lengths)
        mask = sentences.span.mask
        return vectors.new_zeros((*mask.shape, vectors.shape[1])).masked_scatter(mask[..., None], vectors)

    def encode_sentences(self, word_ids: Tensor, lengths: Tensor) -> Tensor:
        """(sentences, tokens) -> (sentences, size)."""
        return take_rows(self.gru(self.embedding(word_ids))[0], lengths[:, None] - 1)[:, 0]


class DenseSentenceCache:
    """Vectors from a frozen sentence-transformers model. Each distinct sentence is encoded once."""

    def __init__(self, encoder: "SentenceEncoder", corpus: TokenizedCorpus) -> None:
        self._encoder, self._words = encoder, corpus.words
        self._cache: dict[bytes, np.ndarray] = {}

    def encode_batch(self, batch: Batch) -> np.ndarray:
        """(texts, max sentence count, size), for a batch of arrays."""
        row_indices, starts, lengths, counts = (field.numpy() for field in SentenceSpans.from_batch(batch))
        bounds = zip(row_indices, starts, starts + lengths, strict=True)
        sentences = [batch.types[row, start:end] for row, start, end in bounds]
        if len(self._cache) > _MAX_CACHE_SIZE:
            self._cache.clear()
        misses = {key: type_ids for type_ids in sentences if (key := type_ids.tobytes()) not in self._cache}
        encoded = self._encoder.encode(list(map(self._detokenize, misses.values())))
        self._cache.update(zip(misses, encoded.astype(np.float16), strict=True))
        vectors = np.array([self._cache[type_ids.tobytes()] for type_ids in sentences], np.float32)
        # Unit variance: the components of unit vectors are too small for a randomly initialized GRU.
        vectors = vectors.reshape(-1, self._encoder.dim) * self._encoder.dim**0.5
        return Ragged(vectors, compute_offsets(counts)).to_padded()

    def _detokenize(self, type_ids: np.ndarray) -> str:
        words = [self._words[type_id] for type_id in type_ids.tolist()]
        return join_words([word.spelling for word in words], [word.glued for word in words])
