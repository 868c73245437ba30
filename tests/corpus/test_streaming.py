import json
import os
import subprocess
import sys

import pytest

from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import convert_pairs, read_summaries, stream_texts
from re3sum.corpus.records import make_records
from re3sum.errors import InputError
from tests.corpus.sample_files import CSV, EXPECTED, JSON_LINES, stream_field


def test_streaming_keeps_columns_row_order_and_duplicate_ids(write_file):
    name = write_file("a.csv", "id,text,title,like,n\n1,e\u0301,T,,007\n1,,,Like This,\n")
    [batch] = stream_texts([name], Layout(template="like"), 8)
    assert batch.records == make_records(["é", ""], ["T", ""], ids=["1", "1"])
    assert (batch.templates, batch.summary_column) == (["", "Like This"], "title")
    assert batch.columns[0] == {"id": "1", "text": "e\u0301", "title": "T", "like": "", "n": "007"}
    [batch] = stream_texts([write_file("b.csv", "text,title,headline\na,b,c\n")], Layout(), 8)
    assert (batch.summary_column, batch.records["summary"].to_pylist()) == (None, [""])
    assert stream_field([name], "source", source="a column of the archive") == ["é", ""]


def test_streaming_does_not_read_ahead(write_file):
    batches = stream_texts([write_file("a.jsonl", JSON_LINES + "broken\n")], Layout(), 2)
    assert next(batches).records == EXPECTED
    with pytest.raises(InputError, match="line 3"):
        next(batches)


def test_column_mapping_change_between_batches_is_rejected():
    rows = [{"source": "a", "title": "b"}] * 5000 + [{"source": "a", "summary": "b"}]
    with pytest.raises(InputError, match="'title' or, in later rows, 'summary'"):
        convert_pairs(rows, Layout())


def test_open_pipe_yields_batches_before_eof(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor) as stdin, os.fdopen(write_descriptor, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = stream_texts(["-"], Layout(), 64)
        for text in ("first", "second"):
            pipe.write(json.dumps({"text": text}).encode() + b"\n")
            assert next(batches).records["source"].to_pylist() == [text]
        pipe.write(b"broken\n")
        with pytest.raises(InputError, match="standard input, line 3"):
            next(batches)


def test_empty_summaries_keep_their_indices(write_file):
    for name in (write_file("a.txt", "a\n\nb\u2028c\n"), write_file("a.csv", "summary\na\n\nb\u2028c\n\n")):
        summaries = read_summaries(name, Layout())
        assert (summaries.ids, summaries.texts) == (None, [["a"], [""], ["b\u2028c"]])
    summaries = read_summaries(write_file("a.jsonl", '{"id": 5, "title": "old", "summary": "new"}'), Layout())
    assert (summaries.ids, summaries.texts) == (["5"], [["new"]])
    with pytest.raises(InputError, match="already used"):
        read_summaries(write_file("b.csv", "id,summary\n1,a\n1,b\n"), Layout())


def test_scoring_does_not_import_pandas_and_exits_cleanly_with_an_open_pipe(write_file):
    names = [write_file("a.txt", "a\n"), write_file("a.csv", CSV), write_file("a.jsonl", JSON_LINES)]
    script = f"""
import os, sys
from re3sum.corpus.reading import Layout, read_summaries, stream_texts
assert all(read_summaries(name, Layout()).texts for name in {names})
assert "pandas" not in sys.modules
reading, writing = os.pipe()
os.dup2(reading, 0)
os.write(writing, b"text\\n")
next(stream_texts(["-"], Layout(), 8))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
