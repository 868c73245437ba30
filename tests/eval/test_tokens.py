import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.tokenizers import DefaultTokenizer

from re3sum.eval.tokens import create_rouge_lexicon


def tokenize(text, stem=True):
    lexicon = create_rouge_lexicon(stem)
    ids = lexicon.encode([text])[0]
    return [lexicon.words[token_id] for token_id in ids]


# The words cover the rules in which nltk's Porter stemmer differs from the published one.
WORDS = ["dying", "skies", "News", "ties", "tied", "enjoy", "was", "hopefully", "geology", "1990s", "ace"]


@pytest.mark.parametrize("stem", [True, False])
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(WORDS) | st.text(st.characters(codec="ascii"), max_size=6)).map("".join))
def test_ascii_tokens_are_those_of_rouge_score(stem, text):
    text = " ".join([text, *WORDS])
    assert tokenize(text, stem) == DefaultTokenizer(stem).tokenize(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("東京でＧ７開催。", ["東", "京", "で", "g7", "開", "催"]),
        ("Цены, РАСТУТ", ["цены", "растут"]),
        ("Zu\u0308rich Zürich", ["zürich", "zürich"]),
        ("हिन्दी समाचार", ["हिन्दी", "समाचार"]),
    ],
)
def test_other_scripts_keep_their_letters(text, expected):
    assert tokenize(text) == expected


def test_stemming_does_not_load_nltk():
    program = (
        "import sys; from re3sum.eval.tokens import create_rouge_lexicon as create;"
        "print(create().split('skies'), [name for name in sys.modules if name.startswith('nltk')])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "('sky',) []"
