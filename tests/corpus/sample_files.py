"""One small table, encoded in every supported format."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa

from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import stream_texts
from re3sum.corpus.records import make_records

HEADER = ["ID", "Article", "Headline"]
ROWS = [["007", 'Café "Zoë" opens,\nat last; hurrah', "NA"], ["8", "null", "a\u2028b\fc"]]
EXPECTED = make_records([row[1] for row in ROWS], [row[2] for row in ROWS], ids=["007", "8"])
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)


def encode_delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def encode_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def encode_workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


CSV = encode_delimited([HEADER, *ROWS])


def stream_field(inputs, field, size=2, **layout):
    batches = stream_texts(inputs, Layout(**layout), size)
    return [value for batch in batches for value in batch.records[field].to_pylist()]


EQUIVALENT_FILES = {
    "plain.csv": CSV,
    "bom.CSV": "\ufeff" + CSV,
    "decomposed.csv": CSV.replace("é", "e\u0301"),
    "crlf-in-cell.csv": CSV.replace(",\n", ",\r\n"),
    "semicolons.csv": "sep=;\n" + encode_delimited([HEADER, *ROWS], ";"),
    "pipes.csv": encode_delimited([HEADER, *ROWS], "|"),
    "title.csv": encode_delimited(
        [["Summary"], ["Exported", "today"], [], HEADER, ROWS[0], [], ["", "", ""], ROWS[1]]
    ),
    "index.csv": encode_delimited([["", *HEADER, ""], ["0", *ROWS[0], ""], ["1", *ROWS[1], ""]]),
    "quoted.tsv": encode_delimited([HEADER, *ROWS], "\t"),
    "spreadsheet.txt": encode_delimited([HEADER, *ROWS], "\t"),
    "a.jsonl": JSON_LINES,
    "gaps.ndjson": "\n" + JSON_LINES.replace("}\n", "}\r\n\r\n"),
    "lines.json": JSON_LINES,
    "no-extension": JSON_LINES,
    "list.json": json.dumps(OBJECTS, indent=1),
    "list.jsonl": json.dumps(OBJECTS),
    "wrapped.json": json.dumps({"count": 2, "data": OBJECTS}),
    "a.parquet": pd.DataFrame(OBJECTS).to_parquet(),
    "a.parquet.gz": gzip.compress(pd.DataFrame(OBJECTS).to_parquet()),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.jsonl.xz": lzma.compress(JSON_LINES.encode()),
    "a.jsonl.zst": pa.compress(JSON_LINES.encode(), "zstd", asbytes=True),
    "a.zip": encode_zip({"news/a.csv": CSV, "__MACOSX/news/._a.csv": "x"}),
}
