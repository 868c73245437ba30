"""Small files that describe huge data are rejected or read within a memory limit."""

import bz2
import gzip
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SCRIPT = """
import json, resource, sys
import openpyxl, pyarrow.parquet
from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import read_pairs
from re3sum.errors import InputError

def count_pairs(name):
    try:
        return len(read_pairs([name], Layout()).records)
    except InputError as error:
        return str(error)

count_pairs("small.parquet")  # Loads the libraries and their allocators before the limit is set.
with open("/proc/self/status") as status:
    data_size = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (data_size + (200 << 20),) * 2)
print(json.dumps({name: count_pairs(name) for name in sys.argv[1:]}))
"""
EXPANSION_ERROR = "limit of 100 times its compressed size"
EXPECTED = {
    "rows.csv.gz": EXPANSION_ERROR,
    "line.json.gz": EXPANSION_ERROR,
    "rows.csv.bz2": EXPANSION_ERROR,
    "rows.csv.zst": EXPANSION_ERROR,
    "rows.zip": EXPANSION_ERROR,
    "zip.xlsx": EXPANSION_ERROR,
    "dictionary.parquet": EXPANSION_ERROR,
    "deep.jsonl": "limit of 100 levels",
    "deeper.json": "limit of 100 levels",
    "diagonal.xlsx": "limit of 1,000",
    "far.xlsx": "3000",
}


def write_files(directory):
    rows = b"text,title\n" * 400_000
    (directory / "rows.csv.gz").write_bytes(gzip.compress(rows) * 500)
    (directory / "line.json.gz").write_bytes(gzip.compress(b" " * 4_000_000) * 500)
    (directory / "rows.csv.bz2").write_bytes(bz2.compress(b"a" * 4_000_000) * 500)
    (directory / "rows.csv.zst").write_bytes(pa.compress(rows, "zstd", asbytes=True) * 500)
    with zipfile.ZipFile(directory / "rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", rows * 8)
    (directory / "zip.xlsx").write_bytes((directory / "rows.zip").read_bytes())
    pq.write_table(pa.table({"text": ["a"], "title": ["b"]}), directory / "small.parquet")
    column = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["word " * 10_000])
    table = pa.table({"text": column, "title": column})
    pq.write_table(table, directory / "dictionary.parquet", store_schema=False)
    (directory / "deep.jsonl").write_text('{"text": "a", "title": "b", "x": ' + "[" * 900 + "]" * 900 + "}")
    (directory / "deeper.json").write_text("[" * 1_000_000 + "]" * 1_000_000)
    book = openpyxl.Workbook()
    for row in [("text", "title")] + [("a", "b")] * 3_000:
        book.active.append(row)
    book.active["XFD2"] = book.active["A1048576"] = " "
    book.save(directory / "far.xlsx")
    for number in range(3, 1_100):
        book.active.cell(number, number, 1)
    book.active["A1048576"] = None
    book.save(directory / "diagonal.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
def test_expanding_files_stay_within_a_memory_limit(tmp_path):
    write_files(tmp_path)
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, *EXPECTED], cwd=tmp_path, timeout=300)
    results = json.loads(output)
    assert {name: results[name] for name in EXPECTED if EXPECTED[name] not in str(results[name])} == {}
