import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re3sum.corpus.records import make_records
from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.text.words import UNKNOWN_MARKER, join_words, tokenize_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NWA's 66.3 pct in the U.S.", ["NWA", "'s", "66.3", "pct", "in", "the", "U.S."]),
        ("AT&T <T.N> won't pay $1,200.", ["AT&T", "<", "T.N", ">", "won't", "pay", "$", "1,200", "."]),
        ("cross-site CVE-2024-1 1987/88 -5", ["cross", "-", "site", "CVE-2024-1", "1987/88", "-5"]),
        ("#.# <unk> --", ["#.#", "<unk>", "--"]),
        ("東京で3人、AKB48", ["東", "京", "で", "3", "人", "、", "AKB48"]),
    ],
)
def test_names_and_numbers_stay_whole(text, expected):
    assert [word.spelling for word in tokenize_text(text)] == expected


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_tokenization_is_reversible(text):
    words = tokenize_text(text)
    assert join_words([word.spelling for word in words], [word.glued for word in words]) == " ".join(
        text.split()
    )


def test_keys_ignore_case_and_stems_ignore_endings():
    upper, lower, other = tokenize_text("RISES rises rise")
    assert upper.key == lower.key != other.key
    assert lower.stem == other.stem


def test_every_spelling_of_the_unknown_marker_is_one_key():
    assert {word.key for word in tokenize_text("<unk> UNK [UNK]")} == {UNKNOWN_MARKER}


def test_a_text_is_its_query_then_its_source():
    corpus = TokenizedCorpus(
        make_records(["Oil fell."], queries=["Why oil?"]), make_records(["Gold rose."], ["Gold up"])
    )
    assert [corpus.words[type_id].spelling for type_id in corpus.texts[0]] == [
        "Why",
        "oil",
        "?",
        "Oil",
        "fell",
        ".",
    ]
    assert corpus.query_lengths.tolist() == [3]
    assert corpus.references.lengths.tolist() == [0]
