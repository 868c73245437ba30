"""Settings, pipeline.toml and shell completion."""

import json
import re
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from re3sum.cli.main import cli
from re3sum.settings.schema import Settings
from re3sum.storage.project import Project


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set decode.baem=3", "Did you mean decode.beam?"),
        ("--set beam=3", "Did you mean decode.beam?"),
        ("--set decode.beam", "KEY=VALUE"),
        ("--set decode.beam=wide", "--set: decode.beam cannot be 'wide'"),
        ("--set decode.beam=0", "greater than or equal to 1"),
        ("--set train.rate=nan", "train.rate cannot be"),
        ("--set data.encoding=hex", "Name an encoding"),
        ("--set retrieval.bm25=false", "both false"),
        ("--set data.source=story", "'story', which is not a column"),
        ("--preset defualt", "Did you mean default?"),
        ("--train missing.jsonl", "missing.jsonl"),
        ("--train -", "Save it as a file"),
        ("--example", "another project"),
    ],
)
def test_invalid_argument_is_reported_and_not_saved(small_work, pipeline, arguments, message):
    before = (small_work / "pipeline.toml").read_text()
    assert message in pipeline("run", *arguments.split(), work=small_work, code=2).stderr
    assert (small_work / "pipeline.toml").read_text() == before


@pytest.mark.parametrize(
    "command", ["run", "templates", "summarize --text a", "remove 1", "export out", "clean"]
)
def test_a_wrong_work_directory_is_not_created(pipeline, tmp_path, command):
    assert "nowhere" in pipeline(*command.split(), work=tmp_path / "nowhere", code=2).stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[decode\n", "not valid TOML"),
        ("[decode]\nbaem = 3", "Did you mean decode.beam?"),
        ("[decode]\nbeam = 0", "decode.beam cannot be 0"),
        ('format = "1"', "an integer"),
        ("[files]\ntraining = 'a.csv'", "[files] takes only"),
    ],
)
def test_invalid_project_file_is_named_in_the_error(pipeline, tmp_path, content, message):
    (tmp_path / "pipeline.toml").write_text(content)
    stderr = pipeline("run", work=tmp_path, settings={"train.epochs": 1}, code=2).stderr
    assert "pipeline.toml" in stderr and message in stderr


@pytest.mark.parametrize(
    "decode",
    [
        "[decode]\nbeam = 3  # why\nguard = false",
        "decode.beam = 3  # why\ndecode.guard = false",
        '"decode.beam" = 3  # why\n"decode.guard" = false',
        "decode = { beam = 3, guard = false }  # why",
        "decode.beam = 3  # why\ndata.seed = 0\ndecode.guard = false",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_save_preserves_comments_and_toml_style(tmp_path, decode, newline):
    path = tmp_path / "pipeline.toml"
    text = f"\ufeff# Café headlines\n{decode}\n\n[files]\n# from the desk\ntrain = 'a.csv'  # weekly\n"
    path.write_text(text, encoding="utf-8", newline=newline)
    changes = {"decode.beam": "7", "decode.guard": "", "decode.choice": "likeliest", "data.source": "007"}
    project = Project.open(tmp_path).apply_changes({"test": [str(tmp_path / "b.csv")]}, None, changes)
    project.save()
    assert Project.open(tmp_path) == project
    assert project.files == {"train": ["a.csv"], "test": ["b.csv"]}
    assert project.overrides["decode.beam"] == 7 and "decode.guard" not in project.overrides
    assert re.findall("#.*", path.read_text(encoding="utf-8")) == re.findall("#.*", text)


def test_change_is_validated_with_the_stored_settings(tmp_path):
    project = Project(tmp_path, files={"train": ["example/train.jsonl"]}, overrides={"retrieval.dense": True})
    assert not project.apply_changes({}, None, {"retrieval.bm25": "false"}).resolve_settings().retrieval.bm25


def test_relative_paths_resolve_from_the_current_directory_and_persist(
    small_files, pipeline, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    pipeline("run", "prepare", "--train", "train.jsonl", settings={"rerank.run_file": "later.trec"})
    monkeypatch.chdir(tmp_path.parent)
    assert "prepare: cached" in pipeline("run", "prepare", work=tmp_path / "work").stderr
    values = json.loads(pipeline("settings", "--json", work=tmp_path / "work").stdout)
    assert values["rerank.run_file"] == str(tmp_path / "later.trec")


@pytest.mark.parametrize(
    ("arguments", "prefix", "expected"),
    [
        ([], "sum", "summarize"),
        (["run"], "rer", "rerank"),
        (["run", "--preset"], "def", "default"),
        (["run", "--set"], "decode.be", "decode.beam="),
    ],
)
def test_shell_completion(arguments, prefix, expected):
    completions = ShellComplete(cli, {}, "pipeline", "_PIPELINE_COMPLETE").get_completions(arguments, prefix)
    assert expected in [item.value for item in completions]


MANUAL = Path(__file__).parents[2] / "docs/pipeline.md"


def render_manual():
    table_header = "| Setting | Default | Meaning |\n|---|---|---|\n"
    rows = [
        f"| `{key}` | `{json.dumps(value)}` | {description} |\n"
        for key, value, description in Settings().describe_keys()
    ]
    return MANUAL.read_text().partition(table_header)[0] + table_header + "".join(rows)


def test_the_manual_lists_every_setting():
    assert MANUAL.read_text() == render_manual(), "Run this file with python to update it."


if __name__ == "__main__":
    MANUAL.write_text(render_manual())
