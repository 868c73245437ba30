import bz2
import gzip
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from re3sum.corpus.layout import Layout, parse_inputs
from re3sum.corpus.reading import convert_pairs, read_pairs, read_summaries
from re3sum.corpus.records import SCHEMA, make_records
from re3sum.errors import InputError
from re3sum.text.cleaning import clean_text
from tests.corpus.sample_files import (
    CSV,
    EQUIVALENT_FILES,
    EXPECTED,
    HEADER,
    JSON_LINES,
    ROWS,
    encode_delimited,
    encode_workbook,
    encode_zip,
    stream_field,
)

SEEDED_SETTINGS = settings(derandomize=True, database=None, deadline=None, max_examples=80)


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_equivalent_files_give_equal_records(write_file, name):
    pairs = read_pairs([write_file(name, EQUIVALENT_FILES[name])], Layout())
    assert (pairs.records, pairs.skipped, pairs.has_ids, pairs.dates) == (EXPECTED, 0, True, None)
    assert stream_field([name], "source", size=1) == EXPECTED["source"].to_pylist()
    assert read_summaries(name, Layout()).texts == EXPECTED["references"].to_pylist()


def test_workbook_with_a_cover_sheet_and_a_title(write_file):
    table = [["Notices"], [], [*HEADER, "When"], [*ROWS[0], datetime(2024, 2, 1)], [], [8, "null", 2.5]]
    pairs = read_pairs(
        [write_file("a.xlsx", encode_workbook(cover=[["Read me"]], data=table))], Layout(date="when")
    )
    assert pairs.records == make_records([ROWS[0][1], "null"], ["NA", "2.5"], ids=["007", "8"])
    assert pairs.dates.tolist() == [datetime(2024, 2, 1), None]


def test_unquoted_tsv_keeps_its_quotation_marks(write_file):
    rows = [['"Never closed', "one"], ['"Yes," they said', "two"], ["three", '"last']]
    name = write_file("a.tsv", "text\ttitle\n" + "".join("\t".join(row) + "\n" for row in rows))
    assert read_pairs([name], Layout()).records == make_records(*zip(*rows, strict=True))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_a_setting_and_never_a_guess(write_file, encoding):
    name = write_file("a.csv", "text,title\ncafé,thé\n".encode(encoding))
    with pytest.raises(InputError, match=r"a.csv, line \d: .*--set data.encoding="):
        read_pairs([name], Layout())
    assert read_pairs([name], Layout(encoding=encoding)).records == make_records(["café"], ["thé"])


INVALID_FILES = {
    "late.csv": (b"text,title\n" + b"a,b\n" * 5000 + b"\xe9,b\n", "line 5002: the bytes are not utf-8"),
    "wide.csv": ('text,title\n"a\nb",c\nd,e,f\n', "line 4: the header has 2 cells but this row has 3"),
    "short.csv": ("text,title\nbroken\nline,b\n", "line 2: .*this row has 1"),
    "open.csv": ('text,title\n"a,b\nc,d\n', "line 2: a cell is badly quoted"),
    "twice.csv": ("text,text,title\na,b,c\n", "line 1: two columns are called 'text'"),
    "rivals.csv": ("text,title,summary\na,b,c\n", "'title' or 'summary'.*'text', .*--set data.summary="),
    "outlet.csv": ("source,text,title\na,b,c\n", "'source' or 'text'.*--set data.source="),
    "unknown.csv": ("Report\nlead;slug\na;b\n", "The columns are 'lead', 'slug'.*--set data.source="),
    "ids.csv": ("id,text,title\n1,a,b\n1,c,d\n", r"line 3: the id '1' is already used \(ids.csv, line 2\)"),
    "blank.csv": ("text,title\na,\n", "no row has both"),
    "empty.csv": ("", "no row has both"),
    "cut.jsonl": (JSON_LINES + '{"Article": "a', "line 3: this is not valid JSON"),
    "number.jsonl": (JSON_LINES + "3\n", "line 3: found int"),
    "mixed.jsonl": (JSON_LINES + '"bare"\n', "line 3: this row has another shape"),
    "nested.jsonl": ('{"text": {"en": "a"}, "title": "b"}', "line 1: the source is a dict"),
    "half.jsonl": ('{"text": "\\ud83d", "title": "b"}', "line 1: .*surrogate"),
    "deep.json": ("[" * 100_000, "limit of 100 levels"),
    "lines.txt": ("a\nb\n", "source=FILE and summary=FILE"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "complete"),
    "two.zip": (encode_zip({"a.csv": CSV, "b.csv": CSV}), "holds 2 files"),
    "two.xlsx": (encode_workbook(a=[HEADER, ROWS[0]], b=[HEADER, ROWS[0]]), "sheet 'a' or 'b'"),
    "not.xlsx": (CSV, "as a workbook"),
    "not.parquet": (CSV, "as Parquet"),
    "dump.xml.bz2": (bz2.compress(b"<mediawiki>"), "pipeline data wikipedia"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_errors_name_location_and_cause(write_file, name):
    content, message = INVALID_FILES[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_pairs([write_file(name, content)], Layout())


def test_invalid_settings_and_paths(write_file):
    name = write_file("a.csv", CSV)
    for inputs, layout, message in [
        (["missing.csv"], Layout(), "missing.csv does not exist"),
        ([name], Layout(encoding="klingon"), "data.encoding=klingon"),
        ([name], Layout(source="Article,Bdoy"), "data.source names 'Bdoy'"),
        ([name, name], Layout(), "already used"),
        (["source=a.csv", "summary=a.csv"], Layout(), "only plain text"),
    ]:
        with pytest.raises(InputError, match=message):
            read_pairs(inputs, layout)


def test_named_columns_are_joined_unless_one_has_that_name(write_file):
    name = write_file("a.csv", 'id,question,a,b,"b,a",title\n1,q,one,two,both,t\n1,q,,four,both,t\n')
    pairs = read_pairs([name], Layout(id="none", query="none", source="a,B"))
    assert (pairs.records, pairs.has_ids) == (make_records(["one two", "four"], ["t", "t"]), False)
    assert stream_field([name], "source", source="b,a") == ["both", "both"]
    assert stream_field([name], "query", source="a") == ["q", "q"]
    assert stream_field([name], "query", source="question") == ["", ""]


def test_empty_sides_are_reported_and_rows_are_numbered_across_files(write_file, caplog):
    names = [
        write_file("a.csv", "text,title\na,\nb,B\n"),
        write_file("b.jsonl", '{"summary": "C"}\n{"source": "d", "summary": 4}'),
    ]
    pairs = read_pairs(names, Layout(), id_prefix="train-")
    assert (pairs.records, pairs.skipped) == (
        make_records(["b", "d"], ["B", "4"], ids=["train-2", "train-4"]),
        2,
    )
    assert "2 of 4 rows" in caplog.text and "a.csv, line 2; b.jsonl, line 1" in caplog.text
    all_pairs = read_pairs(names, Layout(), need_summaries=False)
    assert (all_pairs.records, all_pairs.skipped) == (
        make_records(["a", "b", "", "d"], ["", "B", "C", "4"]),
        0,
    )


@pytest.mark.parametrize(
    ("row", "references"),
    [
        ({"references": ["a", "", "b"]}, ["a", "b"]),
        ({"references": '["a", "b"]'}, ["a", "b"]),
        ({"summary": "b", "references": ["a", "b"]}, ["b", "a"]),
        ({"title": "t", "references": ["a link"]}, ["t"]),
        ({"summary": "s", "title": "t"}, ["s"]),
    ],
)
def test_references(row, references):
    [record] = convert_pairs([{"source": "x", **row}], Layout()).records.to_pylist()
    assert (record["summary"], record["references"]) == (references[0], references)


def test_aligned_files(write_file):
    inputs = [
        "summary=" + write_file("r0", "<s> A <eos>\nB\n\n"),
        "source=" + write_file("in.txt", '{"a": 1}\u2028\fx\r\nb'),
        "summary=" + write_file("r1.gz", gzip.compress(b"AA\n\n")),
        "query=" + write_file("q", "why\nhow\n"),
    ]
    assert read_pairs(inputs, Layout()).records.to_pydict() == {
        "id": ["1", "2"],
        "source": ['{"a": 1}\u2028\fx', "b"],
        "query": ["why", "how"],
        "summary": ["A", "B"],
        "references": [["A", "AA"], ["B"]],
    }
    with pytest.raises(InputError, match=r"data\.date"):
        read_pairs(inputs, Layout(date="day"))
    write_file("q", "1\n2\n3\n4\n")
    with pytest.raises(InputError, match=r"in.txt has 2 lines.*q has 4 lines, so line 3"):
        read_pairs(inputs, Layout())


def test_parse_inputs():
    assert parse_inputs(["year=2024/a.csv", "-"]) == [("", Path("year=2024/a.csv")), ("", Path("-"))]
    for inputs in (["summary=a"], ["source=a", "b"], ["source=a", "source=b"], ["source="], ["-", "-"]):
        with pytest.raises(InputError):
            parse_inputs(inputs)


def test_directory_of_texts(write_file):
    for name, text in {
        "in/b.txt": "two\r\nlines\r\n",
        "in/a.txt": "",
        "in/.hidden": "x",
        "in/c/d.md": "d",
    }.items():
        write_file(name, text)
    assert stream_field(["in"], "id") == ["a.txt", "b.txt", "c/d.md"]
    assert stream_field(["in"], "source") == ["", "two\nlines", "d"]
    with pytest.raises(InputError, match=r"t.csv is not a plain text"):
        stream_field([str(Path(write_file("in/t.csv", CSV)).parent)], "id")


def test_data_in_memory():
    frame = pd.DataFrame({"id": [7, None, 9], "Text": ["a", "b", pd.NA], "title": ["A", "B", np.nan]})
    pairs = convert_pairs(frame, Layout())
    assert (pairs.records, pairs.skipped) == (make_records(["a", "b"], ["A", "B"], ids=["7", "2"]), 1)
    assert convert_pairs([("a", "A")], Layout()).records == make_records(["a"], ["A"])
    assert (
        convert_pairs(EXPECTED.to_pandas(), Layout()).records
        == convert_pairs(EXPECTED, Layout()).records
        == EXPECTED
    )
    with pytest.raises(InputError, match="found str"):
        convert_pairs("a.csv", Layout())


# Apostrophes are left to the round trip, since a leading one may be a formula guard.
texts = st.text(st.sampled_from(',;|\t"\r\n \u2028é') | st.characters(codec="utf-8", exclude_characters="'"))


@SEEDED_SETTINGS
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_texts_survive_any_delimiter(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    numbered = [[str(number), *row] for number, row in enumerate(rows, 1)]
    path.write_bytes(encode_delimited([["Title row"], HEADER, *numbered], delimiter).encode())
    sources, summaries = ([clean_text(text, "") for text in side] for side in zip(*rows, strict=True))
    assert read_pairs([str(path)], Layout(), need_summaries=False).records == make_records(sources, summaries)


@settings(SEEDED_SETTINGS, max_examples=300)
@given(
    st.sampled_from(sorted(EQUIVALENT_FILES)), st.integers(0, 2000), st.binary(max_size=3), st.integers(0, 9)
)
def test_corrupt_file_gives_records_or_input_error(tmp_path_factory, name, offset, inserted, removed):
    content = EQUIVALENT_FILES[name]
    content = content.encode() if isinstance(content, str) else content
    offset %= len(content)
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content[:offset] + inserted + content[offset + removed :])
    try:
        assert read_pairs([str(path)], Layout()).records.schema == SCHEMA
    except InputError as error:
        assert name in str(error)
