"""Style rules, on invented advisories and on the example model."""

import re

import pyarrow as pa
import pytest

from re3sum import Summarizer
from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.summarizer.style.learning import Example, learn_rules

VENDORS = ["Arvo", "Brill", "Corvid", "Dunlin", "Elver", "Farrow"]
PRODUCTS = ["Mail Gateway", "Router", "Print Server (PS)", "Studio", "Web Console"]
FLAWS = ["Use-After-Free", "Path Traversal", "Command Injection", "Privilege Escalation", "Type Confusion"]
ROWS = [
    (f"{vendor} {product} has a {flaw.lower()} flaw.", f"{vendor} {product} {flaw} Vulnerability")
    for vendor in VENDORS
    for product in PRODUCTS
    for flaw in FLAWS
]
ARCHIVE = ArchiveSample(pa.chunked_array([[title for _, title in ROWS]]))
ROWS = [ROWS[37 * index % len(ROWS)] for index in range(len(ROWS))]  # Neighbours differ in every part.


def make_examples(pattern, replacement, count=3, start=0):
    rows = [row for row in ROWS if re.search(pattern, row[1])][start : start + count]
    return [Example(title, source, title, re.sub(pattern, replacement, title)) for source, title in rows]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("Use-After-Free", "UAF"),
        ("Use-After-Free", "use after free"),
        ("Vulnerability", "Flaw"),
        (" Vulnerability", ""),
        (r" \(PS\)", ""),
        ("^(.+) Path Traversal Vulnerability", r"Path Traversal in \1"),
        ("^(Brill) (.+)", r"\2 (\1)"),
        ("^(Brill .+)", r"[Urgent] \1"),
        (r"^(\S+) (.+)", r"\1: \2"),
        (f"^(.+) ({'|'.join(FLAWS)}) Vulnerability", r"\2 Vulnerability in \1"),
        (".+", lambda match: match[0].upper()),
    ],
)
def test_three_corrections_change_exactly_the_matching_summaries(pattern, replacement):
    rule_set = learn_rules(make_examples(pattern, replacement), ARCHIVE)
    assert [rule_set.restyle_summary(title, source) for source, title in ROWS] == [
        re.sub(pattern, replacement, title) for _, title in ROWS
    ]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [("^(Brill .+)", r"[Urgent] \1"), (r"^(\S+) (.+)", r"\1: \2"), ("Router", "Router Firmware")],
)
def test_a_summary_in_the_new_style_is_not_edited_again(pattern, replacement):
    examples = make_examples(pattern, replacement)
    rule_set = learn_rules(examples, ARCHIVE)
    assert rule_set.rules
    assert all(rule_set.restyle_summary(one.correction, one.source) == one.correction for one in examples)


@pytest.mark.parametrize(
    ("history", "is_active"),
    [
        ("cc", False),
        ("ccc", True),
        ("aaaaaaccc", True),
        ("cacaca", False),
        ("cccca", True),
        ("c" * 9 + "aa", False),
    ],
)
def test_accepted_drafts_count_against_a_rule_from_its_first_correction(history, is_active):
    examples = make_examples("Use-After-Free", "UAF", len(history))
    examples = [
        example._replace(correction=example.draft) if action == "a" else example
        for example, action in zip(examples, history, strict=True)
    ]
    assert bool(learn_rules(examples, ARCHIVE).rules) == is_active


def test_a_word_from_the_corrected_texts_needs_the_same_support_in_a_new_text():
    examples = [one._replace(source=f"{one.source} See Modem.") for one in make_examples("Router", "Modem")]
    rule_set = learn_rules(examples, ARCHIVE)
    assert rule_set.restyle_summary("Arvo Router Flaw", "The Arvo modem fails.") == "Arvo Modem Flaw"
    assert rule_set.restyle_summary("Arvo Router Flaw", "The Arvo router fails.") == "Arvo Router Flaw"


def test_numbers_and_unrelated_replacements_make_no_rule():
    assert not learn_rules(make_examples("Studio", "Studio 2024"), ARCHIVE).rules
    examples = [
        make_examples("Studio", name, 1, index)[0] for index, name in enumerate(["Suite", "Pad", "Kit"])
    ]
    assert not learn_rules(examples, ARCHIVE).rules


def test_rules_follow_add_and_remove_and_leave_no_draft(work, pipeline, read_rows):
    summarizer = Summarizer.load(work)
    texts = [row["source"] for row in read_rows(work / "example" / "dev.jsonl")[:30]]
    before = list(map(str, summarizer.summarize(texts)))
    rows = list({summary.split()[-1]: row for row, summary in enumerate(before)}.values())[:3]
    ids = summarizer.add([(texts[row], f"{before[row]} (Local)") for row in rows])

    summaries = Summarizer.load(work).summarize(texts, controls={"alternatives": 2})
    assert all(text.endswith(" (Local)") for summary in summaries for text, _ in summary.alternatives)
    (rule,) = summarizer.list_style_rules()
    assert rule.pair_ids == tuple(ids)
    assert sum(summary.style_rules == [rule.description] for summary in summaries) >= len(texts) / 2

    summarizer.remove(ids)
    assert list(map(str, summarizer.summarize(texts))) == before
    assert (work / "added-drafts.json").exists()
    pipeline("clean", work=work)
    assert not (work / "added-drafts.json").exists()
