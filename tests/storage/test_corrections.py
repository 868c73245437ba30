"""Corrections are never lost, and removed pairs never return. All pairs are invented and model-written."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from re3sum import InputError, Summarizer
from re3sum.corpus.records import make_records
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.seq2seq.rewriter import Seq2SeqRewriter
from re3sum.server.reloading import ModelReloader
from re3sum.settings.schema import Settings
from re3sum.storage.archive import ArchiveStore
from re3sum.storage.bundle import set_current_model
from re3sum.storage.journal import Journal
from tests.pipeline.file_search import find_files_containing

DAILY_TEXTS = [
    ["A heron has nested on the town hall.", "The ferry will stop running in March."],
    ["A sinkhole has closed the bypass.", "The choir has won a national prize."],
]
CORRECTION = {"id": "fix", "source": DAILY_TEXTS[0][0], "summary": "Heron Moves In"}
SECRET = {"source": "Zyxwabber met the snargles of Qwomblé.", "summary": "Zyxwabber Meets Qwomblé Snargles"}
SECRET_STEMS = ("zyxwab", "snargl", "qwombl")


@pytest.mark.parametrize("archive_ids", ["names", "numbers", "none"])
def test_the_daily_loop_keeps_every_correction(
    small_work, pipeline, read_rows, write_rows, tmp_path, archive_ids
):
    if archive_ids != "names":
        rows = read_rows(small_work / "train.jsonl")
        ids = range(1, len(rows) + 1) if archive_ids == "numbers" else [None] * len(rows)
        write_rows(small_work / "train.jsonl", [row | {"id": n} for row, n in zip(rows, ids, strict=True)])
        pipeline("run", "rewrite", work=small_work)
    input_path, output_path = tmp_path / "day.csv", tmp_path / "out.csv"
    for texts in DAILY_TEXTS:
        pd.DataFrame({"text": texts}).to_csv(input_path, index=False)
        pipeline("summarize", input_path, "-o", output_path, "--overwrite", work=small_work)
        edited = pd.read_csv(output_path).assign(summary=[text.upper() for text in texts])
        edited[["id", "text", "summary"]].to_csv(output_path, index=False)
        pipeline("add", output_path, work=small_work)
    summarizer, texts = Summarizer.load(small_work), [*DAILY_TEXTS[0], *DAILY_TEXTS[1]]
    assert [summary.text for summary in summarizer.summarize(texts)] == [text.upper() for text in texts]
    assert len(summarizer) == 64


def test_row_numbers_in_old_output_files_replace_no_other_text(small_work):
    summarizer = Summarizer.load(small_work)
    for texts in DAILY_TEXTS:
        columns = {"id": [1, 2], "text": texts, "summary": ["A", "B"], "confidence": 0.5, "templates": "[]"}
        summarizer.add(pd.DataFrame(columns))
    assert len(summarizer) == 64


@pytest.mark.parametrize("ids", [np.int64(3), np.array(3), np.array([3]), pd.Series([3.0]), 3, "3"], ids=repr)
def test_remove_accepts_numpy_ids(small_work, ids):
    summarizer = Summarizer.load(small_work)
    summarizer.add([CORRECTION | {"id": "3"}])
    summarizer.remove(ids)
    assert len(summarizer) == 60


@pytest.mark.parametrize("change", ["rename", "replace", "delete journal"])
def test_a_loaded_model_never_answers_without_its_journal(small_work, tmp_path, change):
    live_model = ModelReloader(small_work, {}, ())
    summarizer = live_model.get_current()
    summarizer.remove("invented-1")
    source = small_work / "journal.jsonl" if change == "delete journal" else small_work
    moved = source.rename(tmp_path / "moved")
    if change == "replace":
        small_work.mkdir()
        (small_work / "current-model.json").write_text("{}")
    for call in (lambda: live_model.get_current().summarize("A text."), lambda: summarizer.add([CORRECTION])):
        with pytest.raises(InputError, match="was moved"):
            call()
    if change == "replace":
        shutil.rmtree(small_work)
    assert not source.exists()
    moved.rename(source)
    assert len(live_model.get_current()) == 59


def test_an_export_has_no_vocabulary_entry_of_removed_pairs(small_work, read_rows, tiny, tmp_path):
    secrets = [SECRET | {"id": f"secret-{n}", "source": f"{SECRET['source']} Day {n}."} for n in range(12)]
    rows, work = read_rows(small_work / "train.jsonl"), tmp_path / "work"
    summarizer = Summarizer.train(rows[8:] + secrets, rows[:4], rows[4:8], work=work, settings=tiny)
    assert len(find_files_containing(next(work.glob("models/*/rewriter")), *SECRET_STEMS)) == 1
    summarizer.remove(secret["id"] for secret in secrets)
    summarizer.export(tmp_path / "export")
    assert find_files_containing(tmp_path / "export", *SECRET_STEMS) == []
    summaries = Summarizer.load(tmp_path / "export").summarize([row["source"] for row in rows[:8]])
    assert all(summary.text and "<unk>" not in summary.text for summary in summaries)


@pytest.mark.parametrize("train_on_journal", [False, True])
def test_remove_run_clean_erases_the_text(
    small_work, pipeline, steps_run, read_rows, tiny, tmp_path, train_on_journal
):
    rows = [(row["source"], row["summary"]) for row in read_rows(small_work / "train.jsonl")]
    work, settings = tmp_path / "work", tiny | {"data.journal": train_on_journal, "eval.split": "dev"}
    train = [tuple(SECRET.values()), *rows[8:]]
    summarizer = Summarizer.train(train, rows[:4], rows[4:8], work=work, settings=settings)
    pipeline("report", work=work)
    summarizer.add([CORRECTION, {"id": "regret", "source": "A plimbo text.", "summary": "First"}])
    summarizer.add([{"id": "regret", "source": "A plimbo text.", "summary": "Second"}])
    pipeline("run", work=work, settings={"eval.split": "test"})
    summarizer.remove([1, "regret"])
    shutil.copy(work / "journal.jsonl", work / ".re3sum-interrupted.partial")

    assert "train-rewriter" in steps_run(work)
    pipeline("clean", work=work)
    pipeline("export", work / "export", work=work)
    assert find_files_containing(work, "plimbo", *SECRET_STEMS) == [] and not (work / "report.html").exists()
    assert steps_run(work) == []
    for model in (summarizer, Summarizer.load(work)):
        assert (len(model), model.summarize(CORRECTION["source"])[0].text) == (53, CORRECTION["summary"])


def test_clean_deletes_the_vectors_of_removed_pairs(dense_work, pipeline):
    summarizer = Summarizer.load(dense_work)
    summarizer.add([CORRECTION])
    retained_paths = list(dense_work.glob("added-vectors/*/*"))
    summarizer.remove(summarizer.add([SECRET]))
    pipeline("clean", work=dense_work)
    assert list(dense_work.glob("added-vectors/*/*")) == retained_paths != []


@pytest.mark.parametrize("choice", ["keep", "discard"])
def test_another_archive_needs_a_choice_about_added_pairs(
    small_work, pipeline, read_rows, write_rows, tmp_path, choice
):
    Summarizer.load(small_work).add([CORRECTION])
    rows = read_rows(small_work / "train.jsonl")
    pipeline("run", "prepare", "--train", write_rows(tmp_path / "renamed.jsonl", rows[5:]), work=small_work)

    other_rows = [row | {"source": f"Sport: {row['source']}"} for row in rows]
    arguments = ["run", "rewrite", "--train", write_rows(tmp_path / "other.jsonl", other_rows)]
    assert "--added-pairs" in pipeline(*arguments, work=small_work, code=2).stderr
    assert "other.jsonl" not in (small_work / "pipeline.toml").read_text()
    assert len(Summarizer.load(small_work)) == 61

    pipeline(*arguments, "--added-pairs", choice, work=small_work)
    pipeline("run", "rewrite", work=small_work)
    pipeline("export", tmp_path / "export", work=small_work)
    assert bool(find_files_containing(tmp_path / "export", "heron moves in")) == (choice == "keep")


def test_add_neither_parses_the_journal_again_nor_rebuilds_the_index(dense_work, monkeypatch):
    summarizer = Summarizer.load(dense_work)
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "read", None)
        patch.setattr(ArchiveStore, "_build_snapshot", None)
        for number in range(5):
            summarizer.add([(f"Text {number}.", "New"), ("A repeated text.", f"Version {number}")])
            summarizer.add([CORRECTION | {"id": f"invented-{number + 1}"}])
    assert len(summarizer) == len(Summarizer.load(dense_work)) == 66


@pytest.mark.parametrize("path", ["/home/ann/bert", r"C:\Users\ann\bert", "C:/ann/bert", r"\\nas\ann\bert"])
def test_published_settings_have_no_absolute_path(tmp_path, path):
    set_current_model(tmp_path, "model", Settings.from_flat({"retrieval.model": path}))
    settings = json.loads((tmp_path / "current-model.json").read_text())["settings"]
    assert (settings["retrieval.model"], settings["rewrite.base_model"]) == (
        "bert",
        Settings().rewrite.base_model,
    )


def test_an_incremental_run_trains_only_on_the_added_pairs(work, steps_run, read_rows):
    rows = read_rows(work / "example" / "dev.jsonl")
    pairs = [(row["source"], f"Council: {row['summary']}") for row in rows]
    summarizer = Summarizer.load(work)
    base_model = summarizer._engine.generator.rewriter.model
    ids = summarizer.add(pairs)
    steps = steps_run(work, "rewrite", settings={"data.incremental": True})
    assert steps[:4] == ["prepare", "retrieve-added", "rerank-added", "update-rewriter"]
    assert "train-rewriter" not in steps

    def compute_perplexity(model):
        texts, candidates = make_records(*zip(*pairs, strict=True)), np.full((len(pairs), 1), -1)
        batch = RetrievalBatch.for_training(texts, texts[:0], Candidates.from_rows(candidates))
        return Seq2SeqRewriter(model).compute_perplexity(batch)

    updated = Summarizer.load(work)
    assert compute_perplexity(updated._engine.generator.rewriter.model) < compute_perplexity(base_model) / 1.2
    assert [summary.text for summary in updated.summarize([pairs[0][0]])] == [pairs[0][1]]
    updated.remove(ids)
    assert "update-rewriter" not in steps_run(work, "rewrite")
    restored_model = Summarizer.load(work)._engine.generator.rewriter.model
    assert compute_perplexity(restored_model) == pytest.approx(compute_perplexity(base_model))
