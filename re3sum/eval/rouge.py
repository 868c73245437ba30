"""ROUGE-1, -2, -L and -Lsum of texts against one or more references each (Lin 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from re3sum.errors import InputError
from re3sum.eval.ngrams import count_ngram_overlap, count_ngrams
from re3sum.eval.subsequences import SplitTexts, count_lcs_hits
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.text.lexicon import to_arrow
from re3sum.text.ragged import Ragged, compute_offsets
from re3sum.threads import map_slices

METRICS = ("rouge1", "rouge2", "rougeL", "rougeLsum")

_NGRAM_OF_METRIC = [0, 1, 0, 0]  # Each metric divides by a count of words (0) or of bigrams (1).
_PAIR_BATCH_SIZE = 8192


@dataclass(frozen=True)
class RougeSettings:
    stem: bool = True
    byte_limit: int | None = None  # Truncates hypotheses and references, as in ROUGE-1.5.5.
    # "best": the reference with the highest F1, per metric, as in rouge-score.
    # "pooled": hits and lengths summed over the references, as in ROUGE-1.5.5.
    combine: Literal["best", "pooled"] = "best"

    def __post_init__(self) -> None:
        if self.byte_limit is not None and self.byte_limit < 1:
            raise InputError(f"The byte limit is {self.byte_limit}. Give 1 or more, or no limit.")
        if self.combine not in ("best", "pooled"):
            raise InputError(f"References cannot be combined as {self.combine!r}. Choose best or pooled.")

    @property
    def signature(self) -> str:
        return f"stem:{'porter' if self.stem else 'no'}|bytes:{self.byte_limit or 'all'}|refs:{self.combine}"


@dataclass(frozen=True)
class Scores:
    """Scores for each row. The methods take a name from METRICS and give (rows,) values in 0..100."""

    settings: RougeSettings
    table: np.ndarray  # (rows, metrics, 3): precision, recall and F1 in 0..100
    exact: np.ndarray  # (rows,) bool: the hypothesis is one of its references, white space aside

    def __len__(self) -> int:
        return len(self.table)

    def precision(self, name: str) -> np.ndarray:
        return self.table[:, METRICS.index(name), 0]

    def recall(self, name: str) -> np.ndarray:
        return self.table[:, METRICS.index(name), 1]

    def f1(self, name: str) -> np.ndarray:
        return self.table[:, METRICS.index(name), 2]

    def headline(self) -> dict[str, float]:
        """Mean F1 of the three metrics that papers report."""
        return {name: float(self.f1(name).mean()) for name in METRICS[:3]}


_DEFAULT_SETTINGS = RougeSettings()


def score(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    settings: RougeSettings = _DEFAULT_SETTINGS,
) -> Scores:
    """Score hypothesis i against the texts `references[i]`. For ROUGE-Lsum, each line is a sentence."""
    counts = _count_references(hypotheses, references)
    row_starts = compute_offsets(counts)[:-1]  # Into the (hypothesis, reference) pairs.
    row_indices = np.repeat(np.arange(len(counts)), counts)
    texts = [*hypotheses, *chain.from_iterable(references)]
    if settings.byte_limit:
        texts = [_truncate_bytes(text, settings.byte_limit) for text in texts]
    hits, sizes = _count_matches(texts, row_indices, np.arange(len(counts), len(texts)), settings.stem)

    if settings.combine == "pooled":
        table = _compute_ratios(np.add.reduceat(hits, row_starts), np.add.reduceat(sizes, row_starts))
    else:
        table = _select_best_reference(_compute_ratios(hits, sizes), row_indices, row_starts)

    exact = np.zeros(len(counts), bool)
    for pair in np.flatnonzero(2 * hits[:, 0] == sizes[:, 0].sum(axis=1)):  # Only these can be equal.
        exact[row_indices[pair]] |= texts[row_indices[pair]].split() == texts[len(counts) + pair].split()
    return Scores(settings, 100 * table, exact)


def _count_references(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    if len(hypotheses) != len(references) or len(references) == 0:
        raise InputError(
            f"There are {len(hypotheses):,} hypotheses and {len(references):,} rows of references. "
            "Give at least one hypothesis, and a row of references for each."
        )
    for row, texts in enumerate(references, 1):
        if isinstance(texts, str) or len(texts) == 0:
            raise InputError(
                f"Row {row:,} has {texts!r} as its references. Give a list of one or more texts."
            )
    return np.fromiter(map(len, references), np.int64, len(references))


def _truncate_bytes(text: str, byte_limit: int) -> str:
    """Keep `byte_limit` UTF-8 bytes, without splitting a character. Line breaks do not count."""
    lines = []
    for line in text.split("\n"):
        truncated = line.strip().encode()[:byte_limit]
        byte_limit -= len(truncated)
        lines.append(truncated.decode(errors="ignore"))
    return "\n".join(lines).strip()


def _count_matches(
    texts: list[str], hypotheses: np.ndarray, references: np.ndarray, stem: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return hits (pairs, metrics) and both sides' sizes (pairs, metrics, 2), for pairs of text indices."""
    lexicon = create_rouge_lexicon(stem)
    lines = pc.split_pattern(to_arrow(texts), "\n")
    sentences = lexicon.encode(lines.flatten())
    split = SplitTexts(sentences.values, sentences.offsets, lines.offsets.to_numpy())
    tokens = Ragged(split.tokens, split.sentence_starts[split.text_starts])

    def count_hits(batch: slice) -> np.ndarray:
        ngrams, _ = count_ngram_overlap(tokens, tokens.take(references[batch]), hypotheses[batch, None])
        return np.hstack(
            [ngrams[:, 0], count_lcs_hits(split, hypotheses[batch], references[batch], len(lexicon))]
        )

    sizes = count_ngrams(tokens.lengths)[:, _NGRAM_OF_METRIC]
    hits = np.concatenate(map_slices(count_hits, len(references), _PAIR_BATCH_SIZE))
    return hits, np.stack([sizes[hypotheses], sizes[references]], axis=-1)


def _compute_ratios(hits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(..., 3) precision, recall and F1, rounded as in rouge-score so that ties resolve identically."""
    precision, recall = hits / np.maximum(sizes[..., 0], 1), hits / np.maximum(sizes[..., 1], 1)
    f1 = 2 * precision * recall / np.where(hits > 0, precision + recall, 1)
    return np.stack([precision, recall, f1], axis=-1)


def _select_best_reference(ratios: np.ndarray, row_indices: np.ndarray, row_starts: np.ndarray) -> np.ndarray:
    """(pairs, metrics, 3) -> (rows, metrics, 3), from the first pair with the row's highest F1."""
    f1 = ratios[..., 2]
    is_best = f1 == np.maximum.reduceat(f1, row_starts)[row_indices]
    best_pairs = np.minimum.reduceat(np.where(is_best, np.arange(len(f1))[:, None], len(f1)), row_starts)
    return ratios[best_pairs, np.arange(len(METRICS))]
