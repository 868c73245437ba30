"""The archives here are invented and model-written."""

import json
import re

import numpy as np
import pytest

from re3sum import Summarizer
from re3sum.corpus.records import make_records
from re3sum.corpus.tokenized_corpus import TokenizedCorpus
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.constraints.base import SourceContext
from re3sum.rewrite.constraints.fitting import filter_references, fit_constraints
from re3sum.rewrite.constraints.polarity import find_negated_keys
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.seq2seq.constraint_compiler import ConstraintCompiler
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.text.words import tokenize_text

FIRMS = {"Arvel": "AVL", "Bolmer": "BMR", "Corvex": "XQZ", "Dunwick": "DWK"}
PAIRS = [
    (f"On {day} the firm {firm} said that it raised its dividend.", f"{firm.upper()} <{code}> UPS PAYOUT")
    for day, (firm, code) in [(day, firm) for day in ("Monday", "Friday", "Sunday") for firm in FIRMS.items()]
] + [("The firm Eskel Mills bought Farrow for 12 dlrs.", "ESKEL MILLS <ESM> BOUGHT FARROW FOR 12 DLRS")]
ARCHIVE = make_records(*map(list, zip(*PAIRS, strict=True)))


@pytest.fixture(scope="module")
def constraint():
    return fit_constraints(TokenizedCorpus(ARCHIVE, ARCHIVE))[1]


def is_allowed(constraint, text, word):
    (word,) = tokenize_text(word)
    return constraint.allows_word(SourceContext([], tokenize_text(text)), word)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("the third quarter", "3RD"),
        ("two ships", "2"),
        ("2 ships", "TWO"),
        ("in 1987/1988", "1987/88"),
        ("1,200 tonnes", "1200"),
        ("5 million", "MLN"),
        ("in January", "JAN"),
        ("aged fifty five", "55"),
        ("the Japanese firm", "JAPAN"),
        ("the United States", "U.S."),
        ("the Bank of England", "BE"),
        ("Corvex fell", "XQZ"),
        ("anything", "UPS"),
        ("anything", "PAYOUT"),
        ("anything", "DIVIDEND"),
    ],
)
def test_other_spellings_aliases_and_house_style_are_allowed(constraint, text, word):
    assert is_allowed(constraint, text, word)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("up 28.1 pct", "28"),
        ("up 28 pct", "28.1"),
        ("up 1,200", "200"),
        ("3 and 66", "66.3"),
        ("down to -5", "5"),
        ("the tenant", "TEN"),
        ("5 million", "BILLION"),
        ("see CVE-2024-1", "CVE-2024-2"),
        ("the third quarter", "4TH"),
        ("four cts", "4TH"),
        ("in 2024-01", "2001"),
        ("see CVE-2024-1", "2024"),
        ("aged fifty five", "50"),
        ("made in Nigeria", "Niger"),
        ("said by Adams", "Adam"),
        ("Arvel fell", "XQZ"),
        ("Arvel fell", "BOLMER"),
        ("The firm Zenter bought Farrow", "ESKEL"),
        ("anything", "Unheardof"),
    ],
)
def test_unsupported_numbers_and_names_are_forbidden(constraint, text, word):
    assert not is_allowed(constraint, text, word)


def list_allowed_template_words(text, template, is_guard_enabled=True):
    """The words of `template` that may be written for `text`."""
    model = Seq2SeqModel.create_untrained(
        TokenizedCorpus(ARCHIVE, ARCHIVE), RewriteOptions(embedding=4, hidden=4)
    )
    batch = RetrievalBatch.for_inference(
        make_records([text]), make_records([""], [template]), Candidates.from_rows(np.array([[0]]))
    )
    inputs = model.create_collator(batch)(np.arange(1))
    is_forbidden = ConstraintCompiler(model)(inputs, batch, np.arange(1), is_guard_enabled).is_forbidden[0]
    positions = range(len(tokenize_text(text)), inputs.lengths[0])
    words = [
        batch.corpus.words[inputs.types[0, position]]
        for position in positions
        if not is_forbidden[inputs.outputs[0, position]]
    ]
    return [word.spelling for word in words if word.size]


def test_template_code_requires_its_whole_name():
    assert list_allowed_template_words("Then Galt Foods rose.", "GALT FOODS <GFS> UPS 7") == [
        "GALT",
        "FOODS",
        "GFS",
        "UPS",
    ]
    assert list_allowed_template_words("Then Galt Mining rose.", "GALT FOODS <GFS> UPS 7") == ["GALT", "UPS"]


def test_template_marker_is_forbidden_unless_the_text_has_one():
    assert list_allowed_template_words("Oil rose.", "<unk> UPS 7", is_guard_enabled=False) == ["UPS", "7"]
    assert list_allowed_template_words("UNK rose.", "<unk> UPS 7", is_guard_enabled=False) == [
        "<unk>",
        "UPS",
        "7",
    ]


def test_subject_missing_from_the_text_is_removed_from_the_target():
    texts = make_records(["Shr 5 cts vs 4 cts", PAIRS[0][0]], ["ARVEL <AVL> 4TH UPS PAYOUT", PAIRS[0][1]])
    corpus = TokenizedCorpus(texts, ARCHIVE)
    references = filter_references(fit_constraints(TokenizedCorpus(ARCHIVE, ARCHIVE))[1], corpus)
    assert [corpus.words[type_id].spelling for type_id in references[0]] == ["UPS", "PAYOUT"]
    assert np.array_equal(references[1], corpus.references[1])


def test_archive_texts_with_swapped_facts_never_get_the_old_ones(example_work):
    """Checked by pattern, without the constraint's own rules. The best template carries the wrong facts."""
    rows = [
        json.loads(line) for line in (example_work / "example/train.jsonl").read_text().splitlines()[:120]
    ]
    lowercase_words = {word for row in rows for word in re.findall(r"\b[a-z]+\b", row["source"])}
    texts, old_facts = [], []
    for row in rows:
        facts = set(re.findall(r"\b(?:[A-Z][a-z]+|\d[\d.,]*\d)\b", row["summary"]))
        facts = {
            fact
            for fact in facts
            if fact.lower() not in lowercase_words and re.search(rf"\w {fact}\b", row["source"])
        }
        text = row["source"]
        for fact in facts:
            text = re.sub(
                rf"\b{re.escape(fact)}\b", f"Zy{fact[::-1].lower()}" if fact.isalpha() else f"7{fact}1", text
            )
        texts.append(text)
        old_facts.append(facts)
    assert sum(map(len, old_facts)) > 100
    for summary, facts in zip(Summarizer.load(example_work).summarize(texts), old_facts, strict=True):
        assert not facts & set(re.findall(r"\w[\w.,]*\w", summary.text)), summary


def test_a_template_cannot_reverse_the_direction_of_the_text():
    assert list_allowed_template_words("Arvel lowered its dividend.", "ARVEL RAISED DIVIDEND UPS") == [
        "ARVEL",
        "DIVIDEND",
    ]
    assert list_allowed_template_words("Arvel lowered costs and gained.", "ARVEL RAISED DIVIDEND") == [
        "ARVEL",
        "RAISED",
        "DIVIDEND",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It has no money and won't be sold.", {"money", "sold"}),
        ("Oil is not cheap, and gas is cheap.", set()),
        ("Not only the No. 1 firm grew.", set()),
    ],
)
def test_negated_words_are_found(text, expected):
    assert find_negated_keys(tokenize_text(text)) == expected


def test_lowercase_package_name_needs_support():
    packages = ["lodrex", "mintor", "quarl", "velum", "tarn"]
    sources = [f"The package {name} has a flaw that Arvel found." for name in packages]
    archive = make_records(sources, [f"Crash flaw in {name}" for name in packages])
    constraint = fit_constraints(TokenizedCorpus(archive, archive))[1]
    allowed = [
        word
        for word in ["crash", "flaw", "in", *packages]
        if is_allowed(constraint, "A bug hit quarl.", word)
    ]
    assert allowed == ["crash", "flaw", "in", "quarl"]


@pytest.mark.parametrize(
    ("source", "summary"), [("가람시에서 열린다", "가람시"), ("Kırşehir hazır", "KIRŞEHİR")]
)
def test_target_copies_the_source_word_with_another_particle_or_case(source, summary):
    archive = make_records([source], [summary])
    batch = RetrievalBatch.for_training(archive, archive, Candidates.from_rows(np.array([[-1]])))
    model = Seq2SeqModel.create_untrained(batch.corpus, RewriteOptions(embedding=4, hidden=4))
    inputs = model.create_collator(batch)(np.arange(1))
    assert inputs.targets[0, 0] == inputs.outputs[0, 0] == model.output_size
