import json

import numpy as np
import pytest

from re3sum.eval.quality import compute_statistics, group_by_length

SOURCES = ["Floods closed roads in New York today.", "Talks with Norway failed. Roads stay open."]
REFERENCES = ["Floods close roads", "Talks fail"]


def test_lengths_short_summaries_and_copying():
    actual = compute_statistics(["Floods in the city", "TALKS!"], SOURCES, ["Floods close roads", "a b c d"])
    assert actual == {
        "len_dif": 2,
        "len_dif_std": 1,
        "less_3": 1,
        "copy": pytest.approx(200 / 3),
        "new_ne": 0,
    }
    assert json.loads(json.dumps(actual)) == actual


@pytest.mark.parametrize(
    ("summary", "reference", "expected_count"),
    [
        ("Talks with Norway fail", "Talks fail", 0),
        ("Talks with New York fail", "Talks fail", 1),
        ("TALKS WITH NEW YORK FAIL", "Talks fail", 1),
        ("york talks in new york", "Talks fail", 2),
        ("Talks with New York fail", "New York talks fail", 0),
        ("Floods Closed Talks", "Talks fail", 0),
    ],
)
def test_a_new_name_is_in_neither_source_nor_reference(summary, reference, expected_count):
    assert compute_statistics(["", summary], SOURCES, ["", reference])["new_ne"] == expected_count / 2


@pytest.mark.parametrize("source", ["talks with norway", "TALKS WITH NORWAY", "talks with UNK", "東京で地震"])
def test_sources_without_case_have_no_names(source):
    assert compute_statistics(["Norway"], [source], ["talks"])["new_ne"] is None


def test_unspaced_scripts_count_by_character():
    actual = compute_statistics(["東京大雨"], ["東京で地震"], ["地震"])
    assert (actual["len_dif"], actual["less_3"], actual["copy"]) == (2, 0, 50)


def test_statistics_of_empty_input_are_none():
    assert set(compute_statistics([], [], []).values()) == {None, 0}
    assert compute_statistics(["", "the"], SOURCES, REFERENCES)["copy"] is None
    assert group_by_length([], []) == []


def test_bins_are_even_and_in_order():
    lengths = np.random.default_rng(0).permutation(100)
    assert group_by_length(lengths, 2 * lengths, bins=2) == [
        {"shortest": 0, "longest": 49, "count": 50, "mean": 49},
        {"shortest": 50, "longest": 99, "count": 50, "mean": 149},
    ]


def test_rows_of_one_length_share_a_bin():
    actual = group_by_length([7] * 8 + [1, 9], range(10))
    assert [(row["shortest"], row["longest"], row["count"]) for row in actual] == [
        (1, 1, 1),
        (7, 7, 8),
        (9, 9, 1),
    ]


def test_unequal_lengths_raise():
    with pytest.raises(ValueError, match="2 lengths but 1"):
        group_by_length([1, 2], [0.5])
    with pytest.raises(ValueError, match="longer"):
        compute_statistics(["a"], SOURCES, REFERENCES)
