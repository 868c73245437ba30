"""Fitting the constraints to an archive: which of its words are names, common words and house style."""

from dataclasses import asdict
from typing import Any

import numpy as np

from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.retrieval.evidence import find_first_positions
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.constraints.word_classes import is_number
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.ragged import Ragged
from re3sum.text.spans import is_capitalized
from re3sum.text.words import FULL_STOPS, UNKNOWN_MARKER, Shape, get_bracket_direction

_MAX_SAMPLE_WORDS = 6_000_000
_MIN_CASED_TEXT_FRACTION = 0.2  # With fewer texts that have capitals, lower case says nothing about a word.
_MIN_NAME_CAPITAL_FRACTION = 0.6  # Of a word's uses inside a sentence.
# A summary that copies less than this, and no name, is about something that its text leaves out.
_MIN_GROUNDED_FRACTION = 1 / 3
# A word is house style if summaries introduce it this often and in this fraction of its uses, unless one name
# accounts for _MAX_SINGLE_NAME_FRACTION of the introductions.
_MIN_STYLE_COUNT, _MIN_STYLE_FRACTION, _MAX_SINGLE_NAME_FRACTION = 3, 0.2, 0.7
# An alias is in this many, and this share, of the summaries of a name's texts; fewer with the same initial.
_MIN_ALIAS_COUNT, _MIN_ALIAS_FRACTION, _MIN_SAME_INITIAL_FRACTION = 3, 0.6, 0.3
# A lower-case word is a name if summaries copy it from this fraction of its texts and rarely introduce it.
_MIN_COPY_RATE, _MAX_INTRODUCED_FRACTION = 0.5, 0.05
_PREFIX_LENGTH = 4


def fit_constraints(corpus: TokenizedCorpus) -> tuple[TargetStatistics, FaithfulnessConstraint]:
    rows = sample_statistics_rows(corpus)
    return TargetStatistics.from_corpus(corpus, rows), _fit_faithfulness(corpus, rows)


def serialize_constraints(statistics: TargetStatistics, constraint: FaithfulnessConstraint) -> dict[str, Any]:
    """Return their entries in `model.json`. The keys are part of the stored format."""
    return {"habits": statistics.to_metadata(), "guard": asdict(constraint)}


def deserialize_constraints(metadata: dict[str, Any]) -> tuple[TargetStatistics, FaithfulnessConstraint]:
    return TargetStatistics.from_metadata(metadata["habits"]), FaithfulnessConstraint(**metadata["guard"])


def sample_statistics_rows(corpus: TokenizedCorpus) -> np.ndarray:
    """All rows, or an even sample of a large archive."""
    return np.arange(0, len(corpus.texts), len(corpus.texts.values) // _MAX_SAMPLE_WORDS + 1)


def filter_references(constraint: FaithfulnessConstraint, corpus: TokenizedCorpus) -> Ragged:
    """The references to train on. One whose subject the text never names loses its unsupported words.

    A model that had learnt to start with a name there would substitute any allowed word for it.
    """
    references, row_indices = corpus.references, corpus.references.row_indices
    if not constraint.names:
        return references
    is_copied = _mask_copied_words(references, corpus.texts, corpus)
    is_unsupported = (
        np.array(list(map(constraint.needs_support, corpus.words)))[references.values] & ~is_copied
    )
    is_word = corpus.word_sizes[references.values] > 0
    words = Ragged(is_unsupported, references.offsets).filter(is_word)
    lacks_subject = np.bincount(words.row_indices, words.values & (words.positions == 0), len(words)) > 0
    lacks_subject &= _compute_word_fraction(is_copied, references, corpus) < 0.5
    is_name = np.array([constraint.is_known_name(word.key) for word in corpus.words])
    lacks_subject &= corpus.texts.filter(is_name[corpus.texts.values]).lengths < 2
    mask = ~lacks_subject[row_indices] | (is_word & ~is_unsupported & ~corpus.is_glued[references.values])
    is_empty = np.bincount(row_indices, mask, len(references)) == 0
    return references.filter(mask | is_empty[row_indices])


def _fit_faithfulness(corpus: TokenizedCorpus, rows: np.ndarray) -> FaithfulnessConstraint:
    """Masks and counts are (keys,)."""
    texts, summaries = corpus.texts.take(rows), corpus.references.take(rows)
    words = {word.key: word for word in corpus.words}.values()  # In the order of `corpus.keys`.
    is_numeric = np.array([is_number(word) or word.key == UNKNOWN_MARKER for word in words])
    capital_counts, lowercase_counts = (
        _count_keys(texts.filter(mask).map_values(corpus.key_ids), corpus)
        for mask in _mask_cases(corpus, texts)
    )
    is_name = (
        capital_counts > _MIN_NAME_CAPITAL_FRACTION * (capital_counts + lowercase_counts)
    ) & ~is_numeric
    is_style = _mask_house_style(corpus, texts, summaries, is_name)

    text_keys = _get_distinct_keys(texts, corpus)
    introduced_keys = _get_distinct_keys(
        summaries.filter(~_mask_copied_words(summaries, texts, corpus)), corpus
    )
    text_counts, introduced_counts = _count_keys(text_keys, corpus), _count_keys(introduced_keys, corpus)
    summary_counts = _count_keys(_get_distinct_keys(summaries, corpus), corpus)
    is_specific = np.array([word.size > 0 for word in words]) & ~is_numeric & (2 * text_counts < len(rows))

    may_have_alias = ((lowercase_counts == 0) & ~is_style | is_name) & is_specific
    name_ids, alias_ids, pair_counts = _count_pairs(
        text_keys.filter(may_have_alias[text_keys.values]), introduced_keys
    )
    pair_fractions, initials = pair_counts / text_counts[name_ids], np.array([key[:1] for key in corpus.keys])
    # A word that is usually copied is a name itself, and another name must not support it.
    is_alias = (initials[name_ids] == initials[alias_ids]) & (2 * introduced_counts > summary_counts)[
        alias_ids
    ]
    is_alias &= pair_fractions >= _MIN_SAME_INITIAL_FRACTION
    is_alias |= (pair_counts >= _MIN_ALIAS_COUNT) & (pair_fractions >= _MIN_ALIAS_FRACTION)
    is_alias &= ~is_numeric[alias_ids]
    has_single_name = pair_counts >= _MAX_SINGLE_NAME_FRACTION * introduced_counts[alias_ids]
    is_style[alias_ids[is_alias & has_single_name & (is_name[name_ids] | ~is_name.any())]] = False

    is_free = ((lowercase_counts > 0) & ~is_name | is_style) & ~is_numeric
    is_alias &= ~is_free[alias_ids]
    aliases: dict[str, list[str]] = {}
    for name_id, alias_id in zip(name_ids[is_alias], alias_ids[is_alias], strict=True):
        aliases.setdefault(corpus.keys[name_id], []).append(corpus.keys[alias_id])
    is_copied = is_free & is_specific & (summary_counts >= _MIN_COPY_RATE * text_counts)
    is_copied &= introduced_counts <= _MAX_INTRODUCED_FRACTION * summary_counts
    free, names, copied = (
        [corpus.keys[key_id] for key_id in np.flatnonzero(mask)] for mask in (is_free, is_name, is_copied)
    )
    return FaithfulnessConstraint(free, names, aliases, [key for key in copied if key not in FUNCTION_WORDS])


def _mask_house_style(
    corpus: TokenizedCorpus, texts: Ragged, summaries: Ragged, is_name: np.ndarray
) -> np.ndarray:
    """(keys,) the words that summaries often introduce."""
    # Words with the same prefix, such as a country and its adjective, count as copied.
    _, prefix_ids = np.unique([word.key[:_PREFIX_LENGTH] for word in corpus.words], return_inverse=True)
    is_copied = find_first_positions(summaries.map_values(prefix_ids), texts.map_values(prefix_ids)) >= 0
    is_copied_name = is_copied & is_name[corpus.key_ids[summaries.values]]
    is_grounded = _compute_word_fraction(is_copied, summaries, corpus) >= _MIN_GROUNDED_FRACTION
    is_grounded |= _compute_word_fraction(is_copied_name, summaries, corpus) > 0
    if is_grounded.mean() < 0.5:  # The archive paraphrases as a rule.
        is_grounded[:] = True
    is_counted = is_grounded[summaries.row_indices]
    directions = np.array([get_bracket_direction(word.key) for word in corpus.words])[summaries.values]
    is_bracketed = (np.roll(directions, 1) > 0) & (np.roll(directions, -1) < 0)
    introduced_counts, use_counts, bracketed_counts = (
        _count_keys(_get_distinct_keys(summaries.filter(mask), corpus), corpus)
        for mask in (is_counted & ~is_copied, is_counted, is_bracketed)
    )
    is_style = introduced_counts >= np.maximum(_MIN_STYLE_COUNT, _MIN_STYLE_FRACTION * use_counts)
    return (
        is_style & ~is_name & (2 * bracketed_counts < introduced_counts)
    )  # Alone in brackets, it is a code.


def _get_distinct_keys(type_ids: Ragged, corpus: TokenizedCorpus) -> Ragged:
    key_ids = type_ids.map_values(corpus.key_ids)
    return key_ids.filter(find_first_positions(key_ids, key_ids) == key_ids.positions)


def _count_keys(key_ids: Ragged, corpus: TokenizedCorpus) -> np.ndarray:
    return np.bincount(key_ids.values, minlength=len(corpus.keys))


def _mask_copied_words(summaries: Ragged, texts: Ragged, corpus: TokenizedCorpus) -> np.ndarray:
    """(summary words,) True where the row's text has the word's stem."""
    return find_first_positions(summaries.map_values(corpus.stem_ids), texts.map_values(corpus.stem_ids)) >= 0


def _compute_word_fraction(mask: np.ndarray, summaries: Ragged, corpus: TokenizedCorpus) -> np.ndarray:
    """(summaries,) the fraction of words, without punctuation, where the (summary words,) `mask` is True."""
    is_word, row_indices = corpus.word_sizes[summaries.values] > 0, summaries.row_indices
    word_counts = np.bincount(row_indices, is_word, len(summaries))
    return np.bincount(row_indices, is_word & mask, len(summaries)) / np.maximum(word_counts, 1)


def _mask_cases(corpus: TokenizedCorpus, texts: Ragged) -> tuple[np.ndarray, np.ndarray]:
    """(text words,) masks of words capitalised inside a sentence and in lower case, in mixed-case texts."""
    is_capital = np.array([is_capitalized(word) and word.key != UNKNOWN_MARKER for word in corpus.words])
    is_boundary = np.array([word.key in FULL_STOPS + '":' for word in corpus.words])
    is_capital, is_lowercase = is_capital[texts.values], corpus.shape_ids[texts.values] == Shape.LOWER
    cased_fraction = (np.bincount(texts.row_indices, is_capital, len(texts)) > 0).mean()
    has_case = (np.bincount(texts.row_indices, is_lowercase, len(texts)) > 0)[texts.row_indices]
    has_case &= cased_fraction > _MIN_CASED_TEXT_FRACTION
    is_inside_sentence = ~is_boundary[np.roll(texts.values, 1)] & (texts.positions > 0)
    return is_capital & is_inside_sentence & has_case, is_lowercase & has_case


def _count_pairs(first: Ragged, second: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a value of `first` and one of `second` that share a row, with its row count."""
    repeated = first.take(second.row_indices)
    packed = repeated.values.astype(np.int64) << 32 | second.values[repeated.row_indices]
    pairs, counts = np.unique(packed, return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, counts
