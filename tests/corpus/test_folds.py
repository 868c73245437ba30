import random

import numpy as np
import pytest

from re3sum.corpus.folds import group_near_duplicates, split_fold
from re3sum.corpus.records import make_records
from re3sum.errors import InputError

WORDS = [f"w{number}" for number in range(3_000)]


def make_duplicate_groups(count):
    """Each text comes with a copy in capitals and two copies with a tenth of the words swapped."""
    rng, sources, ids = random.Random(0), [], []
    for group in range(count):
        words = rng.choices(WORDS, k=50)
        swapped = [
            [rng.choice(WORDS) if index % 10 == offset else word for index, word in enumerate(words)]
            for offset in (2, 7)
        ]
        sources += [" ".join(words).upper(), *map(" ".join, [words, *swapped])]
        ids += [f"{group}-{copy}" for copy in range(4)]
    return make_records(sources, ids=ids)


def get_ids(table):
    return table["id"].to_pylist()


def test_every_row_is_tested_once_and_duplicates_share_a_split():
    records, test_ids = make_duplicate_groups(100), []
    for fold in range(1, 6):
        splits = split_fold(records, 5, fold, 0)
        assert {name: len(table) for name, table in splits.items()} == {"train": 280, "dev": 40, "test": 80}
        assert sum(len({name.split("-")[0] for name in get_ids(table)}) for table in splits.values()) == 100
        test_ids += get_ids(splits["test"])
    assert sorted(test_ids) == sorted(get_ids(records))


def test_folds_are_deterministic_given_the_seed():
    records = make_duplicate_groups(30)
    first, repeated, other = (get_ids(split_fold(records, 3, 1, seed)["test"]) for seed in (0, 0, 1))
    assert first == repeated != other


def test_with_ten_folds_dev_is_the_next_fold():
    records = make_duplicate_groups(30)
    assert get_ids(split_fold(records, 10, 10, 0)["dev"]) == get_ids(split_fold(records, 10, 1, 0)["test"])


def test_formulaic_texts_do_not_become_one_group(caplog):
    rng, formula = random.Random(0), " ".join(WORDS[:20])
    texts = [f"{formula} {' '.join(rng.choices(WORDS, k=20))}" for _ in range(60)]
    groups = group_near_duplicates(make_records([*texts, *(f"{text} again" for text in texts)]), 12)
    assert np.bincount(groups).max() <= 12
    assert (groups[:60] == groups[60:]).all()
    assert "too large for a fold" in caplog.text


def test_duplicate_sources_stay_in_one_split():
    records = make_records(["The same meeting."] * 20 + ["One", "二つ", "...", "Four more words here"])
    for fold in (1, 2):
        splits = split_fold(records, 2, fold, 0).values()
        assert sorted(table["source"].to_pylist().count("The same meeting.") for table in splits) == [
            0,
            0,
            20,
        ]
        train, _, test = splits
        assert len(train) and len(test)


@pytest.mark.parametrize(
    ("count", "folds", "fold", "message"),
    [
        (9, 1, 1, "no fold"),
        (9, 3, 0, "no fold"),
        (9, 3, 4, "no fold"),
        (2, 2, 1, "too few"),
        (4, 5, 1, "too few"),
    ],
)
def test_invalid_fold_settings_raise(count, folds, fold, message):
    with pytest.raises(InputError, match=message):
        split_fold(make_records(WORDS[:count]), folds, fold, 0)
