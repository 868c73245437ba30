"""Upload many rows to the review queue, and time other requests until all have a suggestion.

    python benchmarks/upload.py WORK TEXTS [--rows 10000]

The texts of TEXTS are repeated, each with its row number appended. All runs on an export in a temporary
directory, so WORK is unchanged.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from measuring import print_table, request_json, run_pipeline, start_server, time_call

from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import read_pairs

PROBE_INTERVAL_SECONDS = 2


def measure_upload(connection: HTTPConnection, texts: list[str], row_count: int) -> None:
    rows = ({"source": f"{text} ({row})"} for row, text in enumerate(islice(cycle(texts), row_count)))
    start_time = time.perf_counter()
    connection.request("POST", "/api/uploads?name=texts.jsonl", "\n".join(map(json.dumps, rows)).encode())
    route = f"/api/uploads/{json.load(connection.getresponse())['id']}"
    print(f"Stored {row_count:,} rows in {time.perf_counter() - start_time:.1f} s")
    probes = {
        "A page of rows": (f"{route}/rows", None),
        "Summarise one text": ("/api/summarize", {"texts": texts[0]}),
        "Open a row": (f"{route}/open", {"reviewer": "benchmark"}),
    }
    latencies = defaultdict(list)
    while request_json(connection, route)["counts"]["queued"]:
        for name, (probe_route, body) in probes.items():
            time.sleep(PROBE_INTERVAL_SECONDS)
            latencies[name].append(1000 * time_call(partial(request_json, connection, probe_route, body))[1])
    print(f"All rows had a suggestion after {time.perf_counter() - start_time:.0f} s")
    table = {name: {"Median": np.median(times), "Maximum": max(times)} for name, times in latencies.items()}
    print_table("Milliseconds meanwhile", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("texts")
    parser.add_argument("--rows", type=int, default=10_000)
    arguments = parser.parse_args()
    texts = read_pairs([arguments.texts], Layout(), need_summaries=False).records["source"].to_pylist()
    with tempfile.TemporaryDirectory() as directory:
        run_pipeline("export", Path(directory, "model"), "--work", arguments.work)
        with (
            start_server(Path(directory, "model")) as (port, _),
            closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection,
        ):
            measure_upload(connection, texts, arguments.rows)


if __name__ == "__main__":
    main()
