import csv
import json
import os
import resource
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import read_summaries, stream_texts
from re3sum.corpus.writing import FORMATS, open_writer, validate_output_path
from re3sum.errors import InputError

TEMPLATES = [{"id": "7", "summary": "Thé", "score": 0.5}]


def write_batches(path, *batches, format=None):
    with open_writer(path, format) as writer:
        for rows in batches:
            writer.write(rows)
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("compression", ["", ".gz", ".bz2", ".xz", ".zst", ".zip"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_round_trips(tmp_path, format, compression):
    path = tmp_path / f"out.{format}{compression}"
    write_batches(path, [{"summary": "=é"}, {"summary": ""}], [], [{"summary": "b"}])
    assert read_summaries(path, Layout()).texts == [["=é"], [""], ["b"]]
    assert read_summaries(write_batches(path), Layout()).texts == []
    assert list(tmp_path.iterdir()) == [path]


texts = st.text(st.sampled_from("'=+-@1.\t\r\n ,;\"\u2028") | st.characters(codec="utf-8"), max_size=8)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4), st.sampled_from(FORMATS[:-2]))
def test_arbitrary_text_round_trips(tmp_path_factory, pairs, format):
    rows = [{"id": "1", "text": text, "=note": note} for text, note in pairs]
    path = write_batches(tmp_path_factory.getbasetemp() / f"trip.{format}", rows[:1], rows[1:])
    assert [row for batch in stream_texts([str(path)], Layout(), 3) for row in batch.columns] == rows


def test_csv_escapes_formulas(tmp_path):
    row = {"=a": "=1+1", "b": " @SUM(A1)", "c": "-2+3", "d": "-2.5", "e": None, "templates": TEMPLATES}
    path = write_batches(tmp_path / "out.csv", [row])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    header, cells = read_csv(path)
    assert (header[0], cells[:5]) == ("'=a", ["'=1+1", "' @SUM(A1)", "'-2+3", "-2.5", ""])
    assert json.loads(cells[5]) == TEMPLATES


def test_columns_and_types_that_appear_late_are_kept(tmp_path):
    first = [{"n": 1, "mixed": 1, "templates": [], "none": {}}]
    second = [{"n": 2.5, "mixed": "x", "templates": TEMPLATES, "day": date(2024, 1, 2)}]
    assert pq.read_table(write_batches(tmp_path / "out.parquet", first, second)).to_pydict() == {
        "n": [1, 2.5],
        "mixed": ["1", "x"],
        "templates": [[], TEMPLATES],
        "none": ["{}", None],
        "day": [None, date(2024, 1, 2)],
    }
    assert [row[-1] for row in read_csv(write_batches(tmp_path / "out.csv", first, second))] == [
        "day",
        "",
        "2024-01-02",
    ]


def test_standard_output_is_written_as_rows_arrive(capfd):
    with open_writer(None) as writer:
        writer.write([{"summary": "é\u2028", "n": float("nan"), "half": "\ud83d"}])
        assert capfd.readouterr().out == '{"summary": "é\\u2028", "n": null, "half": "\\ud83d"}\n'
    write_batches(None, [{"summary": "two\nlines"}, {"summary": ""}], format="txt")
    assert capfd.readouterr().out == "two lines\n\n"
    with pytest.raises(InputError, match="'b' first appears"):
        write_batches(None, [{"a": 1}], [{"a": 2}], [{"b": 3}], format="csv")
    assert capfd.readouterr().out == "a\r\n1\r\n2\r\n"


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = write_batches(tmp_path / "out.txt", [{"summary": "old"}])
    with pytest.raises(KeyboardInterrupt), open_writer(path) as writer:
        writer.write([{"summary": "new"}])
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old\n")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet", "out.txt.gz", "out.txt.zst"])
def test_full_disk_raises_input_error_and_leaves_no_file(tmp_path, name):
    rows = [{"summary": str(number**9)} for number in range(2_000)]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match=f"Cannot write .*{name}"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, limits[1]))
        try:
            write_batches(tmp_path / name, rows)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link.txt").symlink_to("real.txt")
    assert write_batches(tmp_path / "link.txt", [{"summary": "a"}]).is_symlink()
    assert (tmp_path / "real.txt").read_text() == "a\n"
    os.mkfifo(tmp_path / "pipe.txt")
    with os.fdopen(os.open(tmp_path / "pipe.txt", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert write_batches(tmp_path / "pipe.txt", [{"summary": "b"}]).is_fifo()
        assert pipe.read() == "b\n"


@pytest.mark.parametrize("name", ["out.docx", "out", "out.gz"])
def test_unknown_extension_raises_before_writing(tmp_path, name):
    with pytest.raises(InputError, match=r"\.jsonl"):
        open_writer(tmp_path / name)


def test_an_input_is_never_an_output(tmp_path, monkeypatch):
    input_path = write_batches(tmp_path / "in" / "a.txt", [{"summary": "a"}])
    (tmp_path / "soft.txt").symlink_to(input_path)
    (tmp_path / "hard.txt").hardlink_to(input_path)
    with input_path.open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        for output in ("in/../in/a.txt", "soft.txt", "hard.txt"):
            for name in (input_path, input_path.parent, Path("-")):
                with pytest.raises(InputError, match="would overwrite"):
                    validate_output_path(tmp_path / output, [tmp_path / "missing", name])
    validate_output_path(write_batches(tmp_path / "other.txt"), [input_path, input_path.parent])
