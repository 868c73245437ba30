import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re3sum.corpus.records import SCHEMA, make_records
from re3sum.corpus.splitting import split_records


def split_sources(sources, dates=None, dev=True, test=True, seed=0):
    splits = split_records(make_records(sources), dates, dev, test, seed)
    assert all(split.schema == SCHEMA for split in splits.values())
    return [splits[name]["source"].to_pylist() for name in ("train", "dev", "test")]


def make_distinct_sources(count):
    return [f"text {number}" for number in range(count)]


@pytest.mark.parametrize(
    ("row_count", "held_out_count"), [(1, 0), (2, 0), (3, 1), (200, 10), (30_000, 1_000)]
)
def test_split_sizes(row_count, held_out_count):
    assert list(map(len, split_sources(make_distinct_sources(row_count)))) == [
        row_count - 2 * held_out_count,
        held_out_count,
        held_out_count,
    ]


def test_only_requested_splits_are_created():
    assert list(map(len, split_sources(make_distinct_sources(100), dev=False))) == [95, 0, 5]
    assert list(map(len, split_sources(make_distinct_sources(100), test=False))) == [95, 5, 0]
    assert list(map(len, split_sources(make_distinct_sources(100), dev=False, test=False))) == [100, 0, 0]


def test_split_is_deterministic_given_the_seed():
    assert (
        split_sources(make_distinct_sources(100), seed=1)
        == split_sources(make_distinct_sources(100), seed=1)
        != split_sources(make_distinct_sources(100), seed=2)
    )


def test_the_newest_rows_are_held_out_and_undated_ones_train():
    dates = np.datetime64("2024-01-01") - np.arange(40).astype("timedelta64[D]")
    dates[0] = np.datetime64("NaT", "D")
    assert split_sources(make_distinct_sources(40), dates)[1:] == [["text 3", "text 4"], ["text 1", "text 2"]]


@pytest.mark.parametrize("seed", range(5))
def test_a_source_that_fills_the_archive_stays_in_train(seed):
    assert list(map(len, split_sources(["same"] * 100 + ["a", "b"], seed=seed))) == [100, 1, 1]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("aAb \n", max_size=4), min_size=1, max_size=60), st.booleans())
def test_splits_share_no_source_and_lose_no_row(sources, has_dates):
    splits = split_sources(sources, np.arange(len(sources)).astype("datetime64[D]") if has_dates else None)
    groups = [{"".join(source.lower().split()) for source in split} for split in splits]
    assert sorted(source for split in splits for source in split) == sorted(sources)
    assert sum(map(len, groups)) == len(set.union(*groups))
    assert all(splits) if len(set.union(*groups)) >= 3 else splits[0]
