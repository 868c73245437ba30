"""The controls on a trained model, and on a rewriter that can neither be steered nor score."""

import csv
import json
from dataclasses import replace

import pandas as pd
import pytest
from openpyxl import load_workbook

from re3sum import Controls, Summarizer
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.phrases import contains_phrase

POOL = "Councillors have dropped a proposal to shut Yarrelmouth's swimming baths."


class FixedRewriter:
    template_count = 1

    def __init__(self, hypotheses):
        self.hypotheses = hypotheses

    def generate_hypotheses(self, batch, options):
        return [self.hypotheses] * len(batch)


@pytest.fixture(scope="module")
def summarizer(example_work):
    return Summarizer.load(example_work)


@pytest.fixture(scope="module")
def texts(example_work, read_rows):
    return [row["source"] for row in read_rows(example_work / "example" / "dev.jsonl")[:10]]


@pytest.fixture
def summarize_fixed(summarizer, monkeypatch):
    def summarize(text, hypotheses, **controls):
        generator = replace(summarizer._engine.generator, rewriter=FixedRewriter(hypotheses), verifier=None)
        monkeypatch.setattr(summarizer._engine, "generator", generator)
        return summarizer.summarize(text, controls=controls)[0]

    return summarize


def test_alternatives_are_distinct_and_start_with_the_summary(summarizer, texts):
    for plain, summary in zip(
        summarizer.summarize(texts),
        summarizer.summarize(texts, controls=Controls(alternatives=3)),
        strict=True,
    ):
        alternatives, confidences = zip(*summary.alternatives, strict=True)
        assert (alternatives[0], confidences[0], plain.alternatives) == (plain.text, plain.confidence, [])
        assert len(set(map(str.casefold, alternatives))) == 3
        assert list(confidences) == sorted(confidences, reverse=True)


def test_a_length_limit_changes_only_longer_summaries(summarizer, texts):
    plain = summarizer.summarize(texts)
    limit = sorted(len(summary.text) for summary in plain)[len(plain) // 2]
    limited = summarizer.summarize(texts, controls={"max_characters": limit})
    for before, after in zip(plain, limited, strict=True):
        assert len(after.text) <= limit
        assert (after == before) == (len(before.text) <= limit)
        assert after.text.split()[-1].lower() not in FUNCTION_WORDS - {"up", "out", "off"}


@pytest.mark.parametrize("prefix", ["UPDATE:", "Councillors", "Zorbex"])
def test_all_controls_hold_in_every_alternative(summarizer, prefix):
    controls = Controls(prefix=prefix, require="baths", forbid="pool", max_words=7, alternatives=2)
    (summary,) = summarizer.summarize(POOL, controls=controls, explain=True)
    assert len(summary.alternatives) == 2
    for text, _ in summary.alternatives:
        assert text.startswith(f"{prefix} ") and len(text.split()) <= 7
        assert contains_phrase(text, "baths") and not contains_phrase(text, "pool")
    assert "".join(word.text for word in summary.explanation.written) == summary.text.replace(" ", "")


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        ({"max_characters": 50}, "Council shuts Yarrelmouth baths after inspection"),
        ({"max_characters": 35}, "Council shuts Yarrelmouth baths"),
        ({"forbid": "annex"}, "Council shuts Yarrelmouth baths after inspection"),
        ({"prefix": "Council:", "max_words": 4}, "Council: shuts Yarrelmouth baths"),
        ({"prefix": "[news]", "max_words": 5}, "[news] Council shuts Yarrelmouth baths"),
    ],
)
def test_any_rewriter_loses_whole_phrases(summarize_fixed, controls, expected):
    text = "The council shuts the Yarrelmouth baths (annex) after an inspection."
    hypotheses = ["Council shuts Yarrelmouth baths (annex) after inspection"]
    assert summarize_fixed(text, hypotheses, **controls).text == expected


def test_a_hypothesis_that_stops_mid_phrase_is_not_used(summarize_fixed):
    text = "The council has approved the harbour lighting scheme."
    hypotheses = ["Council approves harbour lighting scheme", "Council approves harbour lighting"]
    assert summarize_fixed(text, hypotheses, max_words=4).text.endswith(" scheme")


def test_a_negation_is_never_deleted(summarize_fixed):
    summary = summarize_fixed("The baths will not reopen.", ["Baths will not reopen"], forbid="not")
    assert summary.text == "Baths will not reopen"
    assert "forbidden_term_present" in summary.review_reasons


@pytest.mark.parametrize(
    ("controls", "reason"),
    [
        ({"max_characters": 2}, "length_exceeded"),
        ({"alternatives": 5}, "too_few_alternatives"),
        ({"require": "Zorbex"}, "edited_for_controls"),
        ({"prefix": "Zorbex baths"}, "edited_for_controls"),
        ({"require": ["baths reopen", "Zorbex"], "max_words": 2}, "required_term_missing"),
        ({"min_similarity": 1}, "no_precedent"),
    ],
)
def test_an_unmet_control_is_reported(summarize_fixed, controls, reason):
    summary = summarize_fixed("The baths reopen today.", ["Baths reopen"], **controls)
    assert summary.needs_review and reason in summary.review_reasons


def test_command_reads_a_prefix_column_and_lists_alternatives(pipeline, example_work, tmp_path, read_rows):
    path = tmp_path / "in.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["text", "tag"], [POOL, "LOCAL:"], [POOL, ""], ["", "EMPTY:"]])
    options = ["--prefix-column", "tag", "--prefix", "NEWS:", "--alternatives", 2]
    rows = read_rows(pipeline("summarize", path, *options, work=example_work).stdout)
    assert [row["summary"].partition(" ")[0] for row in rows] == ["LOCAL:", "NEWS:", ""]
    assert [[list(alternative) for alternative in row["alternatives"]] for row in rows[1:]] == [
        [["summary", "confidence"]] * 2,
        [],
    ]
    for options, message in [
        (["--prefix-column", "label"], "--prefix-column names 'label'"),
        (["--max-words", 0], "--max-words: "),
        (["--alternatives", 2, "--format", "txt"], "no column for --alternatives"),
    ]:
        assert message in pipeline("summarize", path, *options, work=example_work, code=2).stderr


def test_a_reviewed_workbook_goes_back_to_add(pipeline, work, tmp_path, texts):
    frame = pd.DataFrame({"text": texts[:3], "title": ["Old title", None, None], "desk": "local"})
    frame.to_excel(tmp_path / "in.xlsx", index=False)
    output, options = tmp_path / "out.xlsx", ["--alternatives", 2, "--min-similarity", 1]  # Flags every row.
    pipeline("summarize", tmp_path / "in.xlsx", "-o", output, *options, work=work)
    assert "await review" in pipeline("add", output, work=work, code=2).stderr

    workbook = load_workbook(output)
    columns = {cell.value: cell.column_letter for cell in workbook.active[1]}
    assert list(columns)[:5] == ["id", "text", "title", "desk", "summary"] and "alternative_2" in columns
    assert workbook.active["A2"].fill.fill_type == "solid"
    workbook.active[f"{columns['summary']}2"] = "An edited summary"
    workbook.active[f"{columns['needs_review']}3"] = None
    workbook.save(output)
    assert "Added 2 pairs" in pipeline("add", output, work=work).stdout

    summarizer = Summarizer.load(work)
    assert summarizer.summarize(frame)[0].text == "An edited summary"
    (templates,) = summarizer.templates(" ".join(texts[:3]), controls={"where": "desk=local"})
    assert {template.source for template in templates} == set(texts[:2])
    assert "Old title" not in (work / "journal.jsonl").read_text()


def test_scores_are_those_of_compare(pipeline, summarizer, example_work):
    comparison = json.loads(pipeline("compare", "--json", work=example_work).stdout)
    assert summarizer.scores == pytest.approx(comparison["rewritten"]["rerank"])
