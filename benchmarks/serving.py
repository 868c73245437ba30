"""Time a trained model in daily use: warm, cold, in bulk, adding a pair, and served to many clients.

    python benchmarks/serving.py WORK TEXTS [--clients 32] [--seconds 60]

TEXTS is any file that `pipeline summarize` reads. All runs on an export in a temporary directory, so WORK is
unchanged. The clients run on the same machine, and take their share of its cores.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path

import numpy as np
from measuring import request_json, run_pipeline, start_server, time_call

from re3sum import Summarizer
from re3sum.corpus.reading import stream_texts
from re3sum.threads import get_thread_count

WARM_TEXTS = 100
MEMORY_SAMPLES = 6

Row = tuple[str, str]  # Text and query.


def measure_seconds(action: Callable[[], object]) -> float:
    return time_call(action)[1]


def format_latency(seconds: list[float]) -> str:
    return "median {:.0f} ms, 95% under {:.0f} ms".format(*1000 * np.percentile(seconds, [50, 95]))


def get_resident_megabytes(process: int) -> float:
    if (status := Path(f"/proc/{process}/statm")).exists():
        return int(status.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)])) * 1024 / 1e6


def request_until(
    port: int, rows: list[Row], request_counter: count, deadline: float
) -> list[tuple[int, str | None, float]]:
    """Send one text per request. Return (row, summary, seconds) for each, with None for an error."""
    responses = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        while (start := time.perf_counter()) < deadline:
            row, summary = next(request_counter) % len(rows), None
            body = {"texts": rows[row][0], "queries": rows[row][1]}
            try:
                summary = request_json(connection, "/api/summarize", body)["summaries"][0]["summary"]
            except (OSError, HTTPException, ValueError, KeyError):
                connection.close()  # The next request connects again.
            responses.append((row, summary, time.perf_counter() - start))
    return responses


def run_load_test(
    work: Path, rows: list[Row], expected: list[str], client_count: int, seconds: float
) -> float:
    """Return the throughput in texts per second."""
    with start_server(work) as (port, server):
        memory, request_counter, start = [get_resident_megabytes(server)], count(), time.perf_counter()
        with ThreadPoolExecutor(client_count) as pool:
            futures = [
                pool.submit(request_until, port, rows, request_counter, start + seconds)
                for _ in range(client_count)
            ]
            for _ in range(MEMORY_SAMPLES):
                time.sleep(seconds / MEMORY_SAMPLES)
                memory.append(get_resident_megabytes(server))
        elapsed = time.perf_counter() - start
    responses = [response for future in futures for response in future.result()]
    matches = [summary == expected[row] for row, summary, _ in responses if summary is not None]
    error_count = len(responses) - len(matches)
    print(f"{client_count} clients for {elapsed:.0f} s: {len(responses):,} requests, {error_count:,} errors")
    print(f"  same summary as the command line: {sum(matches):,} of {len(matches):,}")
    print(f"  latency: {format_latency([latency for *_, latency in responses])}")
    print(f"  memory, MB, every {seconds / MEMORY_SAMPLES:.3g} s: {list(map(round, memory))}")
    return len(matches) / elapsed


def run_benchmark(work: Path, texts_path: Path, client_count: int, seconds: float, repeats: int) -> None:
    summarizer = Summarizer.load(work)
    tables = [
        batch.records for batch in stream_texts([str(texts_path)], summarizer.settings.data.layout, 1_000)
    ]
    rows = [(row["source"], row["query"]) for table in tables for row in table.to_pylist()]
    print(f"{len(summarizer):,} pairs in the archive, {len(rows):,} texts, {get_thread_count()} threads")

    summarizer.summarize(*rows[-1])
    warm = [measure_seconds(partial(summarizer.summarize, *row)) for row in rows[:WARM_TEXTS]]
    print(f"One text, warm: {format_latency(warm)}")
    run_cold = partial(run_pipeline, "summarize", "--work", work, "--text", rows[0][0], "--query", rows[0][1])
    cold = np.median([measure_seconds(run_cold) for _ in range(repeats)])
    print(f"summarize --text from cold: median {cold:.1f} s")
    run_bulk = partial(summarizer.summarize, *zip(*rows, strict=True))
    bulk = len(rows) / np.median([measure_seconds(run_bulk) for _ in range(repeats)])
    print(f"In bulk, retrieval included: {bulk:.0f} texts a second")

    lines = run_pipeline("summarize", texts_path, "--work", work, "--format", "jsonl").output.split("\n")[:-1]
    served = run_load_test(work, rows, [json.loads(line)["summary"] for line in lines], client_count, seconds)
    print(f"  {served:.0f} texts a second, {served / bulk:.0%} of bulk")

    def add_and_summarize(text: str) -> None:
        summarizer.add([(text, "A new summary")])
        summarizer.summarize(text)  # The index of added pairs is built on first use.

    add_seconds = [measure_seconds(partial(add_and_summarize, text)) for text, _ in rows[:10]]
    print(
        f"Adding one pair and using it: first {add_seconds[0]:.2f} s, median {np.median(add_seconds):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--repeats", type=int, default=3, help="of the cold start and the bulk run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        run_pipeline("export", Path(directory, "model"), "--work", arguments.work)
        run_benchmark(
            Path(directory, "model"), arguments.texts, arguments.clients, arguments.seconds, arguments.repeats
        )


if __name__ == "__main__":
    main()
