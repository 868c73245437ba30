import pytest

from re3sum.corpus.records import make_records
from re3sum.text.excerpts import extract_excerpts, extract_lead, fit_sources
from re3sum.text.words import tokenize_text

FILLER = [f"Item {number} was noted without remark." for number in range(60)]
MEETING = " ".join(
    [*FILLER[:10], "The budget for the roof is tight.", *FILLER[10:], "The garden needs a fence."]
)


def test_the_query_decides_which_sentences_stay():
    roof, garden = extract_excerpts([MEETING] * 2, ["roof budget", "garden fence"], 30)
    assert "roof" in roof and "garden" not in roof
    assert "garden" in garden and "roof" not in garden


def test_sentences_keep_their_order_and_the_opening_stays_without_a_query():
    (excerpt,) = extract_excerpts([MEETING], [""], 40)
    offsets = [MEETING.index(sentence + ".") for sentence in excerpt.removesuffix(".").split(". ")]
    assert offsets[0] == 0 and offsets == sorted(offsets) and len(offsets) > 2


@pytest.mark.parametrize("source", [MEETING, "word " * 20_000, "字" * 5_000, "a," * 3_000, "?! " * 500])
def test_any_long_text_fits_the_budget(source):
    records, reduced = fit_sources(make_records(["A short one.", source]), 50)
    short, long = records["source"].to_pylist()
    assert (short, reduced) == ("A short one.", 1)
    assert 0 < len(tokenize_text(long)) <= 50


def test_lead_counts_words_or_characters():
    assert extract_lead("Oil rose 3.5 pct, traders said.", 4) == "Oil rose 3.5 pct,"
    assert extract_lead("東京で地震があった", 3) == "東京で"
    assert extract_lead("", 3) == ""
