"""Fixtures for tests that need a trained work directory. All data is invented and model-written."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from re3sum.cli.main import cli
from re3sum.corpus.example import generate_example_records
from re3sum.pipeline import runner
from re3sum.pipeline.results import Results
from tests.tiny_encoder import make_tiny_encoder

TINY_SETTINGS = {
    "retrieval.dense": False,
    "rerank.epochs": 1,
    "rewrite.embedding": 16,
    "rewrite.hidden": 32,
    "train.epochs": 1,
}


@pytest.fixture(scope="session")
def pipeline():
    """Invokes the CLI in this process: `pipeline("status", work=directory)`. `code=None` accepts any."""

    def invoke(*arguments, work=None, settings=None, code=0, stdin=None):
        cli_arguments = [*map(str, arguments), *(["--work", str(work)] if work else [])]
        cli_arguments += [
            argument for key, value in (settings or {}).items() for argument in ("--set", f"{key}={value}")
        ]
        result = CliRunner().invoke(cli, cli_arguments, input=stdin, catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def example_work(tmp_path_factory, pipeline):
    """The work directory of `run --example`. It is shared between tests: do not modify it."""
    work = tmp_path_factory.mktemp("example") / "work"
    pipeline("run", "--example", work=work)
    return work


@pytest.fixture
def work(example_work, tmp_path):
    """A writable copy of `example_work`."""
    return shutil.copytree(example_work, tmp_path / "work")


@pytest.fixture
def tiny():
    """Settings under which a full run on `small_files` takes a second or two."""
    return dict(TINY_SETTINGS)


def _write_small_files(directory):
    paths = {}
    directory.mkdir(parents=True, exist_ok=True)
    for split, records in generate_example_records().items():
        rows = records.select(["id", "source", "summary"])[: 60 if split == "train" else 8].to_pylist()
        paths[split] = directory / f"{split}.jsonl"
        paths[split].write_text("".join(json.dumps(row) + "\n" for row in rows))
    return paths


@pytest.fixture
def small_files(tmp_path):
    """{split: path} with 60, 8 and 8 pairs."""
    return _write_small_files(tmp_path)


def _train_small_model(pipeline, work, settings):
    files = [
        argument for split, path in _write_small_files(work).items() for argument in (f"--{split}", path)
    ]
    pipeline("run", *files, work=work, settings=TINY_SETTINGS | settings)
    return work


@pytest.fixture(scope="session")
def _small_work_template(tmp_path_factory, pipeline):
    return _train_small_model(pipeline, tmp_path_factory.mktemp("small"), {})


@pytest.fixture
def small_work(_small_work_template, tmp_path):
    """A writable, finished `tiny` run that contains its own train.jsonl, dev.jsonl and test.jsonl."""
    return shutil.copytree(_small_work_template, tmp_path / "small")


@pytest.fixture(scope="session")
def _dense_work_template(tmp_path_factory, pipeline):
    work = tmp_path_factory.mktemp("dense")
    return _train_small_model(
        pipeline, work, {"retrieval.dense": True, "retrieval.model": make_tiny_encoder(work / "bert")}
    )


@pytest.fixture
def dense_work(_dense_work_template, tmp_path):
    """Like `small_work`, with dense search enabled."""
    return shutil.copytree(_dense_work_template, tmp_path / "dense")


@pytest.fixture
def steps_run(pipeline, monkeypatch):
    """Invokes `pipeline run` and returns the names of the steps that were executed, not cached."""
    executed, execute = [], runner._execute_step
    monkeypatch.setattr(
        runner,
        "_execute_step",
        lambda step, *arguments: executed.append(step.name) or execute(step, *arguments),
    )

    def run(work, *arguments, **options):
        executed.clear()
        pipeline("run", *arguments, work=work, **options)
        return list(executed)

    return run


@pytest.fixture(scope="session")
def read_rows():
    """Parses JSON Lines from a path or a string."""
    return lambda lines: list(
        map(json.loads, (lines if isinstance(lines, str) else lines.read_text()).splitlines())
    )


@pytest.fixture(scope="session")
def write_rows():
    def write(path, rows):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture(scope="session")
def result_of():
    """Reads a Parquet output of a step of the last run, as a list of dicts."""
    return lambda work, step, name: pq.read_table(Results.open(work).get_directory(step) / name).to_pylist()
