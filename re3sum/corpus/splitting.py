"""Splitting dev and test rows off an archive, so that no source is on both sides."""

import numpy as np
import pyarrow as pa

from re3sum.corpus.records import hash_texts

HELD_OUT_FRACTION = 0.05
MAX_HELD_OUT_ROWS = 1_000
MIN_ROWS_TO_SPLIT = 3


def split_records(
    records: pa.Table, dates: np.ndarray | None, dev: bool, test: bool, seed: int
) -> dict[str, pa.Table]:
    """Train, dev and test, each in the archive's order. With `dates`, test is newest and dev next newest."""
    splits = {"train": records, "dev": records.schema.empty_table(), "test": records.schema.empty_table()}
    requested_splits = [name for name, is_requested in (("test", test), ("dev", dev)) if is_requested]
    if not requested_splits or len(records) < MIN_ROWS_TO_SPLIT:
        return splits
    # Groups are numbered in the order of their seeded hashes, which is already a shuffle.
    _, row_groups, group_sizes = np.unique(
        hash_sources(records, seed), return_inverse=True, return_counts=True
    )
    remaining_groups = np.arange(len(group_sizes)) if dates is None else _sort_newest_first(row_groups, dates)
    target_rows = min(max(round(HELD_OUT_FRACTION * len(records)), 1), MAX_HELD_OUT_ROWS)

    # A source that fills much of the archive is held out only if no other remains, smallest first.
    is_large = group_sizes > max(2 * target_rows, min(len(records) // 5, MAX_HELD_OUT_ROWS))
    remaining_groups = remaining_groups[np.argsort((group_sizes * is_large)[remaining_groups], kind="stable")]
    for position, name in enumerate(requested_splits):
        required_count = (
            np.searchsorted(np.cumsum(group_sizes[remaining_groups[:target_rows]]), target_rows) + 1
        )
        later_split_count = len(requested_splits) - position - 1
        available_count = np.count_nonzero(~is_large[remaining_groups[:-1]]) - later_split_count
        count = max(min(int(required_count), int(available_count)), 1)
        count = min(count, len(remaining_groups) - 1)  # Leave one group for training.
        splits[name] = records.filter(np.isin(row_groups, remaining_groups[:count]))
        remaining_groups = remaining_groups[count:]
    splits["train"] = records.filter(np.isin(row_groups, remaining_groups))
    return splits


def hash_sources(records: pa.Table, seed: int = 0) -> np.ndarray:
    """(rows,) uint64, equal where sources differ only in case and spacing."""
    return hash_texts(records["source"], lambda source: f"{seed} {''.join(source.casefold().split())}")


def mask_truncated_rows(texts: pa.Table) -> np.ndarray:
    """(texts,) True where `data.max_words` reduced the source, so that it no longer hashes to `origin`."""
    if "origin" not in texts.column_names:
        return np.zeros(len(texts), bool)
    return hash_sources(texts) != texts["origin"].to_numpy()


def _sort_newest_first(row_groups: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """(groups,) by their newest row. Of two equal dates the later row is newer, and NaT is oldest."""
    groups = row_groups[np.argsort(dates.view(np.int64), kind="stable")[::-1]]
    return np.argsort(np.unique(groups, return_index=True)[1])
