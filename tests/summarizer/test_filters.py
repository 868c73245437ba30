import pandas as pd
import pytest

from re3sum import InputError, Summarizer
from re3sum.corpus.example import generate_example_records
from re3sum.eval.rouge import score
from tests.conftest import TINY_SETTINGS

TEXT = "The council will close the road to the pool after a fire on Monday."


def build_archive():
    frame = generate_example_records()["train"].select(["id", "source", "summary"])[:30].to_pandas()
    return frame.assign(
        source="Report: " + frame["source"],  # Every pair matches the query "Report".
        Desk=["Sport", "news", None] * 10,
        published=[f"{day:02}/01/2024 09:30" for day in range(1, 31)],
        pages=range(30),
        tags=[["a", "b"], ["c"]] * 15,
        author=[f"Writer-{index:02}" for index in range(30)],
    )


@pytest.fixture(scope="module")
def summarizer(tmp_path_factory):
    frame = build_archive()
    return Summarizer.train(
        frame, frame[:4], frame[:4], work=tmp_path_factory.mktemp("filters"), settings=TINY_SETTINGS
    )


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        (["desk=sport"], range(0, 30, 3)),
        (["desk=sport", "Desk = NEWS"], [row for row in range(30) if row % 3 < 2]),
        (["desk!=sport", "desk!=news"], range(2, 30, 3)),
        (["published>=2024-01-10", "published<=2024-01-20"], range(9, 20)),
        (["published<2024"], []),
        (["pages>9", "tags=c"], range(11, 30, 2)),
    ],
)
def test_where_selects_the_matching_precedents(summarizer, conditions, rows):
    archive = build_archive()
    (templates,) = summarizer.templates("Report", controls={"where": conditions})
    assert {template.id for template in templates} == set(archive["id"][list(rows)])


def test_each_text_has_its_own_filter(summarizer):
    matched, unmatched = summarizer.summarize(
        [TEXT] * 2, controls=[{"where": "pages<9"}, {"where": "desk=x"}]
    )
    assert matched.templates and "no_precedent" not in matched.review_reasons
    assert unmatched.text and not unmatched.templates and "no_precedent" in unmatched.review_reasons


@pytest.mark.parametrize(
    ("condition", "message"),
    [("section=x", "no column 'section'.*'Desk'"), ("pages>many", "a number"), ("desk>2024", "cannot read")],
)
def test_an_invalid_condition_is_refused(summarizer, condition, message):
    with pytest.raises(InputError, match=message):
        summarizer.summarize(TEXT, controls={"where": condition})


def test_min_similarity_is_the_rouge_1_of_the_texts(summarizer):
    templates = summarizer.templates(TEXT)[0]
    similarities = (
        score([template.source for template in templates], [[TEXT]] * len(templates)).f1("rouge1") / 100
    )
    expected = {
        template.id for template, value in zip(templates, similarities, strict=True) if value >= 0.255
    }
    assert 0 < len(expected) < len(templates)
    assert {
        template.id for template in summarizer.templates(TEXT, controls={"min_similarity": 0.255})[0]
    } == expected


def test_columns_never_retrain_and_are_erased_with_their_pair(small_work, steps_run, tmp_path):
    path = small_work / "train.jsonl"
    frame = pd.read_json(path, lines=True)
    frame.assign(author=[f"Writer-{row:02}" for row in frame.index]).to_json(
        path, orient="records", lines=True
    )
    assert steps_run(small_work) == ["prepare"]
    summarizer = Summarizer.load(small_work)
    summarizer.remove(frame["id"][3])
    summarizer.add([{"source": "A heron has nested.", "summary": "Heron Moves In", "desk": "Zqxprivate"}])
    summarizer.export(tmp_path / "default")
    assert not list((tmp_path / "default").rglob("metadata.parquet"))
    assert "Zqxprivate" not in (tmp_path / "default" / "journal.jsonl").read_text()
    summarizer.export(tmp_path / "export", include_columns=True)
    assert "Zqxprivate" in (tmp_path / "export" / "journal.jsonl").read_text()
    (metadata_path,) = (tmp_path / "export").rglob("metadata.parquet")
    authors = [dict(row or ()).get("author") for row in pd.read_parquet(metadata_path)["metadata"]]
    assert authors[2:5] == ["Writer-02", None, "Writer-04"]
    templates = Summarizer.load(tmp_path / "export").templates(
        frame["source"][4], controls={"where": "author=Writer-04"}
    )
    assert [template.id for template in templates[0]] == [frame["id"][4]]
