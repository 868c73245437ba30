"""Cache invalidation, tested by recording which steps execute after each change."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re3sum import Summarizer
from re3sum.neural.sentence_encoder import SentenceEncoder
from re3sum.pipeline import cache
from re3sum.pipeline.graph import make_graph
from re3sum.pipeline.steps import Step, StepContext
from re3sum.settings.presets import STAGES
from re3sum.settings.schema import Settings
from re3sum.storage import manifest
from re3sum.storage.digests import InputDigests
from re3sum.storage.project import Project

TRAINING_STEPS = {"train-reranker", "train-rewriter"}
NEW_PAIR = {"id": "new", "source": "A heron has nested on the town hall.", "summary": "Heron Moves In"}


def test_repeated_run_executes_nothing_and_imports_no_heavy_library(small_work, steps_run, tiny):
    files = [
        argument
        for split in ("train", "dev", "test")
        for argument in (f"--{split}", small_work / f"{split}.jsonl")
    ]
    assert steps_run(small_work, *files, settings=tiny) == []
    program = (
        "import sys; from re3sum.cli.main import cli\n"
        "for command in ('run', 'status', 'settings'):\n"
        "    cli([command, '--work', sys.argv[1]], standalone_mode=False)\n"
        "print({'torch', 'numba', 'pyarrow', 'pandas', 'faiss'} & sys.modules.keys())"
    )
    stdout = subprocess.check_output([sys.executable, "-c", program, small_work], text=True)
    assert stdout.splitlines()[-1] == "set()"


def test_a_new_beam_size_retrains_nothing_and_the_old_one_stays_cached(small_work, steps_run):
    assert steps_run(small_work, settings={"decode.beam": 2}) == ["rewrite-test", "eval-test"]
    assert steps_run(small_work, settings={"decode.beam": ""}) == []


def test_a_new_test_file_retrains_nothing(small_work, steps_run, write_rows, tmp_path):
    executed = steps_run(small_work, "--test", write_rows(tmp_path / "other.jsonl", [NEW_PAIR]))
    assert executed == ["prepare", "retrieve-test", "rerank-test", "rewrite-test", "eval-test"]


def test_a_training_file_edited_in_place_retrains(small_work, steps_run, pipeline):
    path = small_work / "train.jsonl"
    path.write_text(path.read_text().replace("Roadworks", "Roadwerks"))
    assert "the train file changed" in pipeline("status", work=small_work).stdout
    assert set(steps_run(small_work)) >= TRAINING_STEPS
    assert "Roadworks" not in pipeline("templates", "--json", work=small_work).stdout


def test_same_rows_in_another_format_rerun_only_prepare(small_work, steps_run, read_rows):
    path = small_work / "train.jsonl"
    path.write_text(json.dumps(read_rows(path), indent=2))
    assert steps_run(small_work) == ["prepare"]


def test_only_new_texts_are_encoded(dense_work, steps_run, monkeypatch, read_rows, write_rows):
    encoded, encode = [], SentenceEncoder.encode
    monkeypatch.setattr(
        SentenceEncoder,
        "encode",
        lambda self, texts, *arguments: encoded.extend(texts) or encode(self, texts, *arguments),
    )
    write_rows(dense_work / "test.jsonl", [NEW_PAIR, *read_rows(dense_work / "test.jsonl")])
    assert not TRAINING_STEPS & set(steps_run(dense_work))
    assert list(map(str, encoded)) == [NEW_PAIR["source"]]

    encoded.clear()
    other_pair = NEW_PAIR | {"source": "Otters are back in the millpond."}
    write_rows(dense_work / "train.jsonl", [other_pair, *read_rows(dense_work / "train.jsonl")])
    assert "index-dense" in steps_run(dense_work, "index")
    assert list(map(str, encoded)) == [other_pair["source"]]


def test_new_code_keeps_trained_models_until_forced(small_work, steps_run, pipeline, monkeypatch):
    monkeypatch.setattr(cache, "digest_code", lambda parts: "new code")
    executed = steps_run(small_work)
    assert {"prepare", "rewrite-test"} <= set(executed) and not TRAINING_STEPS & set(executed)
    assert "--force" in pipeline("run", work=small_work).stderr
    assert set(steps_run(small_work, "--force")) >= TRAINING_STEPS
    assert "--force" not in pipeline("run", work=small_work).stderr


def test_each_stage_runs_alone_and_the_same_seed_gives_the_same_model(small_work, steps_run, tiny, tmp_path):
    work = tmp_path / "stepwise"
    files = [
        argument
        for split in ("train", "dev", "test")
        for argument in (f"--{split}", small_work / f"{split}.jsonl")
    ]
    graph = make_graph(Project.open(small_work))
    for stage in STAGES:
        executed = steps_run(work, stage, *files, settings=tiny)
        assert executed == [step.name for step in graph.steps.values() if step.stage == stage]
        assert (work / "current-model.json").exists() == (stage in ("rewrite", "eval"))
    for name in ("current-model.json", "last-run.json"):  # These contain digests of all results.
        assert (work / name).read_text() == (small_work / name).read_text()


def test_force_reruns_only_the_named_stage(small_work, steps_run):
    assert steps_run(small_work, "index", "--force") == ["index-bm25"]
    assert steps_run(small_work) == []


def test_status_lists_pending_steps_with_reasons(small_work, pipeline):
    path = small_work / "pipeline.toml"
    path.write_text(path.read_text() + "\n[decode]\nbeam = 2\n")
    steps = json.loads(pipeline("status", "--json", work=small_work).stdout)["steps"]
    pending = {step["step"]: step for step in steps if not step["cached"]}
    assert list(pending) == ["rewrite-test", "eval-test"]
    assert "decode.beam went from" in pending["rewrite-test"]["reason"]


def test_complete_shards_resume_and_truncated_ones_rerun(tmp_path):
    def write_shards(stop=None):
        partial_directory, written = manifest.begin_entry(tmp_path / "key", {}, restart=False), []
        for rows, path in StepContext(partial_directory, None, {}, {}, "", []).iterate_shards(
            partial_directory / "shards", 4, 1, ".txt"
        ):
            path.write_text("whole")
            if rows.start == stop:
                break
            written.append(rows.start)
        return written

    assert write_shards(stop=3) == [0, 1, 2]
    (tmp_path / "key.partial/shards/00001.txt").write_text("who")
    assert write_shards() == [1, 3]


SETTING_VALUES = st.dictionaries(
    st.text(max_size=3), st.integers(0, 2) | st.booleans() | st.text(max_size=2), max_size=3
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(first=SETTING_VALUES, second=SETTING_VALUES, trained=st.booleans())
def test_keys_are_equal_if_and_only_if_settings_are(tmp_path_factory, first, second, trained):
    step = Step("step", "prepare", "prepare.prepare", (), trained=trained)

    def compute_key(values):
        return (
            cache.Planner(tmp_path_factory.getbasetemp())
            .plan_step(replace(step, settings=values))
            .directory.name
        )

    assert compute_key(first) == compute_key(dict(reversed(first.items())))
    assert (compute_key(first) == compute_key(second)) == (
        repr(sorted(first.items())) == repr(sorted(second.items()))
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(first=st.binary(max_size=2), second=st.binary(max_size=2))
def test_file_digest_depends_only_on_content_and_extension(tmp_path_factory, first, second):
    directory = tmp_path_factory.mktemp("inputs")
    digests = InputDigests(directory / "memory.json")

    def compute_digest(name, content):
        (directory / name).write_bytes(content)
        return digests.digest_path(directory / name)

    assert compute_digest("a.csv", first) == compute_digest("b.csv", first) != compute_digest("a.tsv", first)
    assert (compute_digest("a.csv", first) == compute_digest("a.csv", second)) == (first == second)


@pytest.mark.parametrize("dense", [False, True])
def test_every_setting_that_affects_results_is_in_a_cache_key(small_work, dense, monkeypatch):
    monkeypatch.setattr(Settings, "to_key_values", Settings.to_flat)  # Keep the omitted defaults.
    project = Project.open(small_work).apply_changes({}, None, {"retrieval.dense": dense})
    key_settings = {key for step in make_graph(project).steps.values() for key in step.settings}
    graph_settings = {
        "retrieval.bm25",
        "retrieval.dense",
        "rerank.model",
        "eval.split",
    }  # These choose the steps.
    dense_settings = {"retrieval.model", "retrieval.encoder", "retrieval.vectors"}
    groups = project.resolve_settings().to_flat("data", "retrieval", "decode", "eval")
    assert groups.keys() - key_settings - graph_settings == (set() if dense else dense_settings)


def test_recency_adopts_the_style_of_the_newest_pairs(work, read_rows, write_rows, steps_run):
    """The newest tenth, which is first in the file, ends each summary with a new word."""
    path = work / "example" / "train.jsonl"
    rows = [row | {"day": f"{2600 - index}-01-01"} for index, row in enumerate(read_rows(path))][:300]
    for row in rows[:30]:
        row["summary"] += " Again"
    write_rows(path, rows)
    texts = [row["source"] for row in read_rows(work / "example" / "dev.jsonl")]

    def count_new_endings():
        return sum(summary.text.endswith("Again") for summary in Summarizer.load(work).summarize(texts))

    steps_run(work, "rewrite", settings={"data.date": "day", "train.epochs": 3, "train.rate": 0.01})
    assert count_new_endings() < 0.3 * len(texts)
    assert steps_run(work, "rewrite", settings={"data.recency": True})[:2] == ["prepare", "train-recent"]
    assert count_new_endings() > 0.7 * len(texts)
