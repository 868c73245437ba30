"""No reference leaks, equal summaries from the pipeline and the API, and the JSON schemas."""

import json
from importlib.util import find_spec

import pytest

from re3sum import InputError, Summarizer

TEMPLATE_TYPES = {"random", "first", "rerank", "max", "optimal"}
METRICS = {"rouge1", "rouge2", "rougeL"}


def test_test_references_reach_only_the_oracles(small_work, pipeline, read_rows, write_rows, result_of):
    def read_outputs():
        rows = result_of(small_work, "eval-test", "outputs.parquet")
        return {name: [row[name] for row in rows] for name in rows[0]}

    before, rows = read_outputs(), read_rows(small_work / "test.jsonl")
    train_rows = read_rows(small_work / "train.jsonl")
    write_rows(
        small_work / "test.jsonl",
        [a | {"summary": b["summary"]} for a, b in zip(rows, train_rows, strict=False)],
    )
    pipeline("run", work=small_work)
    after = read_outputs()
    non_oracle_columns = [
        f"{template_type}_{part}"
        for template_type in ("random", "first", "rerank")
        for part in ("template", "summary")
    ]
    for name in [*non_oracle_columns, "summary", "confidence", "lead"]:
        assert after[name] == before[name], name
    assert after["optimal_template"] == after["reference"] != before["optimal_template"]


@pytest.mark.parametrize("bm25", [True, False])
def test_training_candidates_exclude_duplicates_and_held_out_rows(
    dense_work, pipeline, read_rows, write_rows, bm25
):
    rows = read_rows(dense_work / "train.jsonl")
    source = rows[0]["source"]
    # More than the initial search depth.
    copies = [source.upper(), source.replace("week", "month"), *[source] * 80]
    duplicate_rows = [
        rows[0],
        *({"id": f"copy-{n}", "source": text, "summary": "Copy"} for n, text in enumerate(copies)),
    ]
    write_rows(dense_work / "train.jsonl", duplicate_rows + rows[1:])
    pipeline("run", "retrieve", work=dense_work, settings={"retrieval.bm25": bm25})
    duplicate_ids, archive_ids = (
        {row["id"] for row in duplicate_rows},
        {row["id"] for row in duplicate_rows + rows},
    )
    for split in ("train", "dev", "test"):
        for listing in read_rows(pipeline("templates", "--json", "--split", split, work=dense_work).stdout):
            candidate_ids = {candidate["id"] for candidate in listing["candidates"]}
            assert len(candidate_ids) == 30 and candidate_ids <= archive_ids - {listing["id"]}
            assert listing["id"] not in duplicate_ids or not candidate_ids & duplicate_ids


def test_the_automatic_split_keeps_a_source_on_one_side(
    small_files, pipeline, read_rows, write_rows, result_of, tmp_path
):
    rows = [row | {"id": f"{row['id']}-{n}"} for row in read_rows(small_files["train"]) for n in range(2)]
    work = tmp_path / "work"
    pipeline("run", "prepare", "--train", write_rows(tmp_path / "all.jsonl", rows), work=work)
    split_sources = [
        {row["source"] for row in result_of(work, "prepare", f"{split}.parquet")} for split in small_files
    ]
    assert list(map(len, split_sources)) == [54, 3, 3] and len(set().union(*split_sources)) == 60


def test_folds_partition_the_training_rows(small_work, pipeline, result_of, tmp_path):
    assert (
        "data.folds" in pipeline("run", "prepare", work=small_work, settings={"data.folds": 3}, code=2).stderr
    )
    tested_ids = []
    for fold in (1, 2, 3):
        options = {"work": tmp_path / "folds", "settings": {"data.folds": 3, "data.fold": fold}}
        pipeline("run", "prepare", "--train", small_work / "train.jsonl", **options)
        tested_ids += [row["id"] for row in result_of(tmp_path / "folds", "prepare", "test.parquet")]
    assert len(tested_ids) == len(set(tested_ids)) == 60


@pytest.mark.parametrize(
    ("directory", "settings"),
    [
        ("work", {}),
        ("dense_work", {}),
        ("dense_work", {"retrieval.bm25": False}),
        ("small_work", {"rerank.model": "none", "data.max_words": 12}),
        ("small_work", {"rewrite.templates": 0}),
        pytest.param(
            "small_work",
            {"retrieval.engine": "lucene"},
            marks=pytest.mark.skipif(not find_spec("pyserini"), reason="needs the extra `lucene`"),
        ),
    ],
    ids=["bm25", "both", "dense", "unranked", "no-templates", "lucene"],
)
def test_summarize_equals_the_rewrite_stage(
    directory, settings, request, pipeline, read_rows, result_of, tmp_path
):
    work = request.getfixturevalue(directory)
    pipeline("run", "rewrite", work=work, settings=settings)
    test = next(work.rglob("test.jsonl"))
    cli_rows = read_rows(pipeline("summarize", test, work=work).stdout)
    stage_rows = result_of(work, "rewrite-test", "summaries.parquet")
    assert [(row["id"], row["summary"]) for row in cli_rows] == [
        (row["id"], row["summary"]) for row in stage_rows
    ]
    assert all(row["summary"] for row in cli_rows)
    assert len(cli_rows) == len(read_rows(test)) > 0

    # Each engine also supports `add`, `remove` and `export`.
    summarizer, text = Summarizer.load(work), "A heron has nested on the town hall."
    summarizer.add([(text, "Heron Moves In")])
    summarizer.remove("invented-1")
    removed_source = read_rows(next(work.rglob("train.jsonl")))[0]["source"]
    summarizer.export(tmp_path / "export")
    exported = Summarizer.load(tmp_path / "export")
    assert len(exported) == len(summarizer) == len(read_rows(next(work.rglob("train.jsonl"))))
    assert text in [template.source for template in exported.templates(text)[0]]
    assert "invented-1" not in [template.id for template in exported.templates(removed_source)[0]]
    assert (exported.summarize(text)[0].text == "Heron Moves In") == ("rewrite.templates" not in settings)


def test_a_summary_does_not_depend_on_its_batch(example_work, read_rows):
    summarizer = Summarizer.load(example_work)
    texts = [row["source"] for row in read_rows(example_work / "example/test.jsonl")[:12]]
    individual_summaries = [summarizer.summarize(text)[0].text for text in texts]
    batch_summaries = summarizer.summarize(["", " ".join(texts), *reversed(texts), "Rain"])
    assert [summary.text for summary in reversed(batch_summaries[2:-1])] == individual_summaries


def test_json_contracts(small_work, pipeline, read_rows):
    ids = [row["id"] for row in read_rows(small_work / "test.jsonl")]
    cli_rows = read_rows(pipeline("summarize", small_work / "test.jsonl", work=small_work).stdout)
    assert [row["id"] for row in cli_rows] == ids
    assert all(row["templates"] and isinstance(row["summary"], str) for row in cli_rows)
    assert {tuple(template) for row in cli_rows for template in row["templates"]} == {
        ("id", "summary", "score")
    }

    listings = read_rows(pipeline("templates", "--json", work=small_work).stdout)
    assert [listing["id"] for listing in listings] == ids
    for listing, row in zip(listings, cli_rows, strict=True):
        candidates = listing["candidates"]
        assert set(candidates[0]) == {"id", "summary", "retrieval_rank", "score"}
        assert [candidate["score"] for candidate in candidates] == sorted(
            (candidate["score"] for candidate in candidates), reverse=True
        )
        assert sorted(candidate["retrieval_rank"] for candidate in candidates) == list(
            range(1, len(candidates) + 1)
        )
        assert candidates[0]["id"] == row["templates"][0]["id"]

    compared = json.loads(pipeline("compare", "--json", work=small_work).stdout)
    assert compared["alone"].keys() == compared["rewritten"].keys() == TEMPLATE_TYPES
    for scores in (
        *compared["alone"].values(),
        *compared["rewritten"].values(),
        compared["baselines"]["lead"],
    ):
        assert scores.keys() >= METRICS and all(0 <= scores[name] <= 100 for name in METRICS)
    # The oracles maximise the mean of ROUGE-1 and ROUGE-2, over the candidates or over the whole archive.
    means = {name: scores["rouge1"] + scores["rouge2"] for name, scores in compared["alone"].items()}
    assert means["optimal"] >= means["max"] >= max(means["first"], means["rerank"])
    assert means["first"] > means["random"]


def test_templates_by_id_and_for_a_new_text(small_work, pipeline, read_rows):
    row = read_rows(small_work / "test.jsonl")[1]
    by_id, by_text = (
        json.loads(pipeline("templates", "--json", *arguments, work=small_work).stdout)["candidates"]
        for arguments in ([row["id"]], ["--text", row["source"]])
    )
    assert [candidate["id"] for candidate in by_id] == [candidate["id"] for candidate in by_text]
    assert row["source"] in pipeline("templates", row["id"], work=small_work).stdout
    assert "--split" in pipeline("templates", "invented-1", work=small_work, code=2).stderr


@pytest.mark.parametrize(("key", "flags"), [("retrieval.run_file", ["--retrieved"]), ("rerank.run_file", [])])
def test_candidates_round_trip_through_trec(small_work, pipeline, tmp_path, key, flags):
    first_path, second_path = tmp_path / "first.trec", tmp_path / "second.trec"
    pipeline("templates", "--trec", first_path, *flags, work=small_work)
    assert {line.split("/")[0] for line in first_path.read_text().splitlines()} == {"train", "dev", "test"}
    pipeline("run", work=small_work, settings={key: first_path})
    pipeline("templates", "--trec", second_path, *flags, work=small_work)
    assert second_path.read_text() == first_path.read_text()
    assert "overwrite" in pipeline("templates", "--trec", first_path, work=small_work, code=2).stderr

    with pytest.raises(InputError, match=f"--set {key}="):
        Summarizer.load(small_work).summarize("A new text.")
    pipeline("run", work=small_work, settings={key: ""})
    assert Summarizer.load(small_work).summarize("A new text.")[0].text


def test_run_file_cannot_make_a_row_its_own_candidate(small_work, pipeline, tmp_path):
    run = tmp_path / "own.trec"
    run.write_text("train/invented-1 Q0 invented-1 1 9 x\ntrain/invented-1 Q0 invented-2 2 8 x\n")
    pipeline("run", "retrieve", work=small_work, settings={"retrieval.run_file": run})
    listing = json.loads(
        pipeline("templates", "invented-1", "--split", "train", "--json", work=small_work).stdout
    )
    assert [candidate["id"] for candidate in listing["candidates"]] == ["invented-2"]
