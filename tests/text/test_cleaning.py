import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re3sum.errors import InputError
from re3sum.text.cleaning import MAX_CHARACTERS, MAX_WORDS, clean_text


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (" cafe\u0301\xa0open\r\nlate\r ", "café open\nlate"),
        ("<s> one . <eos> <s> two . <eos>\n", "one . two ."),
        ("<s> <eos>", ""),
        ("<s>struck</s> and <NWA>", "<s>struck</s> and <NWA>"),
        ("\ufeff\x1b[32mgreen\x1b[0m\0\0", "green"),
        ("15 ㎡ 👩\u200d🔧", "15 ㎡ 👩\u200d🔧"),
    ],
)
def test_cleaning(raw, expected):
    assert clean_text(raw, "text 1") == expected


def test_texts_at_the_limits_pass():
    for text in ("ab " * MAX_WORDS, "é" * MAX_CHARACTERS):
        assert clean_text(text, "text 1") == text.strip()


@pytest.mark.parametrize(
    ("make_text", "message"),
    [
        (lambda: "a " * (MAX_WORDS + 1), "200,000 words"),
        (lambda: "a" * (MAX_CHARACTERS + 1), "limit is 4,000,000"),
        (lambda: "a" + "\u0301\u0316" * 100_000, "accents"),
        (lambda: "half \ud83d", r"surrogate U\+D83D"),
        (lambda: None, "found NoneType"),
        (lambda: b"bytes", "found bytes"),
    ],
)
def test_errors_name_the_location(make_text, message):
    with pytest.raises(InputError, match=f"^text 3: .*{message}"):
        clean_text(make_text(), "text 3")


@settings(derandomize=True, database=None, deadline=None)
@given(st.text())
def test_cleaning_is_idempotent_and_invariant_to_normalization_form(text):
    expected = clean_text(text, "text 1")
    assert (
        clean_text(expected, "text 1") == expected == clean_text(unicodedata.normalize("NFD", text), "text 1")
    )
