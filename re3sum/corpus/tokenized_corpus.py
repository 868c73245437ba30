"""The token arrays of a batch of texts and of the archived pairs that they may use."""

from collections.abc import Iterable
from copy import copy
from typing import Self

import numpy as np
import pyarrow as pa

from re3sum.corpus.records import build_search_texts
from re3sum.text.lexicon import Lexicon
from re3sum.text.words import parse_word, split_words


class TokenizedCorpus:
    """Rows hold type ids, one per spelling and spacing. Keys ignore both, and stems also ignore suffixes.

    Ids mean nothing outside this object: a model maps `keys` or `stems` to its own vocabulary.
    """

    def __init__(self, texts: pa.Table, archive: pa.Table) -> None:
        """`references` is filled only for texts that have a summary, as training and dev texts do."""
        lexicon = Lexicon(split_words)
        self.summaries = lexicon.encode(archive["summary"])
        self.precedents = lexicon.encode(build_search_texts(archive))
        self.query_lengths = lexicon.encode(texts["query"]).lengths
        if texts is archive:
            self.texts, self.references = self.precedents, self.summaries
        else:
            self.texts = lexicon.encode(build_search_texts(texts))  # The query, then the source.
            has_summaries = "summary" in texts.column_names
            self.references = lexicon.encode(texts["summary"] if has_summaries else [""] * len(texts))

        # The extra token keeps the arrays non-empty.
        self.words = [parse_word(token) for token in [*lexicon.words, "."]]
        self.keys, self.key_ids = _assign_ids(word.key for word in self.words)  # (types,)
        self.stems, self.stem_ids = _assign_ids(word.stem for word in self.words)  # (types,)
        self.shape_ids = np.array([word.shape for word in self.words], np.int64)  # (types,)
        self.word_sizes = np.array([word.size for word in self.words], np.float32)  # (types,)
        self.is_glued = np.array([word.glued for word in self.words], bool)  # (types,)

    def select_texts(self, rows: np.ndarray) -> Self:
        """Return the corpus of these texts only, without their references."""
        subset = copy(self)
        subset.texts, subset.query_lengths = self.texts.take(rows), self.query_lengths[rows]
        subset.references = self.references.take(rows, 0)
        return subset


def _assign_ids(names: Iterable[str]) -> tuple[list[str], np.ndarray]:
    ids_by_name: dict[str, int] = {}
    ids = np.array([ids_by_name.setdefault(name, len(ids_by_name)) for name in names], np.int32)
    return list(ids_by_name), ids
