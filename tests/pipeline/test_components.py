"""Users' components, taken from docs/extending.md, through every interface."""

import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from re3sum import InputError, Summarizer
from re3sum.components import parse_components
from re3sum.server.app import create_app
from re3sum.server.limits import ServerLimits

DOCUMENT = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
MODULES = dict(re.findall(r"cat > (\w+)\.py <<'END'\n(.*?)^END", DOCUMENT, re.DOTALL | re.MULTILINE))
RETRIEVER, REWRITER = "overlap_retriever:OverlapRetriever", "lead_rewriter:LeadRewriter"
RERANKER, ENCODER = "rank_reranker:RankReranker", "trigram_encoder:TrigramEncoder"
COMPONENTS = {"retrieval.retriever": RETRIEVER, "rerank.model": RERANKER, "rewrite.model": REWRITER}
TRUST_OPTIONS = [f"--trust-component={name}" for name in COMPONENTS.values()]
TEXT = "A heron has nested on the town hall."


@pytest.fixture(autouse=True)
def component_directory(tmp_path, monkeypatch):
    directory = tmp_path / "components"
    directory.mkdir()
    for name, source in MODULES.items():
        (directory / f"{name}.py").write_text(source)
    monkeypatch.chdir(directory)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield directory
    unload_modules()


def unload_modules():
    for name in [*MODULES, "faulty"]:
        sys.modules.pop(name, None)


def test_components_work_through_run_compare_summarize_and_serve(small_work, pipeline, result_of):
    pipeline("run", work=small_work, settings=COMPONENTS)
    comparison = json.loads(pipeline("compare", "--json", work=small_work).stdout)
    assert comparison["alone"]["first"]["rouge1"] > comparison["alone"]["random"]["rouge1"]
    assert comparison["rewritten"]["rerank"]["rouge1"] > 0

    summarizer = Summarizer.load(small_work, trusted_components=COMPONENTS.values())
    sources = [row["source"] for row in result_of(small_work, "prepare", "test.parquet")]
    expected = [row["summary"] for row in result_of(small_work, "rewrite-test", "summaries.parquet")]
    assert [summary.text for summary in summarizer.summarize(sources)] == expected
    assert (
        pipeline("summarize", "--text", sources[0], *TRUST_OPTIONS, work=small_work).stdout
        == f"{expected[0]}\n"
    )
    app = create_app(small_work, {}, ServerLimits(), None, list(COMPONENTS.values()))
    with TestClient(app, base_url="http://localhost") as client:
        response = client.post("/api/summarize", json={"texts": sources}).json()
    assert [row["summary"] for row in response["summaries"]] == expected

    summarizer.add([{"id": "heron", "source": TEXT, "summary": "Heron Moves In"}])
    assert summarizer.templates(f"{TEXT} It has two chicks.")[0][0].id == "heron"
    summarizer.remove("heron")
    assert "heron" not in [template.id for template in summarizer.templates(TEXT)[0]]


def test_retriever_that_ignores_exclude_cannot_return_a_training_row_for_itself(
    small_work, pipeline, result_of
):
    pipeline("run", "retrieve", work=small_work, settings={"retrieval.retriever": RETRIEVER})
    candidates = result_of(small_work, "retrieve-train", "candidates")
    assert all(index not in row["rows"] and min(row["rows"]) >= 0 for index, row in enumerate(candidates))


def test_stored_names_are_not_imported_without_trust(small_work, pipeline, tmp_path):
    pipeline("run", "rewrite", work=small_work, settings=COMPONENTS)
    unload_modules()
    pipeline("export", tmp_path / "export", work=small_work)
    for directory in (small_work, tmp_path / "export"):
        with pytest.raises(InputError, match=f"--trust-component {REWRITER}"):
            Summarizer.load(directory, trusted_components=[RETRIEVER, RERANKER])
        assert "--trust-component" in pipeline("summarize", "--text", TEXT, work=directory, code=2).output
    assert "--trust-component" in pipeline("run", work=small_work, code=2).output
    assert "--trust-component" in pipeline("status", work=small_work).output
    pipeline("clean", work=small_work)
    assert sys.modules.keys().isdisjoint(MODULES)
    assert (
        Summarizer.load(tmp_path / "export", trusted_components=COMPONENTS.values()).summarize(TEXT)[0].text
    )


def test_changed_source_arguments_or_cache_key_reruns_the_step(small_work, steps_run, component_directory):
    steps_run(small_work, "rewrite", settings=COMPONENTS)
    assert steps_run(small_work, "rewrite", *TRUST_OPTIONS) == []
    executed = steps_run(
        small_work, "rewrite", *TRUST_OPTIONS, settings={"rewrite.model": f"{REWRITER}(word_count=3)"}
    )
    assert "rewrite-test" in executed and "rerank-test" not in executed

    path, version_path = component_directory / "rank_reranker.py", component_directory / "version.txt"
    path.write_text(f"{path.read_text()}\n    def get_cache_key(self):\n        return open_version()\n")
    path.write_text(
        f"{path.read_text()}\nfrom pathlib import Path\nopen_version = Path('version.txt').read_text\n"
    )
    for version in ("1", "2"):
        version_path.write_text(version)
        unload_modules()
        executed = steps_run(small_work, "rerank", *TRUST_OPTIONS)
        assert executed[:2] == ["train-reranker", "rerank-train"]


def test_entry_point_name_resolves(small_work, pipeline, component_directory, monkeypatch):
    distribution = component_directory / "plugin-1.0.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (distribution / "entry_points.txt").write_text(f"[re3sum.retrievers]\noverlap = {RETRIEVER}\n")
    monkeypatch.syspath_prepend(component_directory)
    pipeline("run", "retrieve", work=small_work, settings={"retrieval.retriever": "overlap"})
    assert "overlap_retriever" in sys.modules
    assert "--trust-component overlap" in pipeline("run", "retrieve", work=small_work, code=2).output


def test_constraint_applies_to_the_default_rewriter(example_work):
    text = "The annual fair in Ostlewick has been cancelled because the showground is waterlogged."
    assert "Ostlewick" in Summarizer.load(example_work).summarize(text)[0].text
    settings = {
        "decode.constraints": "banned_word:BannedWord(word='ostlewick'); banned_word:BannedWord(word=';')"
    }
    summary = Summarizer.load(example_work, settings).summarize(text)[0].text
    assert summary and "Ostlewick" not in summary


@pytest.mark.parametrize(
    ("setting", "body", "message"),
    [
        ("retrieval.retriever", "pass", "must be a class with build_index, retrieve_candidates"),
        (
            "retrieval.retriever",
            "build_index = retrieve_candidates = lambda *_: []",
            "must return Candidates",
        ),
        (
            "rerank.model",
            "score_candidates = lambda _, batch: batch.candidates.rows + 2",
            "values from 0 to 1",
        ),
        ("rerank.model", "score_candidates = train_model = None", "save_model, load_model"),
        (
            "rerank.model",
            "__init__ = score_candidates = lambda self, size: None",
            "missing a required argument",
        ),
        ("retrieval.encoder", "encode = lambda _, texts: [[1.0, 0.0]]", "of shape (60, 2)"),
    ],
)
def test_faulty_component_gets_a_message(setting, body, message, small_work, pipeline, component_directory):
    (component_directory / "faulty.py").write_text(f"class Faulty:\n    {body}\n")
    settings = {setting: "faulty:Faulty"} | ({"retrieval.dense": True} if "encoder" in setting else {})
    assert message in pipeline("run", "rerank", work=small_work, settings=settings, code=2).output


@pytest.mark.parametrize(
    "value", ["defualt", "a:B(1)", "a:B(x=open('f'))", "a:B; c:D", "a:B(x=1)(y=2)", "a b"]
)
def test_invalid_component_value_is_refused(value):
    with pytest.raises(ValueError, match="should be"):
        parse_components("rerank.model", value)


def write_vectors(work, splits, transform=lambda vectors: vectors):
    namespace = {}
    exec(MODULES["trigram_encoder"], namespace)
    pairs = pd.concat(pd.read_json(work / f"{split}.jsonl", lines=True) for split in splits)
    vectors = transform(namespace["TrigramEncoder"]().encode(pairs["source"]))
    pairs.assign(vector=list(vectors))[::-1].to_parquet("vectors.parquet")
    return {"retrieval.dense": True, "retrieval.bm25": False, "retrieval.vectors": "vectors.parquet"}


def test_precomputed_vectors_give_the_encoders_candidates(small_work, pipeline, result_of):
    settings = {"retrieval.dense": True, "retrieval.bm25": False, "retrieval.encoder": ENCODER}
    pipeline("run", "rewrite", work=small_work, settings=settings)
    expected = result_of(small_work, "retrieve-test", "candidates")
    summarizer = Summarizer.load(small_work, trusted_components=[ENCODER])
    summarizer.add([{"id": "heron", "source": TEXT, "summary": "Heron Moves In"}])
    assert min(summarizer.templates(f"{TEXT} Today.")[0], key=lambda hit: hit.retrieval_rank).id == "heron"

    for splits, encoder in ((["train"], ENCODER), (["train", "dev", "test"], "none")):
        pipeline(
            "run",
            "rewrite",
            work=small_work,
            settings=write_vectors(small_work, splits) | {"retrieval.encoder": encoder},
        )
        assert [row["rows"] for row in result_of(small_work, "retrieve-test", "candidates")] == [
            row["rows"] for row in expected
        ]
    with pytest.raises(InputError, match="no encoder for new texts"):
        Summarizer.load(small_work).summarize(TEXT)


def test_unusable_precomputed_vectors_are_refused(small_work, pipeline):
    def run_retrieve(settings, encoder):
        return pipeline(
            "run", "retrieve", work=small_work, settings=settings | {"retrieval.encoder": encoder}, code=2
        ).output

    assert "has no vector for 8 dev texts" in run_retrieve(write_vectors(small_work, ["train"]), "none")
    settings = write_vectors(small_work, ["train"], lambda vectors: vectors[:, ::-1])
    assert "differ from the encoder's" in run_retrieve(settings, ENCODER)
    Path("vectors.parquet").write_text("source,vector\n")
    assert "is not a vector file" in run_retrieve(settings, ENCODER)


def test_parquet_bytes_of_another_pyarrow_do_not_retrain(small_work, steps_run, monkeypatch):
    import pyarrow.parquet as pq

    writer_class = pq.ParquetWriter
    monkeypatch.setattr(
        pq, "ParquetWriter", lambda path, schema, **_: writer_class(path, schema, compression="gzip")
    )
    with (small_work / "train.jsonl").open("a") as file:
        file.write("\n")  # Reruns `prepare` on the same rows.
    assert steps_run(small_work) == ["prepare"]
