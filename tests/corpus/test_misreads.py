"""Files that resemble another table give the expected records or an error that names the cause."""

import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from re3sum.corpus.layout import Layout
from re3sum.corpus.preview import describe_columns
from re3sum.corpus.reading import convert_pairs, read_pairs, stream_texts
from re3sum.corpus.writing import open_writer
from re3sum.errors import InputError

TEXTS = [f"The council voted on {day} to close the old bridge for repairs." for day in ("Monday", "Friday")]
TITLES = ["Old Bridge To Close", "Council Closes Bridge"]
PAIRS = list(zip(TEXTS, TITLES, strict=True))
PUBLISHERS = ["Reuters", "AP"]
URLS = [f"https://example.org/news/2024/the-council-voted-to-close-the-old-bridge-{name}" for name in "ab"]
TICKETS = ["INC-1042", "INC-1043"]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def write_table(columns):
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    return write_file("a.csv", text.getvalue())


def write_workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


def load_pairs(name, **settings):
    records = read_pairs([name], Layout(**settings)).records
    return [(record["source"], record["summary"]) for record in records.to_pylist()]


def load_sources(name, **settings):
    batches = stream_texts([name], Layout(**settings), 64)
    return [source for batch in batches for source in batch.records["source"].to_pylist()]


@pytest.mark.parametrize(
    "columns",
    [
        {"source": PUBLISHERS, "content": TEXTS, "title": TITLES},
        {"source": URLS, "body": TEXTS, "title": TITLES},
        {"source": PUBLISHERS, "description": TEXTS, "title": TITLES},
        {"article": ["1001", "1002"], "text": TEXTS, "headline": TITLES},
        {"text": TEXTS, "reference": TICKETS, "title": TITLES},
        {"description": TEXTS, "reference": TICKETS, "subject": TITLES},
        {"text": TEXTS, "reference": TITLES},
        {"text": TEXTS, "title": TITLES, "description": TEXTS[::-1], "subject": PUBLISHERS},
        {"content": TEXTS, "description": TITLES},
        {"summary": TITLES, "description": TEXTS},
        {"source": TEXTS, "summary": TITLES, "notes": [text * 9 for text in TEXTS]},
    ],
    ids="-".join,
)
def test_columns_are_chosen_by_name_and_content(columns):
    assert load_pairs(write_table(columns)) == PAIRS
    assert load_sources("a.csv") == TEXTS


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"source": PUBLISHERS, "story": TEXTS, "title": TITLES},
            "'Reuters', so the source could be 'story'",
        ),
        ({"source": URLS, "title": TITLES}, "'source' holds labels or links"),
        ({"source": TEXTS, "content": TEXTS, "title": TITLES}, "could be 'source' or 'content'"),
        ({"text": TEXTS, "reference": TICKETS, "name": TITLES}, "'reference' holds identifiers.*'name'"),
        ({"text": TEXTS, "references": [json.dumps([url]) for url in URLS]}, "'references' holds"),
        ({"text": TEXTS * 4, "target": ["spam", "ham"] * 4}, "'target' holds identifiers, labels"),
    ],
)
def test_label_columns_are_rejected_with_the_candidates(columns, message):
    with pytest.raises(InputError, match=f"{message}.*--set data"):
        load_pairs(write_table(columns))


def test_settings_override_the_content_check():
    name = write_table({"source": PUBLISHERS, "story": TEXTS, "reference": TICKETS})
    assert load_pairs(name, source="source", summary="reference") == [
        ("Reuters", "INC-1042"),
        ("AP", "INC-1043"),
    ]


def test_describe_columns_shows_the_first_complete_row():
    name = write_table({"source": PUBLISHERS, "body": TEXTS, "title": ["", TITLES[1]]})
    assert describe_columns([name, "missing.csv"], Layout()).splitlines() == [
        "Columns, with the values of a.csv, line 3:",
        f"  source from 'body': {TEXTS[1]!r}",
        f"  summary from 'title': {TITLES[1]!r}",
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Never closed', "one"), ("two", "three"), ('A pipe of 12"', "four")],
        [("one", '"Never closed'), ("two", 'A pipe of 12"')],
        [('"Never closed', "one"), ("two", 'A pipe of 12"')],
    ],
)
@pytest.mark.parametrize(("header_end", "row_end"), [("\n", "\n"), ("\n", "\t\n"), ("\t\n", "\r\n")])
def test_stray_quotation_marks_do_not_merge_tsv_rows(rows, header_end, row_end):
    content = f"text\ttitle{header_end}" + "".join("\t".join(row) + row_end for row in rows)
    assert load_pairs(write_file("a.tsv", content)) == rows


def test_stray_quotation_marks_do_not_merge_tsv_cells():
    assert load_pairs(write_file("a.tsv", 'text\ttitle\n"Open\t12"\n')) == [('"Open', '12"')]


def test_quoted_tsv_cell_keeps_indented_lines():
    assert load_pairs(write_file("a.tsv", 'title\ttext\nFix\t"if a:\n\tb()"\n')) == [("if a:\n\tb()", "Fix")]


@pytest.mark.parametrize("header", [[["body", "headline"]], [["lead", "slug"]], []])
def test_second_sheet_of_pairs_is_rejected(header):
    name = write_workbook(a=[["id", "text", "title"], [1, *PAIRS[0]]], b=[*header, *PAIRS])
    with pytest.raises(InputError, match="sheet 'a' or 'b'"):
        load_pairs(name)


def test_skipped_sheet_is_logged(caplog):
    name = write_workbook(data=[["text", "title"], *PAIRS], notes=[["Column", "Description"], ["a", "b"]])
    assert load_pairs(name) == PAIRS
    assert "skipping 'notes'" in caplog.text


def test_spreadsheet_errors_are_empty_cells():
    rows = [*PAIRS, ("a", "#N/A"), ("b", "#REF!"), ("#VALUE!", "c"), ("#WIN!", "#1")]
    columns = dict(zip(["text", "title"], zip(*rows, strict=True), strict=True))
    for name in (write_table(columns), write_workbook(data=[list(columns), *rows])):
        assert load_pairs(name) == [*PAIRS, ("#WIN!", "#1")]
        assert read_pairs([name], Layout()).skipped == 3


def test_workbook_escapes_are_decoded():
    name = write_workbook(data=[["text", "title"], ["a_x000B_b_x000D_\nc", "_xD83D__xDE00_ max_x1234_"]])
    assert load_pairs(name) == [("a\nb\nc", "😀 max_x1234_")]


COMMENTS = [{"author": "a", "text": "First!"}]
RECORDS = [{"text": text, "title": title} for text, title in PAIRS]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"title": "T", "text": TEXTS[0], "comments": COMMENTS}, TEXTS[:1]),
        ({"body": TEXTS[0], "comments": COMMENTS, "images": [{"url": URLS[0]}]}, TEXTS[:1]),
        ({"source": "Reuters", "title": "Export", "description": TEXTS[0], "stories": RECORDS}, TEXTS),
        ({"description": TEXTS[0], "data": COMMENTS}, ["First!"]),
        ({"count": 1, "comments": COMMENTS}, ["First!"]),
    ],
)
def test_json_record_is_distinguished_from_a_wrapper(document, expected):
    assert load_sources(write_file("a.json", json.dumps(document))) == expected


@pytest.mark.parametrize(
    "document", [{"story": TEXTS[0], "comments": COMMENTS}, {"text": TEXTS[0], "related": RECORDS}]
)
def test_ambiguous_json_object_is_rejected(document):
    with pytest.raises(InputError, match="top-level object or the items of its"):
        load_sources(write_file("a.json", json.dumps(document)))


@pytest.mark.parametrize(
    ("name", "content", "settings", "expected"),
    [
        ("a.csv", "body,kind,note\na,b,c\ntitle,text,d\ne,f,g\n", {}, ["a", "title", "e"]),
        ("a.csv", "lead,slug\na,b\n\ntitle,text\n", {"source": "lead"}, ["a", "title"]),
        ("a.csv", 'body,kind\n"a\n\ntitle,text\nb",c\n', {}, ["a\n\ntitle,text\nb"]),
        (
            "a.txt",
            "Set the name, title, text, and date.\nb\n",
            {},
            ["Set the name, title, text, and date.", "b"],
        ),
        (
            "a.csv",
            'text\nOne, two\n"a, b"\n"Yes," he said\nc,\n',
            {},
            ["One, two", "a, b", '"Yes," he said', "c"],
        ),
        ("a.csv", "text,title\na,b,\nc,d,,\ne,f\n", {}, ["a", "c", "e"]),
        ("a.csv", "text,title,,\na,b\nc,d,,\n", {}, ["a", "c"]),
        ("a.csv", "```csv\ntext\na\n```\n", {}, ["a"]),
    ],
)
def test_header_and_cell_boundaries(name, content, settings, expected):
    assert load_sources(write_file(name, content), **settings) == expected


def test_ambiguous_header_is_rejected():
    rows = [["lead", "slug"], ["a", "b"], ["title", "text"], ["c", "d"]]
    for name in (write_file("a.csv", "\n".join(map(",".join, rows))), write_workbook(data=rows)):
        with pytest.raises(InputError, match=r"1: the header could be this row \('lead', 'slug'\) or \w+ 3"):
            load_pairs(name)


@pytest.mark.parametrize("rows", ["One, two,Title,\n", "a,b,\nCosts 1,200,Title,\n"])
def test_unquoted_comma_is_not_read_as_a_trailing_comma(rows):
    with pytest.raises(InputError, match="the header has 3 cells but this row has 4"):
        load_pairs(write_file("a.csv", "text,title,note\n" + rows))


def test_encoding_errors_name_the_setting_that_reads_the_file():
    name = write_file("a.txt", "text\ttitle\r\ncafé\tthé\r\n".encode("utf-16"))
    with pytest.raises(InputError, match='encoding=utf-16 for Excel\'s "Unicode Text"'):
        load_pairs(name)
    assert load_pairs(name, encoding="utf-16") == [("café", "thé")]
    with pytest.raises(InputError, match="encoding=utf-8"):
        load_pairs(write_file("a.csv", "\ufeffid,text,title\n1,café,thé\n"), encoding="cp1252")


def test_csv_output_guards_formulas_but_not_numbers():
    numbers = ["-3%", "+44 20", "+44 (0)20 7946 0958", "-1,234.50", "-1e-5", "-$5", "-", "+3,5 %"]
    formulas = ["=1", "-2+3", "+A1", "-SUM(1)", "@A1", "-1+cmd|' /C calc'!A0", "\t-3", "-3\n=A1"]
    with open_writer(Path("a.csv")) as writer:
        writer.write([{"text": text} for text in numbers + formulas])
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == numbers + [f"'{text}" for text in formulas]
    assert load_sources(write_file("b.csv", "text\n'-3%\n")) == ["-3%"]


def parse_days(values):
    rows = [{"text": "a", "title": "b", "day": value} for value in values]
    return convert_pairs(rows, Layout(date="day")).dates.astype("datetime64[D]").astype(str).tolist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1/13/24", "2/1/99"], ["2024-01-13", "1999-02-01"]),
        (["13/01/24", "01/02/24"], ["2024-01-13", "2024-02-01"]),
        (
            ["1/13/24 9:05", "2/1/2024 3:04 PM", "2/2/24 12:30:01 am"],
            ["2024-01-13", "2024-02-01", "2024-02-02"],
        ),
        (["3 Sept 2024", "4 September 2024"], ["2024-09-03", "2024-09-04"]),
        (["Sept. 3rd, 2024", "4-May-24", "5 JUNE 2024"], ["2024-09-03", "2024-05-04", "2024-06-05"]),
        (["Tue, 03 Sep 2024 10:00:00 +0000", "04.09.24"], ["2024-09-03", "2024-09-04"]),
    ],
)
def test_local_date_formats(values, expected):
    assert parse_days(values) == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2024-01-13", "today"], "row 2: cannot read 'today'"),
        (["13/01/2024", "now"], "row 2: cannot read 'now'"),
        (["13/01/2024", "01/13/2024"], "row 2: cannot read '01/13/2024'"),
        (["1/2/24"], "day or month first"),
        (["24/01/13", "24/02/14"], "day or year first"),
    ],
)
def test_relative_and_ambiguous_dates_are_rejected(values, message):
    with pytest.raises(InputError, match=message):
        parse_days(values)
