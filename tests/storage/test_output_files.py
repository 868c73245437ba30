"""Which existing files `-o` and `--trec` may replace."""

import shutil
import stat

import pytest

from re3sum.atomic_io import create_directory_atomically, replace_file
from re3sum.cli import summarize as summarize_command

COMMANDS = {
    "summarize": ["summarize", "--text", "A pipe has split.", "-o"],
    "templates": ["templates", "--trec"],
    "report": ["report", "-o"],
}


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.csv"


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_only_unmodified_output_is_replaced_without_overwrite(small_work, pipeline, output_path, command):
    output_path.write_text("text,summary\nA text.,A correction\n")
    output_path.chmod(0o600)
    assert "--overwrite" in pipeline(*command, output_path, work=small_work, code=2).stderr
    assert "A correction" in output_path.read_text()

    pipeline(*command, output_path, "--overwrite", work=small_work)
    pipeline(*command, output_path, work=small_work)
    assert stat.S_IMODE(output_path.stat().st_mode) == 0o600

    edited_content = output_path.read_bytes() + b"edited\n"
    output_path.write_bytes(edited_content)
    pipeline(*command, output_path, work=small_work, code=2)
    output_path.chmod(0o400)
    assert "read-only" in pipeline(*command, output_path, "--overwrite", work=small_work, code=2).stderr
    assert output_path.read_bytes() == edited_content


def test_one_command_does_not_replace_the_output_of_another(small_work, pipeline, output_path):
    pipeline(*COMMANDS["summarize"], output_path, work=small_work)
    pipeline(*COMMANDS["report"], output_path, work=small_work, code=2)


@pytest.mark.parametrize("pattern", ["journal.jsonl", "train.jsonl", "models/*/archive.parquet"])
def test_another_work_directory_is_protected(small_work, pipeline, tmp_path, pattern):
    pipeline("remove", "invented-1", work=small_work)
    target = next(shutil.copytree(small_work, tmp_path / "other").glob(pattern))
    expected_content = target.read_bytes()
    for command in COMMANDS.values():
        result = pipeline(*command, target, "--overwrite", work=small_work, code=2)
        assert "Choose another name" in result.stderr
    assert target.read_bytes() == expected_content


def test_empty_input_does_not_erase_earlier_results(small_work, pipeline, tmp_path):
    output_path = tmp_path / "out.json"
    for text in ("", "", "A pipe has split."):
        pipeline("summarize", "-o", output_path, stdin=text, work=small_work)
    assert "no rows" in pipeline("summarize", "-o", output_path, stdin="", work=small_work, code=2).stderr
    assert "confidence" in output_path.read_text()


def test_a_file_saved_while_the_command_runs_is_kept(small_work, pipeline, output_path, monkeypatch):
    def save_file(batch):
        output_path.write_text("saved meanwhile")
        return ["1"]

    monkeypatch.setattr(summarize_command, "make_output_ids", save_file)
    pipeline(*COMMANDS["summarize"], output_path, work=small_work, code=2)
    assert output_path.read_text() == "saved meanwhile"


def test_replace_file_keeps_the_mode_and_refuses_a_read_only_file(output_path):
    output_path.touch(0o600)
    replace_file(output_path, "new")
    assert stat.S_IMODE(output_path.stat().st_mode) == 0o600
    output_path.chmod(0o400)
    with pytest.raises(PermissionError):
        replace_file(output_path, "newer")
    assert output_path.read_text() == "new"


def test_a_directory_is_never_renamed_onto_an_existing_one(tmp_path, monkeypatch):
    path_type, rename = type(tmp_path), type(tmp_path).rename

    def rename_like_windows(source, target):
        if target.exists():
            raise FileExistsError(target)
        return rename(source, target)

    monkeypatch.setattr(path_type, "rename", rename_like_windows)
    monkeypatch.setattr(path_type, "replace", rename_like_windows)
    with create_directory_atomically(tmp_path) as directory:
        (directory / "file").touch()
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
