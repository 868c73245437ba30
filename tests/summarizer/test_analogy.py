import pytest

from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.summarizer.analogy import adapt_summary

COMMON_WORDS = (
    "the a of in at to by on from and sales rose fell up down costs wheat barley town hit floods dead hurt"
)
GUARD = FaithfulnessConstraint(free=COMMON_WORDS.split(), names=["ombrey", "york", "tessaly"], aliases={})


def adapt_after_change(precedent, change, summary):
    old, new = change.split(" -> ")
    assert old in precedent
    return adapt_summary(precedent.replace(old, new), precedent, summary, GUARD)


@pytest.mark.parametrize(
    ("precedent", "change", "summary", "expected"),
    [
        ("Sales at Ombrey rose 5% in May.", "5 -> 66.3", "Ombrey sales leap 5%", "Ombrey sales leap 66.3%"),
        ("Sales at Ombrey rose 5%.", "Ombrey -> Wexlade", "OMBREY SALES UP 5%", "WEXLADE SALES UP 5%"),
        ("Floods hit York on Monday.", "York -> Quarn Bridge", "York's big soak", "Quarn Bridge's big soak"),
        ("Floods hit York on Monday.", "Monday -> Friday", "York gets a soaking", "York gets a soaking"),
        ("Floods hit Adam on Monday.", "Adam -> Adams", "Adam hit", "Adams hit"),
        ("Floods hit York, on Monday.", ", on ->  on", "Soggy York, again", "Soggy York, again"),
        ("Ombrey ships 40 tons of wheat.", "wheat -> barley", "Ombrey ships wheat", "Ombrey ships barley"),
        ("Ombrey made 9 cts vs 3 cts.", "9 -> 8", "Ombrey up at 9 cts", "Ombrey up at 8 cts"),
    ],
)
def test_names_and_numbers_follow_the_text(precedent, change, summary, expected):
    assert adapt_after_change(precedent, change, summary) == expected


@pytest.mark.parametrize(
    ("precedent", "change", "summary"),
    [
        ("Sales at Ombrey rose 5%.", "rose -> fell", "Ombrey sales up 5%"),
        ("Sales at Ombrey rose 5%.", "rose 5 -> cratered 7", "Ombrey sales up 5%"),
        ("Sales at Ombrey ballooned.", "ballooned -> cratered", "Joy as Ombrey sales ballooned"),
        ("SALES AT OMBREY ROSE 5%.", "ROSE -> FELL", "Ombrey sales up"),
        ("Ombrey will build in York.", "will -> will not", "Ombrey picks York"),
        ("Ombrey made 9 cts vs 3 cts.", "9 -> 2", "Ombrey up at 9 cts"),
        ("Ombrey made 6 cts vs 3 cts.", "6 -> 4", "Ombrey doubles"),
        ("Sales at Ombrey moved 5% in May.", "5 -> -5", "Ombrey sales up"),
        ("Floods leave 5 dead and 5 hurt.", "5 hurt -> 7 hurt", "5 dead"),
        ("Floods leave 5 dead and 7 hurt.", "5 dead and 7 -> 7 dead and 5", "five dead"),
        ("Ombrey pays 5 to the town.", "5 -> 5 million", "Ombrey pays 5"),
        ("Ombrey pays $5 to the town.", "$ -> £", "Ombrey pays 5 dollars"),
        ("Floods hit York on Monday.", "York -> New York", "York hit"),
        ("Floods hit York on Monday.", "York -> Ombrey", "Mayor Brandreth tours York"),
        ("Floods hit York on Monday.", "York -> Ombrey", "brandreth tours york"),
        ("Floods hit York on Monday.", "Monday -> Friday", "York loses 40 homes"),
        ("Ombrey sued Tessaly today.", "Ombrey sued Tessaly -> Tessaly sued Ombrey", "Ombrey goes to law"),
        ("東京の売上は今年増加した。", "増加 -> 減少", "東京は好調"),
    ],
)
def test_ambiguous_changes_are_not_applied(precedent, change, summary):
    assert adapt_after_change(precedent, change, summary) in (None, "Tessaly goes to law")
