"""`add`, `remove`, `export` and `clean`."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from re3sum import InputError, Summarizer

TEXT = "Sales at Ombrey Works Ltd. of Quarncombe rose by 12 per cent in the year to June."
CORRECTION = "Ombrey Works sales leap 12 per cent"
PAIR = {"id": "fix", "source": TEXT, "summary": CORRECTION}


def summarize_text(work, text):
    return Summarizer.load(work).summarize(text)[0]


@pytest.mark.parametrize("text", [TEXT, "🎉", "of the", "東京で雨。", TEXT * 60], ids=lambda text: text[:9])
def test_correction_is_returned_verbatim(small_work, text):
    summarizer = Summarizer.load(small_work)
    for summary in ("First try", "Mayor Brandreth's  <b>7-point</b> plan"):
        (pair_id,) = summarizer.add([(text, summary)])
        result = summarizer.summarize(["Another text.", text])[1]
        assert (result.text, result.templates[0].id, len(summarizer)) == (summary, pair_id, 61)
    summarizer.remove(pair_id)
    assert "Brandreth" not in summarizer.summarize(text)[0].text


def test_correction_applies_to_a_similar_text_but_not_its_opposite(work):
    summarizer = Summarizer.load(work)
    summarizer.add([PAIR])
    texts = [
        TEXT.replace("Ombrey", "Wexlade").replace("12", "66.3"),
        TEXT + " Staff were told.",
        TEXT.replace("rose", "fell"),
    ]
    similar, longer, opposite = summarizer.summarize(texts)
    assert similar.text == "Wexlade Works sales leap 66.3 per cent"
    assert longer.templates[0].id == "fix"
    assert "leap" not in opposite.text.lower() and "fix" not in [
        template.id for template in opposite.templates
    ]


def test_changes_reach_a_loaded_model_and_survive_run_and_clean(
    small_work, pipeline, steps_run, write_rows, tmp_path
):
    summarizer = Summarizer.load(small_work)
    assert "fix" in pipeline("add", write_rows(tmp_path / "fix.jsonl", [PAIR]), work=small_work).stdout
    candidate = json.loads(pipeline("templates", "--json", "--limit", 1, work=small_work).stdout)[
        "candidates"
    ][0]
    assert steps_run(small_work) == []
    steps_run(small_work, settings={"retrieval.k1": 0.9})
    pipeline("remove", candidate["id"], work=small_work)
    assert summarizer.summarize(TEXT)[0].text == CORRECTION

    pipeline("clean", work=small_work)
    assert summarize_text(small_work, TEXT).text == CORRECTION
    pipeline("templates", "--trec", tmp_path / "run.trec", work=small_work)
    assert f"{candidate['id']} " not in (tmp_path / "run.trec").read_text()
    for arguments in (
        ["templates"],
        ["templates", "--split", "train"],
        ["summarize", small_work / "test.jsonl"],
    ):
        assert f'"{candidate["id"]}"' not in pipeline(*arguments, "--json", work=small_work).stdout
    status = json.loads(pipeline("status", "--json", work=small_work).stdout)
    assert (status["added"], status["removed"]) == (1, 1)


def test_duplicate_id_warns_and_unknown_id_removes_nothing(small_work, pipeline):
    line = json.dumps(PAIR | {"id": "invented-2"})
    assert "another text" in pipeline("add", "-", stdin=line, work=small_work).stderr
    assert "'nobody'" in pipeline("remove", "invented-1", "nobody", work=small_work, code=2).stderr
    assert len(Summarizer.load(small_work)) == 60 and summarize_text(small_work, TEXT).text == CORRECTION


def test_a_mistyped_column_is_not_guessed(small_work, pipeline, write_rows, tmp_path):
    path = write_rows(tmp_path / "fix.jsonl", [PAIR])
    assert (
        "'titel'" in pipeline("add", path, work=small_work, settings={"data.summary": "titel"}, code=2).stderr
    )
    assert not (small_work / "journal.jsonl").exists()


def test_numeric_ids_do_not_replace_rows_of_an_archive_without_ids(
    small_work, pipeline, read_rows, write_rows, caplog
):
    pipeline("run", "rewrite", work=small_work, settings={"data.id": "none"})
    rows, summarizer = read_rows(small_work / "train.jsonl"), Summarizer.load(small_work)
    new_pairs = [{"id": number, "source": f"{TEXT} Part {number}.", "summary": "New"} for number in (1, 2)]
    path = write_rows(small_work / "new.jsonl", [*new_pairs, rows[2] | {"id": 3, "summary": "Better"}])
    result = pipeline("add", path, work=small_work, settings={"data.id": "id"})
    assert "row numbers" in result.stderr and result.stdout.endswith(", 3\n") and len(summarizer) == 62
    assert rows[0]["source"] in [template.source for template in summarizer.templates(rows[0]["source"])[0]]
    assert summarizer.summarize(rows[2]["source"])[0].text == "Better"

    # A removal follows its pair when row numbers shift, also in training.
    summarizer.remove(5)
    write_rows(small_work / "train.jsonl", rows[::-1])
    pipeline("run", "rewrite", work=small_work, settings={"data.journal": True})
    summarizer = Summarizer.load(small_work)
    assert len(summarizer) == 61
    assert rows[4]["source"] not in [
        template.source for template in summarizer.templates(rows[4]["source"])[0]
    ]


def test_removal_does_not_apply_to_another_pair_with_the_same_id(small_work, pipeline, read_rows, write_rows):
    pipeline("remove", "invented-1", "invented-2", work=small_work)
    first, second, *rest = read_rows(small_work / "train.jsonl")
    write_rows(
        small_work / "train.jsonl", [PAIR | {"id": first["id"]}, second | {"summary": "Edited"}, *rest]
    )
    pipeline("run", "retrieve", work=small_work)
    pipeline("templates", "invented-1", "--split", "train", work=small_work)
    pipeline("templates", "invented-2", "--split", "train", work=small_work, code=2)


def test_a_row_without_an_id_does_not_take_its_row_number(small_work):
    summarizer = Summarizer.load(small_work)
    summarizer.add([{"id": "2", "source": "Old.", "summary": "Old"}])
    ids = summarizer.add([PAIR, {"source": "New.", "summary": "New"}])
    assert ids[1].startswith("added-") and len(summarizer) == 63


def test_export_is_self_contained_and_has_no_removed_text(
    dense_work, pipeline, read_rows, write_rows, tmp_path
):
    secret = {
        "id": "secret",
        "source": "The clerk met Zyxwabber in the snargle.",
        "summary": "Qwomble Meets Clerk",
    }
    write_rows(dense_work / "train.jsonl", [secret, *read_rows(dense_work / "train.jsonl")])
    pipeline("run", "rewrite", work=dense_work)
    summarizer, texts = (
        Summarizer.load(dense_work),
        [row["source"] for row in read_rows(dense_work / "test.jsonl")],
    )
    summarizer.add([PAIR, {"id": "regret", "source": "A Plimbo text.", "summary": "Plimbo"}])
    summarizer.remove(["secret", "regret"])
    expected = summarizer.summarize([TEXT, *texts])
    pipeline("export", tmp_path / "first", work=dense_work)
    assert "already exists" in pipeline("export", tmp_path / "first", work=dense_work, code=2).stderr
    shutil.rmtree(dense_work)

    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert [summary.text for summary in Summarizer.load(moved).summarize([TEXT, *texts])] == [
        summary.text for summary in expected
    ]
    for path in filter(lambda path: path.is_file(), moved.rglob("*")):
        content = (
            str(pq.read_table(path).to_pylist()).encode() if path.suffix == ".parquet" else path.read_bytes()
        )
        for secret_text in ("zyxwab", "snargl", "qwombl", "plimbo", str(tmp_path).lower()):
            assert secret_text.encode() not in content.lower(), path
        assert path.suffix not in (".pkl", ".pt", ".bin", ".py")


def test_an_archive_can_be_emptied(small_work, read_rows, tmp_path):
    summarizer = Summarizer.load(small_work)
    summarizer.remove(row["id"] for row in read_rows(small_work / "train.jsonl"))
    summarizer.export(tmp_path / "export")
    result = summarize_text(tmp_path / "export", TEXT)
    assert result.text and result.templates == []
    with pytest.raises(InputError, match="no pair with the id"):
        summarizer.remove("")


def test_clean_deletes_only_superseded_cache_files(small_work, pipeline, steps_run):
    (old_entry,) = (small_work / "cache/rewrite-test").iterdir()
    user_paths = [
        old_entry / "notes.txt",
        small_work / "cache/mine/0123456789abcdef.partial/a",
        small_work / "models/mine/a",
    ]
    for path in user_paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    steps_run(small_work, "rewrite", "--force")
    steps_run(small_work, settings={"decode.beam": 2})
    assert str(old_entry) in pipeline("clean", "--dry-run", work=small_work).stdout
    assert (old_entry / "summaries.parquet").exists()
    assert "in 2 superseded results" in pipeline("clean", work=small_work).stdout
    assert not (old_entry / "summaries.parquet").exists() and all(path.exists() for path in user_paths)
    assert steps_run(small_work) == []

    (small_work / "train.jsonl").rename(small_work / "away.jsonl")
    assert "in 0 superseded results" in pipeline("clean", work=small_work).stdout
