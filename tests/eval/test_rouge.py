import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from re3sum.errors import InputError
from re3sum.eval import rouge
from re3sum.eval.rouge import METRICS, RougeSettings, score

# Few words, so that repeats, ties between references and equally long subsequences are common.
pieces = st.sampled_from(["a ", "b ", "c ", "Runs ", "running-", "\n", "\r\n", ". "])
texts = st.lists(pieces, max_size=25).map("".join) | st.text(st.characters(codec="ascii"), max_size=20)


def assert_equals_rouge_score(hypotheses, references, stem=True):
    oracle = RougeScorer(METRICS, use_stemmer=stem)
    expected = [oracle.score_multi(*row) for row in zip(references, hypotheses, strict=True)]
    scores = score(hypotheses, references, RougeSettings(stem=stem))
    for name in METRICS:
        actual = np.column_stack([scores.precision(name), scores.recall(name), scores.f1(name)])
        np.testing.assert_allclose(actual / 100, [row[name] for row in expected], atol=1e-12, err_msg=name)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(texts, st.lists(texts, min_size=1, max_size=3)), min_size=1, max_size=4), st.booleans()
)
def test_ascii_scores_equal_rouge_score(rows, stem):
    assert_equals_rouge_score(*zip(*rows, strict=True), stem)


@pytest.mark.parametrize("vocabulary_size", [2, 12, 150])
def test_sentences_longer_than_a_machine_word_equal_rouge_score(vocabulary_size, monkeypatch):
    monkeypatch.setattr(rouge, "_PAIR_BATCH_SIZE", 3)
    rng = np.random.default_rng(vocabulary_size)

    def make_text():
        lengths = rng.choice([1, 30, 63, 64, 65, 128, 200], rng.integers(1, 4))
        return "\n".join(" ".join(map(str, rng.integers(vocabulary_size, size=length))) for length in lengths)

    assert_equals_rouge_score(
        [make_text() for _ in range(10)], [[make_text(), make_text()] for _ in range(10)]
    )


def test_texts_too_long_for_a_full_table():
    words = [str(number % 997) for number in range(60_000)]
    scores = score([" ".join(words[::2])], [[" ".join(words)]])
    assert scores.precision("rougeL")[0] == 100
    assert scores.recall("rougeL")[0] == 50


@pytest.mark.parametrize(
    "text", ["東京で地震", "Цены на нефть", "ارتفاع أسعار النفط", "น้ำมันขึ้นราคา", "유가 상승"]
)
def test_identical_texts_score_100_in_any_script(text):
    assert score([text], [[text]]).table.min() == 100


def test_japanese_counts_by_character():
    headline = score(["東京で地震"], [["大阪で地震"]]).headline()
    assert headline == pytest.approx({"rouge1": 60, "rouge2": 50, "rougeL": 60})
    assert {type(value) for value in headline.values()} == {float}


def test_pooling_sums_hits_and_lengths_over_references():
    scores = score(["a b", "z"], [["a b c d", "a x"], ["z"]], RougeSettings(combine="pooled"))
    assert scores.recall("rouge1") == pytest.approx([100 * 3 / 6, 100])
    assert scores.precision("rouge1") == pytest.approx([100 * 3 / 4, 100])
    assert scores.recall("rouge2") == pytest.approx([100 * 1 / 4, 0])


@pytest.mark.parametrize(
    ("text", "limit", "truncated"),
    [
        ("oil prices rise", 7, "oil pri"),
        ("東京で地震", 8, "東京"),
        ("ab\ncd\nef", 5, "ab\ncd\ne"),
        ("oil", 75, "oil"),
    ],
)
def test_byte_limit_truncates_hypothesis_and_reference(text, limit, truncated):
    scores = score([text, truncated], [[truncated], [text]], RougeSettings(byte_limit=limit))
    assert scores.f1("rouge1").tolist() == [100, 100]
    assert score([truncated], [[truncated[:-1]]], RougeSettings(byte_limit=limit)).f1("rouge1")[0] < 100


def test_exact_match_ignores_only_whitespace():
    hypotheses = [" Oil  rises\n", "oil rises", "Oil rises.", "rises Oil", "Gas"]
    assert score(hypotheses, [["Oil rises", "Gas"]] * 5).exact.tolist() == [True, False, False, False, True]


def test_the_signature_names_every_setting():
    assert RougeSettings().signature == "stem:porter|bytes:all|refs:best"
    assert RougeSettings(False, 75, "pooled").signature == "stem:no|bytes:75|refs:pooled"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score([], []), "at least one hypothesis"),
        (lambda: score(["a", "b"], [["a"]]), "2 hypotheses and 1 rows"),
        (lambda: score(["a", "b"], [["a"], []]), "Row 2"),
        (lambda: score(["a"], ["a"]), "Give a list"),
        (lambda: RougeSettings(byte_limit=0), "byte limit is 0"),
        (lambda: RougeSettings(combine="mean"), "best or pooled"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()
