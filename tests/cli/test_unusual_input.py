"""The failures that users of similar tools report, from files to summaries."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from re3sum import Summarizer

JAPANESE = [
    ("東京で大雨が降り、電車が止まった。", "東京で大雨"),
    ("大阪で新しい図書館が開いた。", "大阪に図書館"),
]
EDGE_CASE_TEXTS = {
    "no word in common": "Zorbified quuxes gambol blithely",
    "one word": "Bridge",
    "punctuation": "?!... --",
    "emoji": "🎉 👩‍👩‍👧",
    "japanese": JAPANESE[0][0],
    "one long word": "a" * 200_000,
    "no full stop": " ".join(f"word{number % 5_000}" for number in range(100_000)),
}


@pytest.mark.parametrize("fixture_name", ["example_work", "dense_work"])
def test_every_text_gets_a_summary_of_bounded_length(fixture_name, request):
    summarizer = Summarizer.load(request.getfixturevalue(fixture_name))
    summaries = dict(
        zip(EDGE_CASE_TEXTS, summarizer.summarize(EDGE_CASE_TEXTS.values(), explain=True), strict=True)
    )
    for name, summary in summaries.items():
        assert summary.text and "<unk>" not in summary.text and 0 <= summary.confidence <= 1, name
        assert len(summary.text.split()) < 30, name
    assert summaries["one word"].text == "Bridge"
    assert set(summaries["no word in common"].text.lower().split()) & set(
        EDGE_CASE_TEXTS["no word in common"].lower().split()
    )
    assert [summary.text for summary in summarizer.summarize(["", " \n"], "a query")] == ["", ""]


def test_an_unknown_name_is_copied(example_work):
    text = "A substation fault cut the electricity to 4,317 households in Zwölfaxing on Friday."
    summary = Summarizer.load(example_work).summarize(text)[0].text
    assert "Zwölfaxing" in summary and "4,317" in summary


@pytest.mark.parametrize(
    ("pairs", "engine"),
    [
        ([("Rain", "Wet")], "embedded"),
        (JAPANESE, "embedded"),
        (JAPANESE, "dense"),
        ([("?!", "…"), ("🎉", "🎂"), ("--", "!")], "embedded"),
        ([("The same text.", "Same")] * 4, "embedded"),
        ([("Rain", "Wet"), ("?!", "…")], "lucene"),
    ],
    ids=["one", "two", "two-dense", "no-words", "all-alike", "two-lucene"],
)
def test_the_smallest_archives_train_and_summarise(pairs, engine, tiny, pipeline, tmp_path, request):
    if engine == "dense":
        work, settings = request.getfixturevalue("dense_work"), {}
    else:
        work, settings = tmp_path / "work", tiny | {"retrieval.engine": engine}
    if engine == "lucene" and not find_spec("pyserini"):
        pytest.skip("needs the extra `lucene`")
    summarizer = Summarizer.train(pairs, work=work, settings=settings)
    assert all(summary.text for summary in summarizer.summarize([pairs[0][0], "Something else."]))
    pipeline("run", work=work)
    pipeline("templates", "--split", "train", work=work)
    if any(map(str.isalpha, pairs[0][0])):
        assert pairs[0][1] in [
            template.summary for template in summarizer.templates(pairs[0][0])[0] if template.score > 0
        ]


def test_first_and_cached_runs_print_the_chosen_columns(pipeline, tmp_path):
    (tmp_path / "a.csv").write_text("source,body,title\nAP,The bridge is shut.,Bridge Shut\n")
    for _ in range(2):
        output = pipeline("run", "prepare", "--train", tmp_path / "a.csv", work=tmp_path / "work").stderr
        assert "source from 'body': 'The bridge is shut.'" in output
        assert "summary from 'title': 'Bridge Shut'" in output


@pytest.mark.parametrize("content", ["", "source,summary\n", "source,summary\n,Title\n ,Other\n"])
def test_an_archive_of_empty_texts_is_refused(pipeline, tmp_path, content):
    (tmp_path / "empty.csv").write_text(content)
    assert (
        "empty.csv"
        in pipeline("run", "--train", tmp_path / "empty.csv", work=tmp_path / "work", code=2).stderr
    )


def test_edge_case_rows_keep_their_indices_and_score_correctly(
    dense_work, pipeline, write_rows, result_of, read_rows
):
    texts = ["", *list(EDGE_CASE_TEXTS.values())[:5]]
    path = write_rows(
        dense_work / "test.jsonl", [{"source": text, "summary": text or "Lost"} for text in texts]
    )
    pipeline("run", work=dense_work)
    stage_summaries = [row["summary"] for row in result_of(dense_work, "rewrite-test", "summaries.parquet")]
    assert stage_summaries == [
        row["summary"] for row in read_rows(pipeline("summarize", path, work=dense_work).stdout)
    ]
    assert list(map(bool, stage_summaries)) == list(map(bool, texts))
    japanese = write_rows(dense_work / "japanese.jsonl", [{"summary": text} for text, _ in JAPANESE])
    assert json.loads(pipeline("score", japanese, japanese, "--json").stdout)["rouge2"] == 100


def test_identical_texts_get_equal_scores(dense_work):
    summarizer, text = Summarizer.load(dense_work), "A heron has nested on the town hall."
    summarizer.add([{"id": name, "source": text, "summary": "Heron Moves In"} for name in "abc"])
    for templates in summarizer.templates([text, text]):
        scores = [template.score for template in templates if template.id in "abc"]
        assert len(scores) == 3 and min(scores) > 0
        assert max(scores) - min(scores) < 1e-3


WORKER_SCRIPT = """
import multiprocessing, sys
import {first}, {second}
from re3sum import Summarizer

def summarize_texts(model):
    return [summary.text for summary in (model or loaded).summarize(sys.argv[2:] * 20)]

loaded = Summarizer.load(sys.argv[1])
torch.ones(1 << 20).sum()  # Starts the threads that a fork leaves behind.
expected = summarize_texts(None)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(summarize_texts, [None, loaded]).get(90) == [expected] * 2
print(expected[0])
"""


@pytest.mark.parametrize("order", [("faiss", "torch"), ("torch", "faiss")], ids="-".join)
def test_any_import_order_and_worker_processes_give_the_same_summaries(dense_work, order):
    text = "Repairs will begin in June on the bridge over the River Sarrow."
    program = WORKER_SCRIPT.format(first=order[0], second=order[1])
    environment = os.environ | {
        "OMP_NUM_THREADS": "2",
        "OMP_WAIT_POLICY": "passive",
        "CUDA_VISIBLE_DEVICES": "",
    }
    output = subprocess.check_output(
        [sys.executable, "-c", program, dense_work, text], text=True, env=environment
    )
    assert output.strip() == Summarizer.load(dense_work).summarize(text)[0].text
