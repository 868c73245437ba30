"""Spans and punctuation without precedents. All texts are invented and model-written."""

import pytest

from tests.rewrite.constraints.checking import assert_repaired, check_hypothesis


@pytest.mark.parametrize(
    ("source", "hypothesis", "expected"),
    [
        ("It was sold for €4.2 billion.", "sold in €4.2 deal", "sold in €4.2 billion deal"),
        ("It was sold for €4.2 billion.", "Sold in 4.2 Deal", "Sold in €4.2 billion Deal"),
        ("It was sold for €4.2 billion.", "FIRM SOLD FOR €4.2", "FIRM SOLD FOR €4.2 BILLION"),
        ("It was sold for 7 million dollars.", "sold for £7", "sold for 7 million dollars"),
        ("It was sold for HK$9bn.", "sold for $9bn", "sold for HK$9bn"),
        ("It was sold for CHF 80.", "sold for 80", "sold for CHF 80"),
        ("It raised 50 mln Swiss francs.", "50 mln bond", "50 mln Swiss francs bond"),
        ("It raised 50 mln Hong Kong dlrs.", "50 mln dlr bond", "50 mln Hong Kong dlrs bond"),
        ("The rate is 4–6% now.", "rate set at 6%", "rate set at 4–6%"),
        ("The rate is 4 to 6 pct now.", "rate set at 6 pct", "rate set at 4 to 6 pct"),
        ("The rate is .25% now.", "rate set at 25%", "rate set at .25%"),
        ("The balance is -$30 now.", "low of $30", "low of -$30"),
        ("It was −12 °C at night.", "low of −12", "low of −12 °C"),
        ("The limit is 50 km/h here.", "limit set at 50", "limit set at 50 km/h"),
        ("It cut 12 500 jobs.", "cuts 500 jobs", "cuts 12 500 jobs"),
        ("It cut twenty-five jobs.", "cuts five jobs", "cuts twenty-five jobs"),
        ("It costs between £2 and £3 million.", "£2 deal", "between £2 and £3 million deal"),
        ("It was sold for ₹12 crore.", "₹12 deal", "₹12 crore deal"),
        ("Sie kostet 4,5 Millionen Euro.", "kostet 4,5", "kostet 4,5 Millionen Euro"),
        ("It was sold for CHF 3'500.", "3'500 deal", "CHF 3'500 deal"),
        ("参加者は3万人だった。", "参加者は3人", "参加者は3万人"),
    ],
)
def test_cut_amount_is_completed(source, hypothesis, expected):
    assert_repaired(source, hypothesis, expected)


@pytest.mark.parametrize(
    ("source", "hypothesis"),
    [
        ("The rate is 4 percent.", "rate set at 4%"),
        ("It was sold for 7 million dollars.", "sold for $7 million"),
        ("It was sold for 7 mln dlrs.", "FIRM SOLD IN 7 MILLION DLR DEAL"),
        ("The rate went to 5 from 6 pct.", "rate at 5 pct"),
        ("The rate went from 5 to 6 pct.", "rate at 6 pct"),
        ("It went to 5 mln dlrs from 4 mln dlrs.", "rate at 5 mln dlrs from 4 mln dlrs"),
        ("The man is aged 55.", "55-year-old man"),
        ("It opens on 3 March.", "opens March 3"),
        ("It has 9 plants and 9 miles of road.", "9 miles of road"),
        ("A Tokyo-based firm was sold.", "Tokyo firm sold"),
        ("It lies on the Ulvey/Sarrow road.", "Ulvey road"),
        ("It has a cross-site scripting flaw.", "Cross-Site Scripting Flaw"),
        ("It has a cross site scripting flaw.", "Cross-Site Scripting Flaw"),
        ("Vole Security Hub has a flaw.", "Vole Security Hub flaw"),
        ("The firm won a Series A.", "firm wins Series A"),
        ('It has a 5" unit.', '5" unit sold'),
        ("the firm , a mill , was sold .", "firm , mill sold"),
        ("Walla Walla has a fair.", "Walla Walla fair"),
        ("It fixes the call to open().", "fix open()"),
    ],
)
def test_faithful_hypothesis_is_unchanged(source, hypothesis):
    assert_repaired(source, hypothesis, hypothesis)


@pytest.mark.parametrize(
    ("source", "hypothesis", "kind", "forbidden"),
    [
        ("The man is fifty five.", "50-year-old man", "unsupported_word", "50"),
        ("It was sold in 2024-01.", "sold in 2001 deal", "unsupported_word", "2001"),
        ("It was sold in Nigeria.", "Niger firm sold", "unsupported_word", "Niger"),
        ("It meets on 3 March and in June.", "meets June 3", "cut_span", "June 3"),
        ("It was sold after two years.", "two firms sold", "cut_span", "two firms"),
        ("It has a flaw in net/url.", "net/http: fix flaw", "unsupported_span", "net/http"),
        ("A web tool has a flaw in its kit.", "web-kit flaw", "unsupported_span", "web-kit"),
        ("Then Arvel Foods bought Tove Mills.", "Arvel Mills sold", "spliced_name", "Arvel Mills"),
        ("The firm was sold in May.", "firm sold in", "incomplete_ending", " in"),
        ("The plant was sold.", "plant, plant sold", "repeated_phrase", ", plant"),
        ("It has a flaw.", "fix runTime flaw", "unsupported_word", "runTime"),
        ("The firm has no plan.", "firm has plan", "negation", "plan"),
        ("The plant was sold.", "plant sale deal for plant sale", "repeated_phrase", "for plant sale"),
    ],
)
def test_unrepairable_hypothesis_is_reported_and_edited(source, hypothesis, kind, forbidden):
    result = check_hypothesis(source, hypothesis)
    assert kind in [violation.kind for violation in result.violations]
    assert forbidden not in result.text


@pytest.mark.parametrize(
    ("source", "hypothesis", "expected"),
    [
        ("A flaw is in example.org/tove/web-kit now.", "Tove flaw", "example.org/tove/web-kit flaw"),
        ("A flaw is in @tove/web-kit now.", "@Tove/Web-Kit Flaw", "@tove/web-kit Flaw"),
        ("See https://example.org/a?b=1, it has a flaw.", "Https flaw", "https://example.org/a?b=1 flaw"),
        ("A flaw is in max_size now.", "Max_size Flaw", "max_size Flaw"),
        ("A flaw is in max_size now.", "FIX MAX_SIZE FLAW", "FIX max_size FLAW"),
        ("A flaw is in parseURL now.", "Parseurl Flaw", "parseURL Flaw"),
        ("A flaw is in the C++ tool.", "C tool flaw", "C++ tool flaw"),
        ("A flaw is in std::vec now.", "vec flaw", "std::vec flaw"),
        ("web-kit has a flaw in Vole.", "Web-Kit Flaw", "web-kit Flaw"),
        ("lodrex has a flaw in Vole.", "Lodrex Flaw", "lodrex Flaw"),
        ("It has an out-of-bounds read.", "out-of read", "out-of-bounds read"),
        ("The fair in Saint-Orlan-sur-Mer is off.", "Orlan fair", "Saint-Orlan-sur-Mer fair"),
        ("The fair in Mt. Vexen is off.", "Vexen fair", "Mt. Vexen fair"),
        ("Vole Inc. Relay has a flaw.", "Vole Inc flaw", "Vole Inc. Relay flaw"),
        ("It was sold by Vole Ltd. Analysts met.", "Vole buys firm", "Vole Ltd buys firm"),
        ("The fair in Vexen de la Marl is off.", "Vexen fair", "Vexen de la Marl fair"),
        ("The fair in Isle of Marl is off.", "Isle fair", "Isle of Marl fair"),
        ("It was sold by Marl and Tove.", "Marl Tove sale", "Marl and Tove sale"),
        ("A flaw is in org.tove:web-kit now.", "org.tove:Web-Kit Flaw", "org.tove:web-kit Flaw"),
        ("The firm Marl & Tove was sold.", "Marl sold", "Marl & Tove sold"),
        ("It was sold by Ludo van Arvel.", "Arvel buys firm", "Ludo van Arvel buys firm"),
        ("The fair in Weißach is off.", "Weissach fair", "Weißach fair"),
        ("The fair in İzvera is off.", "i̇zvera fair", "İzvera fair"),
        ("The fair in บ้านทุ่งสว่าง is off.", "บ้าน fair", "บ้านทุ่งสว่าง fair"),
        ("The fair in می‌رود is off.", "می fair", "می‌رود fair"),
        ("该公司今天发布了Vole Server系统的更新。", "公司发布Vole更新", "公司发布Vole Server更新"),
        ("该公司今天发布了iVole系统的更新。", "公司发布Ivole更新", "公司发布iVole更新"),
        ("ヴォルテックスが新製品を発表した。", "ヴォルが発表", "ヴォルテックスが発表"),
        ("นายสมชายเปิดงานที่เชียงใหม่", "เปิดงานที่เชียง", "เปิดงานที่เชียงใหม่"),
    ],
)
def test_identifier_or_name_is_whole_and_in_source_spelling(source, hypothesis, expected):
    assert_repaired(source, hypothesis, expected)


@pytest.mark.parametrize(
    ("source", "hypothesis", "expected"),
    [
        ("The **tool** has a flaw.", "**tool flaw", "tool flaw"),
        ("The `tool` has a flaw.", "fix ` tool ` flaw", "fix `tool` flaw"),
        ("The <b>tool</b> has a flaw.", "<B>tool flaw", "tool flaw"),
        ("The ‘tool’ has a flaw.", "‘tool flaw", "tool flaw"),
        ("The “tool” has a flaw.", "tool” flaw", "tool flaw"),
        ("The tool has a flaw.", "tool flaw (crash", "tool flaw crash"),
        ("The tool has a flaw.", "tool flaw (XQZ) fix", "tool flaw fix"),
        ("The tool has a flaw.", "tool , kit ( web ) flaw", "tool, kit (web) flaw"),
        ("The tool has a flaw.", "tool flaw,", "tool flaw"),
        ("The tool has a flaw.", "tool flaw tool flaw", "tool flaw"),
        ("The R&amp;D tool has a flaw.", "R&Amp;D tool", "R&amp;D tool"),
    ],
)
def test_punctuation_is_repaired(source, hypothesis, expected):
    assert_repaired(source, hypothesis, expected)
