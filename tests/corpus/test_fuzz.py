"""Seeded mutation fuzzing: every reader returns a result or raises InputError.

RE3SUM_FUZZ_ITERATIONS sets the number of mutated files per format.
"""

import csv
import gzip
import io
import json
import os
import random
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from re3sum.corpus.cells import format_json
from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import read_pairs, read_summaries, stream_texts
from re3sum.errors import InputError
from re3sum.neural.vector_files import load_word_vectors
from re3sum.retrieval.trec import read_run

ITERATIONS = int(os.environ.get("RE3SUM_FUZZ_ITERATIONS", "40"))
RECORDS = [
    {"id": "1", "source": "AP", "text": 'Café "Zoë" opens,\nat last', "title": "Café", "day": "13/1/24"},
    {"id": "2", "source": "Reuters", "text": "The bridge is shut.", "title": "Shut", "day": "3 Sept 2024"},
    {"id": "3", "source": "AFP", "text": "A heron has nested.", "title": "Heron", "day": "2024-02-01"},
]
TOKENS = [
    *(bytes([byte]) for byte in b"\"',;\t|\r\n\0 []{}:<>/-.09\xff\xc3"),
    *b"null 1e999 nan \\ud800 \xef\xbb\xbf #N/A _xD800_ text title references 99999999999 ``` today".split(),
    b"9" * 5_000,
]


def encode_delimited(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([RECORDS[0], *(record.values() for record in RECORDS)])
    return text.getvalue().encode()


def encode_workbook():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [RECORDS[0], *(record.values() for record in RECORDS)]:
        book.active.append(list(row))
    book.save(content)
    return content.getvalue()


def encode_parquet():
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(RECORDS), content)
    return content.getvalue()


SAMPLES = {
    "a.csv": encode_delimited(","),
    "a.tsv": encode_delimited("\t"),
    "a.txt": encode_delimited("\t"),
    "column.csv": b'text\nOne, two\n"a\nb"\n\nc\n',
    "a.csv.gz": gzip.compress(encode_delimited(","), mtime=0),
    "a.json": json.dumps({"count": 3, "data": RECORDS}).encode(),
    "a.jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
    "a.xlsx": encode_workbook(),
    "a.parquet": encode_parquet(),
    "a.run": b"a Q0 b 1 2.5 x\na Q0 a 2 1 x\nb Q0 a 1 -1e3 x\n",
    "a.vec": b"2 3\na 0.1 2 -3\nb 4 5 6e-2\n",
}


def mutate_bytes(content, rng):
    for _ in range(rng.randint(1, 3)):
        start, origin = rng.randint(0, len(content)), rng.randint(0, len(content))
        insertion = rng.choice(
            [b"", *rng.choices(TOKENS, k=3), content[origin : origin + rng.randint(1, 40)]]
        )
        content = content[:start] + insertion + content[start + rng.choice([0, 1, len(insertion), 12]) :]
    return content


def mutate_workbook(content, rng):
    """Mutate the XML, since a mutated zip file fails its checksum before the XML is parsed."""
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(output, "w") as mutated:
        target = rng.choice([name for name in original.namelist() if "sheet" in name or "Strings" in name])
        for name in original.namelist():
            member = original.read(name)
            mutated.writestr(name, mutate_bytes(member, rng) if name == target else member)
    return output.getvalue()


def list_readers(path):
    if path.suffix == ".run":
        return [lambda: read_run(path, ["a", "b"], ["a", "b"], 2)]
    if path.suffix == ".vec":
        return [lambda: load_word_vectors(str(path))(["a", "b"])]
    return [
        lambda: [format_json(batch.columns) for batch in stream_texts([str(path)], Layout(), 2)],
        lambda: read_pairs([str(path)], Layout(date="day")),
        lambda: read_summaries(path, Layout()),
    ]


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files_raise_only_input_errors(tmp_path, name):
    path, rng = tmp_path / name, random.Random(name)
    path.write_bytes(SAMPLES[name])
    assert len(list_readers(path)[0]())
    for _ in range(ITERATIONS):
        path.write_bytes((mutate_workbook if name == "a.xlsx" else mutate_bytes)(SAMPLES[name], rng))
        for read_file in list_readers(path):
            with suppress(InputError):
                read_file()
