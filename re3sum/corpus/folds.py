"""Cross-validation folds in which a text and its near-duplicates stay together.

Near-duplicates are found by MinHash (Broder 1997) over word bigrams, without comparing all pairs of rows.
"""

import heapq

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from re3sum.corpus.splitting import hash_sources
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.text.lexicon import Lexicon
from re3sum.text.terms import extract_terms

MIN_JACCARD_SIMILARITY = 0.2  # Of word bigrams, for two sources to share a group.

_HASH_COUNT = 128
_DEV_FRACTION = 0.1
_BATCH_BYTES = 1 << 20  # Of text, so that its hashes fit in the CPU cache.
_BATCH_PAIRS = 1 << 16


def split_fold(records: pa.Table, folds: int, fold: int, seed: int) -> dict[str, pa.Table]:
    """Train, dev and test, each in the archive's order. Test is `fold`, which counts from 1.

    Dev is the next fold, as in Nema et al. 2017, or a tenth of the rows where that is less.
    """
    if folds < 2 or not 1 <= fold <= folds:
        raise InputError(
            f"There is no fold {fold} of {folds}. Set data.folds to 2 or more, and data.fold from 1 to that."
        )
    row_groups = group_near_duplicates(records, max(len(records) // (2 * folds), 2))
    group_sizes = np.bincount(row_groups)
    if len(group_sizes) < max(folds, 3):
        raise InputError(
            f"With copies kept together, the archive has {len(group_sizes):,} different texts: too few for "
            f"{folds:,} folds. Lower data.folds, or give more pairs."
        )
    shuffled = np.random.default_rng(seed).permutation(len(group_sizes))
    group_folds = _assign_folds(group_sizes, shuffled, folds)
    is_test = group_folds == fold - 1
    next_fold_groups = shuffled[group_folds[shuffled] == fold % folds]
    dev_group_count = max(
        int(np.searchsorted(group_sizes[next_fold_groups].cumsum(), _DEV_FRACTION * len(records), "right")), 1
    )
    is_dev = np.zeros(len(group_sizes), bool)
    # Leave one group for training.
    is_dev[next_fold_groups[: min(dev_group_count, np.count_nonzero(~is_test) - 1)]] = True
    masks = {"train": ~(is_test | is_dev), "dev": is_dev, "test": is_test}
    return {name: records.filter(mask[row_groups]) for name, mask in masks.items()}


def group_near_duplicates(records: pa.Table, max_group_rows: int) -> np.ndarray:
    """(rows,) group numbers from 0. Rows with one source always share a group.

    Formulaic texts chain into one huge group. A group over `max_group_rows` loses its weakest edges.
    """
    _, first_indices, row_texts, text_row_counts = np.unique(
        hash_sources(records), return_index=True, return_inverse=True, return_counts=True
    )
    signatures = _compute_signatures(records["source"].take(first_indices), Lexicon(extract_terms))
    pairs, similarity = _find_similar_pairs(signatures)
    oversized_row_count = 0
    for threshold in [*np.linspace(MIN_JACCARD_SIMILARITY, 1, 17)[1:], np.inf, np.inf]:
        adjacency = coo_array(
            (np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(first_indices), len(first_indices))
        )
        text_groups = connected_components(adjacency, directed=False)[1]
        oversized = (np.bincount(text_groups, text_row_counts) > max_group_rows)[text_groups]
        if not oversized[pairs[0]].any():
            break
        oversized_row_count = oversized_row_count or int(text_row_counts[oversized].sum())
        keep_mask = ~oversized[pairs[0]] | (similarity >= threshold)
        pairs, similarity = pairs[:, keep_mask], similarity[keep_mask]
    if oversized_row_count:
        log.warning(
            f"{oversized_row_count:,} texts resemble each other in groups too large for a fold, "
            "so only the closest stay together. `pipeline compare` counts the near-copies that remain."
        )
    return text_groups[row_texts]


def _compute_signatures(texts: pa.ChunkedArray, lexicon: Lexicon) -> np.ndarray:
    """(texts, hashes) uint16. Two rows agree in a column as often as their texts' word pairs overlap."""
    if len(texts) > 1 and texts.nbytes > _BATCH_BYTES:
        halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
        return np.concatenate([_compute_signatures(half, lexicon) for half in halves])
    words, rng = lexicon.encode(texts), np.random.default_rng(0)
    ids = words.values.astype(np.uint64) + np.uint64(1)
    # A text's first word pairs with nothing, so a text of one word has a pair too.
    pairs = ids | (np.roll(ids, 1) * (words.positions > 0)) << np.uint64(32)
    pairs *= np.uint64(0x9E3779B97F4A7C15)
    pairs ^= pairs >> np.uint64(31)  # Multiplying alone would leave neighbouring ids related.
    is_nonempty = words.lengths > 0
    signatures = np.zeros((_HASH_COUNT, len(texts)), np.uint16)
    for column, multiplier in zip(
        signatures, rng.integers(2**63, size=_HASH_COUNT, dtype=np.uint64) * 2 + 1, strict=True
    ):
        min_hashes = np.minimum.reduceat(pairs * multiplier, words.offsets[:-1][is_nonempty])
        column[is_nonempty] = (min_hashes >> np.uint64(16)).astype(np.uint16)
    return np.ascontiguousarray(signatures.T)


def _find_similar_pairs(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(2, edges) row indices and their (edges,) estimated similarity, at least MIN_JACCARD_SIMILARITY.

    Sorting by four hashes at a time puts similar rows next to each other, and only neighbours are compared.
    """
    row_count, pair_keys = len(signatures), []
    for start in range(_HASH_COUNT):
        keys = signatures.take(range(start, start + 4), axis=1, mode="wrap").view("<u8")[:, 0]
        order = np.argsort(keys, kind="stable")
        leading = keys[order] >> np.uint64(32)
        indices = np.flatnonzero(leading[1:] == leading[:-1])
        for batch in np.array_split(indices, len(indices) // _BATCH_PAIRS + 1):
            pairs = np.sort([order[batch], order[batch + 1]], axis=0)
            pair_keys.append(
                (pairs[0] * row_count + pairs[1])[
                    _estimate_similarity(signatures, pairs) >= MIN_JACCARD_SIMILARITY
                ]
            )
        if start % 16 == 15:  # Close duplicates recur in most rounds.
            pair_keys = [np.unique(np.concatenate(pair_keys))]
    pairs = np.stack(np.divmod(pair_keys[0], max(row_count, 1)))
    batches = np.array_split(pairs, pairs.shape[1] // _BATCH_PAIRS + 1, axis=1)
    return pairs, np.concatenate([_estimate_similarity(signatures, batch) for batch in batches])


def _estimate_similarity(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.count_nonzero(signatures[pairs[0]] == signatures[pairs[1]], axis=1) / _HASH_COUNT


def _assign_folds(sizes: np.ndarray, shuffled: np.ndarray, folds: int) -> np.ndarray:
    """(groups,) folds from 0: the largest group first, each to the fold with the fewest rows so far."""
    group_folds = np.empty(len(sizes), np.int64)
    loads = [(0, fold) for fold in range(folds)]
    order = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        load, fold = loads[0]
        group_folds[group] = fold
        heapq.heapreplace(loads, (load + size, fold))
    return group_folds
