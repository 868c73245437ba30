"""The logits processor: forbidden and boosted words, length limits, loops, negation and brackets."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from re3sum.neural.devices import to_device
from re3sum.neural.vocabulary import END, PAD
from re3sum.rewrite.seq2seq.beam_search import MASKED_LOG_PROB

_BOOST = 2.0  # In log probability. It outweighs a synonym; more would force in words that do not fit.


@dataclass(frozen=True)
class ConstraintProcessor:
    """Arrays, or tensors after `to_device`. Fields of shape (texts, any) are output ids padded with PAD."""

    is_forbidden: Any  # (texts, output ids)
    min_lengths: Any  # (texts,)
    max_lengths: Any  # (texts,)
    text_ids: Any  # (texts, words): the output ids of the query and source; PAD elsewhere
    no_repeat_ngram_size: int
    non_final_ids: Any  # (any,): a hypothesis cannot end with these
    negated_ids: Any  # (texts, any): allowed only after one of `negative_ids`
    negative_ids: Any  # (texts, any)
    opening_ids: Any  # (texts, any): brackets that one of `closing_ids` must close
    closing_ids: Any  # (texts, any)
    boosted_ids: Any  # (texts, any): preferred until they are in the prefix

    @property
    def max_length(self) -> int:
        return int(self.max_lengths.max())

    def to_device(self, device: torch.device) -> Self:
        return type(self)(**{name: to_device(value, device) for name, value in vars(self).items()})

    def process_logits(self, log_probs: Tensor, prefixes: Tensor, row_indices: Tensor) -> None:
        """`log_probs` is (rows, beams, output ids), and `prefixes` (rows, beams, steps) with END first."""
        length = prefixes.shape[-1] - 1
        is_full = (length >= self.max_lengths[row_indices])[:, None]
        opening_counts = _count_matches(prefixes, self.opening_ids[row_indices])
        is_open = opening_counts > _count_matches(prefixes, self.closing_ids[row_indices])
        is_incomplete = (prefixes[..., -1:] == self.non_final_ids).any(dim=2) | (is_open & ~is_full)
        is_incomplete |= (length < self.min_lengths[row_indices])[:, None]
        end_log_probs = log_probs[..., END].masked_fill(is_incomplete, MASKED_LOG_PROB)

        boosted_ids = self.boosted_ids[row_indices, None].expand(-1, prefixes.shape[1], -1)
        is_unused = (boosted_ids[..., None] != prefixes[:, :, None]).all(dim=3)
        log_probs.scatter_add_(2, boosted_ids, _BOOST * is_unused.to(log_probs))
        # On a CPU, addition is much faster than `masked_fill_`.
        log_probs += MASKED_LOG_PROB * (self.is_forbidden[row_indices] | is_full)[:, None]
        log_probs.scatter_(2, self._find_repeating_ids(prefixes, self.text_ids[row_indices]), MASKED_LOG_PROB)
        has_negative = _count_matches(prefixes, self.negative_ids[row_indices]) > 0
        for ids, is_allowed in ((self.negated_ids, has_negative), (self.closing_ids, is_open)):
            log_probs.scatter_(
                2, ids[row_indices, None].masked_fill(is_allowed[..., None], PAD), MASKED_LOG_PROB
            )
        log_probs[..., END] = end_log_probs

    def _find_repeating_ids(self, prefixes: Tensor, text_ids: Tensor) -> Tensor:
        """(rows, beams, any): the next ids that would repeat an n-gram, padded with PAD."""
        last_ids, size = prefixes[..., -1:], self.no_repeat_ngram_size
        # A word may occur twice in a row only if it does in the text, as in "Walla Walla".
        doubled_ids = text_ids[:, 1:].masked_fill(text_ids[:, 1:] != text_ids[:, :-1], PAD)
        may_double = (last_ids == doubled_ids[:, None]).any(dim=2, keepdim=True)
        if prefixes.shape[-1] > 1:
            may_double &= last_ids != prefixes[..., -2:-1]
        repeating_ids = [last_ids.masked_fill(may_double, PAD)]
        if prefixes.shape[-1] > 3:  # B after A B A.
            repeating_ids.append(prefixes[..., -2:-1].masked_fill(prefixes[..., -3:-2] != last_ids, PAD))
        if prefixes.shape[-1] >= size:
            ngrams = prefixes.unfold(2, size, 1)
            is_started = (ngrams[..., :-1] == prefixes[:, :, None, 1 - size :]).all(dim=3)
            repeating_ids.append(ngrams[..., -1].masked_fill(~is_started, PAD))
        return torch.cat(repeating_ids, dim=2)


def _count_matches(prefixes: Tensor, ids: Tensor) -> Tensor:
    """(rows, beams): how many ids of each prefix are among its row's (rows, any) `ids`."""
    return (prefixes[..., None] == ids[:, None, None]).any(dim=3).sum(dim=2)
