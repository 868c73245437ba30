"""After each failure: a correct result or a clear error, and the last good model still in use."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from re3sum import Summarizer
from re3sum.neural import training
from re3sum.pipeline import runner
from re3sum.pipeline.stages import prepare
from re3sum.storage.journal import Journal
from re3sum.storage.manifest import read_entry

TEXT = "Repairs will begin in June on the bridge over the River Sarrow."
PAIR = json.dumps({"id": "fix", "source": TEXT, "summary": "Bridge Mended"})


def read_state(work):
    """These files identify the model and every result by digests of their inputs."""
    return [(work / name).read_text() for name in ("current-model.json", "last-run.json")]


def summarize_text(work):
    return Summarizer.load(work).summarize(TEXT)[0].text


@contextmanager
def limit_file_size(size):
    """Make writes past `size` bytes fail partway, as on a full disk, also inside libraries."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_recovery_from_seeded_kills():
    script = Path(__file__).parents[2] / "benchmarks/survival.py"
    result = subprocess.run([sys.executable, script, "--moments", "7"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("size", [0, 2_000, 20_000])
def test_full_disk_stops_a_run_and_preserves_the_model(small_work, pipeline, size):
    before, expected = read_state(small_work), summarize_text(small_work)
    with limit_file_size(size):
        result = pipeline("run", "--force", work=small_work, code=None)
    assert result.exit_code == 2 and "space" in result.stderr
    assert summarize_text(small_work) == expected
    pipeline("run", work=small_work)
    assert read_state(small_work) == before


def test_full_disk_leaves_no_partial_output_or_journal_entry(small_work, pipeline, tmp_path):
    commands = [["add", "-"], ["export", tmp_path / "out"], ["summarize", "-o", tmp_path / "out.csv"]]
    summarize_text(small_work)
    with limit_file_size(50):
        results = [pipeline(*arguments, stdin=PAIR, work=small_work, code=None) for arguments in commands]
    assert all(result.exit_code == 2 and "space" in result.stderr for result in results)
    assert list(tmp_path.iterdir()) == [small_work] and not Journal.read(small_work / "journal.jsonl").added
    pipeline("add", "-", stdin=PAIR, work=small_work)
    assert summarize_text(small_work) == "Bridge Mended"


def test_a_read_only_directory_summarises_and_refuses_changes(dense_work, pipeline, monkeypatch):
    pipeline("add", "-", stdin=PAIR, work=dense_work)
    shutil.rmtree(dense_work / "added-vectors")
    os.utime(next(dense_work.glob("models/*/archive.parquet")))

    def deny_writes(owner, name, is_write):  # Permissions would not stop a test that runs as root.
        def guarded_function(path, *arguments, real=getattr(owner, name), **options):  # noqa: B008
            if Path(path).is_relative_to(dense_work) and is_write(*arguments, **options):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
            return real(path, *arguments, **options)

        monkeypatch.setattr(owner, name, guarded_function)

    deny_writes(Path, "open", lambda mode="r", *_, **__: mode not in ("r", "rb"))
    deny_writes(os, "open", lambda flags, *_, **__: flags & (os.O_WRONLY | os.O_RDWR))
    assert summarize_text(dense_work) == "Bridge Mended"
    for command in ("status", "templates", "compare"):
        pipeline(command, work=dense_work)
    for arguments in (["run"], ["remove", "fix"], ["clean"]):
        assert "Read-only" in pipeline(*arguments, work=dense_work, code=2).stderr


@pytest.mark.parametrize(
    "corrupt",
    [Path.unlink, lambda path: os.truncate(path, path.stat().st_size // 2)],
    ids=["deleted", "truncated"],
)
def test_corruption_of_any_entry_file_is_detected(dense_work, corrupt):
    for manifest in [*dense_work.glob("cache/*/*/manifest.json"), *dense_work.glob("models/*/manifest.json")]:
        for path in filter(Path.is_file, list(manifest.parent.rglob("*"))):
            content = path.read_bytes()
            corrupt(path)
            assert not ((entry := read_entry(manifest.parent)) and entry.is_intact()), path
            path.write_bytes(content)
        assert read_entry(manifest.parent).is_intact()


@pytest.mark.parametrize(
    ("pattern", "reader", "expected_steps"),
    [
        ("cache/prepare/*/train.parquet", "templates", ["prepare"]),
        ("cache/index-bm25/*/manifest.json", "", ["index-bm25"]),
        ("cache/train-rewriter/*/rewriter/*.safetensors", "", ["train-rewriter"]),
        ("cache/eval-test/*/comparison.json", "compare", ["eval-test"]),
        ("models/*/rewriter/*.safetensors", "summarize", []),
        ("current-model.json", "summarize", []),
        ("last-run.json", "compare", []),
    ],
)
def test_corrupt_file_is_rebuilt(small_work, pipeline, steps_run, pattern, reader, expected_steps):
    before, path = read_state(small_work), next(small_work.glob(pattern))
    (path.parent / "notes.txt").write_text("mine")
    os.truncate(path, 40)
    if reader:
        assert "`pipeline run`" in pipeline(reader, stdin=TEXT, work=small_work, code=2).stderr
    assert steps_run(small_work) == expected_steps
    assert (
        read_state(small_work) == before
        and summarize_text(small_work)
        and (path.parent / "notes.txt").exists()
    )


def test_model_works_without_its_cache(small_work):
    expected = summarize_text(small_work)
    shutil.rmtree(small_work / "cache")
    assert summarize_text(small_work) == expected


def test_corrupt_journal_line_is_an_error_but_a_torn_write_is_not(small_work, pipeline):
    path = small_work / "journal.jsonl"
    pipeline("add", "-", stdin=PAIR, work=small_work)
    path.write_text(path.read_text() + '{"format": 1, "add": [{"id": "to')
    pipeline("remove", "invented-1", work=small_work)
    assert summarize_text(small_work) == "Bridge Mended" and len(Summarizer.load(small_work)) == 60
    path.write_text("damage\n" + path.read_text())
    assert "line 1 is damaged" in pipeline("summarize", stdin=TEXT, work=small_work, code=2).stderr


def test_a_second_run_waits_and_add_does_not(small_work, caplog):
    trained = []
    second = threading.Thread(target=lambda: trained.append(Summarizer.train(None, work=small_work)))
    with runner.lock_work_directory(small_work):
        second.start()
        Summarizer.load(small_work).add([json.loads(PAIR)])
        second.join(0.5)
        assert not trained
    second.join()
    assert "Waiting for another run" in caplog.text and len(trained[0]) == 61


def test_concurrent_adds_are_all_kept(small_work):
    threads = [
        threading.Thread(target=Summarizer.load(small_work).add, args=([(f"Text {number}.", "Title")],))
        for number in range(6)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert len(Summarizer.load(small_work)) == 66


def test_a_moved_directory_stays_cached(dense_work, steps_run, tmp_path):
    expected = summarize_text(dense_work)
    moved = shutil.move(dense_work, tmp_path / "café = new place", copy_function=shutil.copy)
    assert steps_run(moved) == [] and summarize_text(moved) == expected


def test_an_input_that_changes_as_it_is_read_is_not_cached(small_work, pipeline, steps_run, monkeypatch):
    path, split_records = small_work / "train.jsonl", prepare.split_records
    with monkeypatch.context() as patch:
        patch.setattr(
            prepare, "split_records", lambda *arguments: path.write_text(PAIR) and split_records(*arguments)
        )
        assert "changed while" in pipeline("run", "prepare", "--force", work=small_work, code=2).stderr
    assert steps_run(small_work, "prepare") == ["prepare"]


def test_encoder_download_failure_names_the_remedy(small_work, pipeline, monkeypatch):
    from re3sum.neural import sentence_export

    def raise_connection_error(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(sentence_export, "SentenceTransformer", raise_connection_error)
    expected = summarize_text(small_work)
    stderr = pipeline("run", work=small_work, settings={"retrieval.dense": True}, code=2).stderr
    assert "retrieval.dense=false" in stderr and summarize_text(small_work) == expected
    pipeline("run", work=small_work, settings={"retrieval.dense": False})


def test_a_nan_loss_stops_training_and_leaves_the_last_model(small_work, pipeline):
    before, settings = read_state(small_work), {"train.rate": 1e30, "train.optimiser": "sgd"}
    assert "train.rate" in pipeline("run", work=small_work, settings=settings, code=2).stderr
    pipeline("clean", work=small_work)
    pipeline("compare", work=small_work)
    assert read_state(small_work) == before and summarize_text(small_work)


def test_ctrl_c_ends_cleanly_and_training_resumes(small_work, pipeline, monkeypatch):
    before, update_weights, calls = read_state(small_work), training._Trainer._update_weights, []
    shutil.rmtree(small_work / "cache/train-rewriter")

    def interrupt_third_update(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return update_weights(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(training, "_CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(training._Trainer, "_update_weights", interrupt_third_update)
        assert "Interrupted" in pipeline("run", work=small_work, code=130).stderr
    pipeline("clean", work=small_work)
    assert "resuming after 0 epochs and 2 steps" in pipeline("run", work=small_work).stderr
    assert read_state(small_work) == before


@pytest.mark.parametrize(
    ("name", "commands"),
    [
        ("pipeline.toml", ["run", "status", "clean"]),
        ("current-model.json", ["run", "summarize", "clean"]),
        ("journal.jsonl", ["summarize", "remove fix", "templates"]),
    ],
)
def test_newer_format_is_rejected_and_not_modified(small_work, pipeline, name, commands):
    pipeline("add", "-", stdin=PAIR, work=small_work)
    path = small_work / name
    newer_content = (
        path.read_text().replace("format = 2", "format = 99").replace('"format": 1', '"format": 99')
    )
    path.write_text(newer_content)
    for command in commands:
        assert "Upgrade re3sum" in pipeline(*command.split(), stdin=TEXT, work=small_work, code=2).stderr
    assert path.read_text() == newer_content


def test_a_manifest_cannot_point_outside_its_directory(small_work, pipeline):
    path = next(small_work.glob("models/*/manifest.json"))
    manifest = json.loads(path.read_text())
    manifest["files"]["archive.json/../../../train.jsonl"] = manifest["files"]["archive.json"]
    path.write_text(json.dumps(manifest))
    assert read_entry(path.parent) is None
