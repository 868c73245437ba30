"""Training-time augmentation of candidate lists."""

from dataclasses import replace

import numpy as np

from re3sum.retrieval.candidates import Candidates

_ORACLE_RATE = 0.08  # Of texts whose best candidate is moved first and marked as chosen, like a user's.
_EMPTY_RATE = 0.05  # Of texts with no candidates, as for a text with no word in common with the archive.
_MAX_DROP_RATE = 0.9


def augment_candidates(
    candidates: Candidates, oracle_ranks: np.ndarray, rng: np.random.Generator, use_dropout: bool = False
) -> tuple[Candidates, np.ndarray]:
    """Move some lists' (texts,) `oracle_ranks` first and empty some others. Also return the former's mask.

    `use_dropout` removes a random fraction of each list (candidate dropout). A training row has closer
    precedents than a new text, and a model that saw the same ones in every epoch would overfit to them.
    """
    draws, oracle_cells = rng.random(len(oracle_ranks)), (np.arange(len(oracle_ranks)), oracle_ranks)
    is_chosen, is_empty = draws < _ORACLE_RATE, draws > 1 - _EMPTY_RATE
    first_rows, scores = (
        np.where(is_chosen, candidates.rows[oracle_cells], -1),
        candidates.scores[oracle_cells],
    )
    if use_dropout:
        candidates = candidates.drop_masked(
            rng.random(candidates.rows.shape) < _MAX_DROP_RATE * rng.random((len(oracle_ranks), 1))
        )
    candidates = candidates.move_to_front(first_rows, scores)
    return replace(candidates, rows=np.where(is_empty[:, None], -1, candidates.rows)), is_chosen
