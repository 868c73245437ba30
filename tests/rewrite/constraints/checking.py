"""Runs the constraints on strings, as any rewriter returns them, without a model."""

from re3sum.rewrite.constraints.base import Precedent, SourceContext
from re3sum.rewrite.constraints.checker import check_text
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.constraints.well_formedness import WellFormednessConstraint
from re3sum.text.words import tokenize_text

COMMON_WORDS = """a the in on of to for with and by at from is has was after up deal sale sold buys fair
flaw fix fixes crash firm firms plant opens cut cuts jobs rate set limit year years months old man wins grant
web kit http net cmd compile link tool read write security bypass cross site scripting meets share dlrs pct
miles road dollars francs bond low falls speed hits units vote log users must plan unit runtime mills"""
CONSTRAINT = FaithfulnessConstraint(COMMON_WORDS.split(), ["niger", "nigeria"], {})
STATISTICS = TargetStatistics(2, 8, 20, 1.0, 3, 2, True, [], "<([{")
CONSTRAINTS = [CONSTRAINT, WellFormednessConstraint(STATISTICS)]


def check_hypothesis(source, hypothesis, precedents=(), constraints=CONSTRAINTS):
    pairs = [Precedent(*pair) for pair in precedents]
    context = SourceContext(
        [], tokenize_text(source), [tokenize_text(pair.summary) for pair in pairs[:3]], False, pairs
    )
    return check_text(constraints, context, hypothesis)


def assert_repaired(source, hypothesis, expected, precedents=()):
    result = check_hypothesis(source, hypothesis, precedents)
    assert (result.text, result.violations) == (expected, ())
    assert (result.repair_count > 0) == (hypothesis != expected)
