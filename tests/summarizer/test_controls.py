import pytest

from re3sum import Controls, InputError
from re3sum.summarizer.controls import parse_controls
from re3sum.text.phrases import contains_phrase, count_words


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"max_words": 0}, "controls.max_words"),
        ({"max_word": 3}, "controls.max_word"),
        ({"require": [" "]}, "a term is empty"),
        ({"where": "desk"}, "not COLUMN=VALUE"),
        ({"prefix": "Breaking news:", "forbid": "NEWS"}, "contains the forbidden term 'NEWS'"),
        ({"require": "three long words", "max_words": 2}, "exceeds the length limit"),
    ],
)
def test_invalid_controls_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        parse_controls(values)


def test_controls_are_hashable_and_round_trip_as_json():
    controls = Controls(require="pool", where=["desk=sport"], max_characters=60)
    assert {controls} == {Controls.model_validate_json(controls.model_dump_json())}


@pytest.mark.parametrize(
    ("text", "phrase", "expected"),
    [
        ("A Use-After-Free Flaw", "use after free", True),
        ("Whirlpool Closes", "pool", False),
        ("C++ Bug", "c++", True),
        ("東京都で地震", "地震", True),
    ],
)
def test_phrases_match_whole_words(text, phrase, expected):
    assert contains_phrase(text, phrase) == expected


def test_word_count():
    assert (count_words("Use-After-Free in U.S. code"), count_words("東京 2024")) == (4, 3)
