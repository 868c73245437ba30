"""Predicts letter case and spacing in the archive's style, for the caseless words that a decoder emits."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.neural.vocabulary import END, UNKNOWN, drop_words
from re3sum.rewrite.seq2seq.collator import Batch, Part
from re3sum.text.words import UNKNOWN_MARKER, Shape, Word

_EMBEDDING_SIZE = 16
_ABSENT_SHAPE = len(Shape)  # For a word that the input does not contain.


class Form(IntEnum):
    AS_INPUT = 0  # As in the text, else as in a template, else DEFAULT.
    DEFAULT = 1  # The most frequent spelling in the archive's summaries.
    LOWER = 2
    UPPER = 3
    CAPITALISED = 4


class TruecaserInputs(NamedTuple):
    """Each (texts, steps)."""

    words: Any  # Vocabulary ids.
    shapes: Any  # Of the word in the input.
    contexts: Any  # 0 absent from the input; else 1 + 2 * (glued there) + (starts a sentence there)


class TruecaserBatch(NamedTuple):
    inputs: TruecaserInputs
    form_mask: Any  # (texts, steps, forms): every form that gives the reference's spelling
    glued: Any  # (texts, steps)


class Truecaser(nn.Module):
    def __init__(self, output_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(output_size + _ABSENT_SHAPE + 1 + 5, _EMBEDDING_SIZE)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.output_size = output_size
        self.layers = nn.Sequential(
            nn.Linear(6 * _EMBEDDING_SIZE, 64), nn.ReLU(), nn.Linear(64, len(Form) + 1)
        )

    def forward(self, inputs: TruecaserInputs) -> tuple[Tensor, Tensor]:
        """Logits of each word's Form (texts, steps, forms), and of its being glued on (texts, steps)."""
        words = drop_words(inputs.words, 0.1) if self.training else inputs.words
        ids = torch.stack(
            [
                words,
                self.output_size + inputs.shapes,
                self.output_size + _ABSENT_SHAPE + 1 + inputs.contexts,
            ],
            2,
        )
        previous_ids = nn.functional.pad(ids[:, :-1], (0, 0, 1, 0), value=END)
        logits = self.layers(self.embedding(torch.cat([previous_ids, ids], dim=2)).flatten(2)).float()
        # An untrained truecaser keeps the input's spelling.
        prior = 2.0 * (torch.arange(len(Form), device=logits.device) == Form.AS_INPUT)
        return logits[..., :-1] + prior, logits[..., -1] + torch.where(inputs.contexts > 2, 2, -2)

    def compute_loss(self, batch: TruecaserBatch) -> Tensor:
        inputs, form_mask, glued = batch
        form_logits, glue_logits = self(inputs)
        has_target = form_mask.any(dim=2)
        losses = -form_logits.log_softmax(dim=2).masked_fill(~form_mask, -1e4).logsumexp(dim=2)
        losses = losses + nn.functional.binary_cross_entropy_with_logits(
            glue_logits, glued.float(), reduction="none"
        )
        return (losses * has_target).sum() / has_target.sum().clamp(min=1)


def build_truecaser_inputs(
    batch: Batch, outputs: np.ndarray, output_size: int, corpus: TokenizedCorpus
) -> tuple[TruecaserInputs, np.ndarray]:
    """For (texts, steps) output ids. Also returns each one's type id in the input, or -1."""
    matches = outputs[..., None] == batch.outputs[:, None]  # (texts, steps, words)
    is_sentence_start = np.diff(batch.sentences, axis=1, prepend=-1) != 0
    # A capital at the start of a sentence says little, so a later use in the text is preferred.
    preference = 1 + (batch.parts <= Part.SOURCE) * (2 - is_sentence_start)
    positions, is_present = (matches * preference[:, None]).argmax(axis=2), matches.any(axis=2)
    types = np.take_along_axis(batch.types, positions, 1)
    contexts = 1 + 2 * corpus.is_glued[types] + np.take_along_axis(is_sentence_start, positions, 1)
    words = np.where(outputs < output_size, outputs, UNKNOWN)
    return TruecaserInputs(
        words, np.where(is_present, corpus.shape_ids[types], _ABSENT_SHAPE), is_present * contexts
    ), np.where(is_present, types, -1)


def apply_form(form: int, input_word: Word, default_word: Word) -> str:
    spelling = input_word.spelling
    if input_word.key == UNKNOWN_MARKER or form == Form.AS_INPUT:
        return spelling
    if form == Form.DEFAULT:
        return default_word.spelling
    if form == Form.CAPITALISED:
        return spelling.capitalize() if input_word.shape in (Shape.LOWER, Shape.UPPER) else spelling
    return spelling.lower() if form == Form.LOWER else spelling.upper()


class TargetForms:
    """Which forms produce a reference's spelling. The result for each pair of types is cached."""

    def __init__(self, corpus: TokenizedCorpus, vocabulary: Sequence[Word]) -> None:
        self._words, self._default_words = corpus.words, {word.key: word for word in vocabulary}
        self._cache: dict[tuple[int, int], list[bool]] = {}

    def __call__(self, target_types: np.ndarray, input_types: np.ndarray) -> np.ndarray:
        """(texts, steps) type ids, -1 for none -> (texts, steps, forms)."""
        base = len(self._words) + 1
        pair_ids, inverse = np.unique((target_types + 1) * base + input_types + 1, return_inverse=True)
        pairs = zip((pair_ids // base - 1).tolist(), (pair_ids % base - 1).tolist(), strict=True)
        return np.array([self._cache.get(pair) or self._compute_form_mask(*pair) for pair in pairs])[inverse]

    def _compute_form_mask(self, target_type: int, input_type: int) -> list[bool]:
        target = self._words[target_type]
        default_word = self._default_words.get(target.key)
        word = self._words[input_type] if input_type >= 0 else default_word
        mask = [
            bool(
                target_type >= 0 and word and apply_form(form, word, default_word or word) == target.spelling
            )
            for form in Form
        ]
        self._cache[target_type, input_type] = mask
        return mask
