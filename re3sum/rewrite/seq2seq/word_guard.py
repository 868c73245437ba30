"""The faithfulness constraint's rules for single words, as masks over a model's output ids."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from re3sum.neural.vocabulary import RESERVED
from re3sum.rewrite.constraints.base import SourceContext
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint, WordCheck
from re3sum.rewrite.constraints.polarity import is_negative
from re3sum.rewrite.constraints.word_classes import get_required_forms
from re3sum.text.casing import fold_dotted_i
from re3sum.text.words import UNKNOWN_MARKER, Word


class WordGuard:
    """Indexes `vocabulary`, so that a text costs no pass over all of it.

    The methods take one text's input sequence: its `words`, and their (words,) `output_ids`.
    """

    def __init__(self, constraint: FaithfulnessConstraint, vocabulary: Sequence[Word]) -> None:
        self._constraint, self._vocabulary = constraint, vocabulary
        self._needs_support = np.array([True] * RESERVED + list(map(constraint.needs_support, vocabulary)))
        self._is_marker = np.array([True] * RESERVED + [word.key == UNKNOWN_MARKER for word in vocabulary])
        self._negative_ids = [index for index, word in enumerate(vocabulary, RESERVED) if is_negative(word)]
        self._ids_by_form, self._ids_by_stem = (
            defaultdict[str, list[int]](list),
            defaultdict[str, list[int]](list),
        )
        for output_id, word in enumerate(vocabulary, RESERVED):
            self._ids_by_stem[word.stem].append(output_id)
            if self._needs_support[output_id]:
                for form in {fold_dotted_i(word.key), get_required_forms(word)[0]}:
                    self._ids_by_form[form].append(output_id)

    def mask_forbidden(
        self, context: SourceContext, words: Sequence[Word], output_ids: np.ndarray, id_count: int
    ) -> np.ndarray:
        """(id_count,) True for each output id that the constraint does not allow."""
        check = context.get_cached(WordCheck, self._constraint)
        is_forbidden = np.pad(
            self._needs_support, (0, id_count - len(self._needs_support)), constant_values=True
        )
        # Only for these ids can the result differ from `needs_support`.
        indexed_ids = [self._ids_by_form.get(form, ()) for form in check.supported_forms]
        indexed_ids += [self._ids_by_stem.get(stem, ()) for stem in check.contradicting_stems]
        for output_id in set[int]().union(*indexed_ids):
            is_forbidden[output_id] = not check.allows_word(self._vocabulary[output_id - RESERVED])
        is_forbidden[output_ids] = [not check.allows_word(word) for word in words]
        return is_forbidden

    def mask_markers(
        self, context: SourceContext, words: Sequence[Word], output_ids: np.ndarray, id_count: int
    ) -> np.ndarray:
        """`mask_forbidden` for `decode.guard=false`: only unknown-word markers that the text lacks."""
        is_forbidden = np.pad(self._is_marker, (0, id_count - len(self._is_marker)), constant_values=True)
        has_marker = any(word.key == UNKNOWN_MARKER for word in context.text)
        is_forbidden[output_ids] = [word.key == UNKNOWN_MARKER and not has_marker for word in words]
        return is_forbidden

    def find_negation_ids(
        self, context: SourceContext, words: Sequence[Word], output_ids: np.ndarray
    ) -> tuple[list[int], list[int]]:
        """The output ids of the words that the source negates, and of the words that can negate them."""
        negated_keys = context.get_cached(WordCheck, self._constraint).negated_keys
        if not negated_keys:
            return [], []
        negated_ids = output_ids[[word.key in negated_keys for word in words]].tolist()
        return negated_ids, [*self._negative_ids, *output_ids[list(map(is_negative, words))].tolist()]
