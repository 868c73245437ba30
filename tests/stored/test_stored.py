"""Work directories, exports and indexes of every release still open. `make.py` writes the archives.

Except for `is_generated`, the tests use only the public API and the CLI.
"""

import json
import re
import tarfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from re3sum import Summarizer
from re3sum.indexes import Bm25Index, DenseIndex, LuceneIndex
from re3sum.neural.sentence_encoder import SentenceEncoder

INDEX_ARCHIVES = sorted(Path(__file__).parent.glob("*-indexes.tar.xz"))
MODEL_ARCHIVES = sorted(set(Path(__file__).parent.glob("*.tar.xz")) - set(INDEX_ARCHIVES))
CACHED_MODEL_ARCHIVES = [path for path in MODEL_ARCHIVES if path.name != "format-1.tar.xz"]
TRAINING_STEP = re.compile(r"train-\w+|skip-thought")
QUANTIZATION_TOLERANCE = 0.02  # 8-bit kernels round differently on different CPUs.


def get_test_id(archive_path):
    return archive_path.name.removesuffix(".tar.xz")


def require_engine(name):
    if "lucene" in name and not find_spec("pyserini"):
        pytest.skip("the lucene extra is not installed")


def extract_fixture(archive_path, directory):
    """Extract an archive into `directory` and return its expected outputs."""
    require_engine(archive_path.name)
    with tarfile.open(archive_path) as archive:
        archive.extractall(directory, filter="data")
    return json.loads((directory / "expected.json").read_text())


def is_generated(summarizer, text, released_summary):
    """Whether the stored weights still produce it. Later constraints may repair it or prefer another."""
    (summary,) = summarizer.summarize(text)
    if summary.text == released_summary:
        return True
    if "extractive_fallback" in summary.review_reasons and text.startswith(released_summary):
        return summary.text.startswith(released_summary)
    snapshot, records = summarizer._store.get_snapshot(), summarizer._prepare_records(text, None)
    batch, _ = summarizer._engine._retrieve_batch(records, snapshot, snapshot.is_removed, None)
    (nbest,) = summarizer._engine.generator.generate_hypotheses(batch, summarizer.settings.decode)
    if not nbest:  # The summary was the text's opening.
        return text.lower().startswith(released_summary.lower())
    return released_summary in [hypothesis.text for hypothesis in nbest]


def assert_expected_outputs(summarizer, expected):
    assert len(summarizer) == expected["pairs"]
    for text, released_summary in expected["summaries"].items():
        assert is_generated(summarizer, text, released_summary), released_summary
    for text, expected_ranking in expected.get("templates", {}).items():
        ranking = summarizer.templates(text)[0][: len(expected_ranking)]
        assert [template.id for template in ranking] == [pair_id for pair_id, _ in expected_ranking]
        assert [template.score for template in ranking] == pytest.approx(
            [score for _, score in expected_ranking], abs=QUANTIZATION_TOLERANCE
        )
    added, removed = expected["added"], expected["removed"]
    added_ranking, removed_ranking = summarizer.templates([added["source"], removed["source"]])
    assert (added["id"], added["summary"]) in [(template.id, template.summary) for template in added_ranking]
    assert removed_ranking and removed["id"] not in [template.id for template in removed_ranking]
    if summarizer.settings.rewrite.templates:
        assert summarizer.summarize(added["source"])[0].text == added["summary"]


@pytest.mark.parametrize("name", ["work", "export"])
@pytest.mark.parametrize("archive_path", MODEL_ARCHIVES, ids=get_test_id)
def test_stored_model_gives_expected_outputs_and_accepts_changes(archive_path, name, tmp_path):
    expected = extract_fixture(archive_path, tmp_path)
    summarizer = Summarizer.load(tmp_path / name)
    assert_expected_outputs(summarizer, expected)
    summarizer.export(tmp_path / "new-export")
    # The papers' vocabularies have words of the removed pair alone, and redacting them changes summaries.
    is_redacted = name == "work" and re.search("re3sum|kimura", archive_path.name)
    export_expected = expected | {"summaries": {}} if is_redacted else expected
    assert_expected_outputs(Summarizer.load(tmp_path / "new-export"), export_expected)
    summarizer.remove(expected["added"]["id"])
    assert len(summarizer) == expected["pairs"] - 1


@pytest.mark.parametrize("archive_path", CACHED_MODEL_ARCHIVES, ids=get_test_id)
def test_run_reuses_trained_models(archive_path, tmp_path, pipeline):
    expected, work = extract_fixture(archive_path, tmp_path), tmp_path / "work"
    # A removed training pair is a reason of its own to retrain, so this run does not see the journal.
    journal_path = (work / "journal.jsonl").rename(tmp_path / "journal.jsonl")
    log = pipeline("run", work=work).stderr
    journal_path.rename(work / "journal.jsonl")
    executed_steps = re.findall(r"^([\w-]+): running", log, re.MULTILINE)
    assert list(filter(TRAINING_STEP.fullmatch, executed_steps)) == [], log
    status = json.loads(pipeline("status", "--json", work=work).stdout)
    assert any(TRAINING_STEP.fullmatch(step["step"]) for step in status["steps"])
    assert (status["added"], status["removed"], status["notes"]) == (1, 1, [])
    assert_expected_outputs(Summarizer.load(work), expected)


def test_project_without_cache_is_readable(tmp_path, pipeline):
    extract_fixture(Path(__file__).with_name("format-1.tar.xz"), tmp_path)
    pipeline("run", "index", work=tmp_path / "work")
    status = json.loads(pipeline("status", "--json", work=tmp_path / "work").stdout)
    assert status["model"] and (status["added"], status["removed"], status["notes"]) == (1, 1, [])


@pytest.mark.parametrize(
    ("name", "index_class", "query_key"),
    [
        ("bm25", Bm25Index, "queries"),
        ("lucene", LuceneIndex, "queries"),
        ("dense-exact", DenseIndex, "query_vectors"),
        ("dense-approximate", DenseIndex, "query_vectors"),
    ],
)
@pytest.mark.parametrize("archive_path", INDEX_ARCHIVES, ids=get_test_id)
def test_stored_index_gives_expected_hits(archive_path, name, index_class, query_key, tmp_path):
    require_engine(name)
    expected = extract_fixture(archive_path, tmp_path)
    index, queries = index_class.load(tmp_path / name), expected[query_key]
    rows, scores = index.search(queries if query_key == "queries" else np.array(queries, np.float32), k=5)
    assert len(index) == expected["row_count"]
    assert rows.tolist() == expected[name]["rows"]
    np.testing.assert_allclose(scores, expected[name]["scores"], rtol=1e-5)


@pytest.mark.parametrize("archive_path", INDEX_ARCHIVES, ids=get_test_id)
def test_stored_encoder_gives_expected_vectors(archive_path, tmp_path):
    expected = extract_fixture(archive_path, tmp_path)
    vectors = SentenceEncoder.load(tmp_path / "encoder").encode(expected["queries"])
    np.testing.assert_allclose(vectors, expected["query_vectors"], atol=QUANTIZATION_TOLERANCE)
