"""All texts are invented and model-written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re3sum.corpus.records import make_records
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.constraints.base import Violation
from re3sum.rewrite.constraints.checker import SummaryChecker
from tests.rewrite.constraints.checking import CONSTRAINT, STATISTICS, check_hypothesis


def create_checker(source, pairs=(("It has a flaw.", "fix flaw"),), template=""):
    archive = make_records(*map(list, zip(*pairs, strict=True)))
    batch = RetrievalBatch.for_inference(
        make_records([source]), archive, Candidates.from_rows(np.arange(len(pairs))[None])
    )
    return SummaryChecker(
        CONSTRAINT, STATISTICS, batch.apply_user_templates([template]).select_rows(np.arange(1)), 3
    )


def test_typed_template_keeps_the_conventions_of_the_retrieved_pairs():
    pairs = [(f"The firm {name} Holdings was sold.", f"{name} sold".upper()) for name in ("Tove", "Marl")]
    checker = create_checker(
        "The firm Arvel Holdings was sold for €4 billion.", pairs, "firm sold for a grant"
    )
    assert checker.check_summary(0, "ARVEL SOLD FOR €4").text == "ARVEL SOLD FOR €4 BILLION"


def test_hypothesis_is_empty_if_deletions_leave_nothing_of_the_text():
    result = create_checker("The plant was sold.").check_summary(0, "Tove wins grant")
    assert [violation.kind for violation in result.violations] == ["unsupported_word", "empty"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "Vole Inc. said that the\nplant will not be sold. It has a flaw.",
            "Vole Inc. said that the plant will not be sold",
        ),
        ("word " * 58 + "at €4 billion each and more.", "word " * 58 + "at €4 billion"),
        ("word " * 40 + "last, " + "word " * 40, "word " * 40 + "last"),
    ],
)
def test_lead_is_a_whole_sentence_or_ends_at_a_span_boundary(source, expected):
    assert create_checker(source).extract_lead(0) == expected


def test_custom_constraint_is_applied():
    class MaxLengthConstraint:
        def allows_word(self, context, word):
            return word.key != "plant"

        def find_violations(self, context, words):
            return [Violation("too_long", 2, len(words))] if len(words) > 2 else []

    result = check_hypothesis(
        "The plant was sold.", "plant sold in deal", constraints=[MaxLengthConstraint()]
    )
    assert (result.text, [violation.kind for violation in result.violations]) == (
        "sold",
        ["too_long", "unsupported_word"],
    )


FRAGMENTS = [
    *[
        "Arvel",
        "Foods",
        "£",
        "3.1",
        "billion",
        "%",
        "-",
        "/",
        ".",
        ",",
        "(",
        ")",
        '"',
        "**",
        "`",
        "@",
        "tove",
        "kit",
        "in",
        "of",
        "5",
        "two",
        "March",
        "'s",
        ":",
        "&",
        "東",
        "ア",
        "ก",
        "가람은",
        "İ",
    ],
    " ",
    " ",
    " ",
    "\n",
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(*[st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)] * 2)
def test_any_hypothesis_gives_text_without_foreign_digits(source, hypothesis):
    result = check_hypothesis(source, hypothesis)
    assert {character for character in result.text if character.isdigit()} <= {*source, "2"}
