"""Shared benchmark code: timers, peak memory, subprocesses and Markdown tables."""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

PIPELINE = [sys.executable, "-m", "re3sum"]

Metrics = dict[str, Any]


class ProcessResult(NamedTuple):
    output: str
    log: str
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def get_metrics(self) -> Metrics:
        return {"Seconds": self.seconds, "CPU seconds": self.cpu_seconds, "Peak, GB": self.gigabytes}


def read_field(path: Path, field: str, limit: int | None = None) -> Iterator[str]:
    with path.open(encoding="utf-8") as lines:
        yield from (json.loads(line)[field] for line in islice(lines, limit))


def copy_first_rows(path: Path, row_count: int, directory: Path) -> Path:
    head_path = directory / f"{path.stem}-{row_count}.jsonl"
    with path.open("rb") as lines, head_path.open("wb") as file:
        file.writelines(islice(lines, row_count))
    return head_path


def time_call(function: Callable[[], Any]) -> tuple[Any, float]:
    start = perf_counter()
    return function(), perf_counter() - start


def get_peak_gigabytes(process: int | str = "self") -> float:
    """Another process's peak is available only on Linux."""
    status = Path(f"/proc/{process}/status")
    if status.exists():  # On Linux, getrusage would also count the process that started this one.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9 if process == "self" else np.nan


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_command(*command: object, timeout: float = 0, **options: Any) -> ProcessResult:
    """With a `timeout`, the command is terminated after that many seconds."""
    with tempfile.NamedTemporaryFile("r") as report:
        arguments = [
            sys.executable,
            "-S",
            Path(__file__).with_name("launcher.py"),
            report.name,
            timeout,
            *command,
        ]
        result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
        if result.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
        return ProcessResult(result.stdout, result.stderr, *json.load(report))


def run_pipeline(*arguments: object, timeout: float = 0) -> ProcessResult:
    return run_command(*PIPELINE, *arguments, timeout=timeout)


@contextmanager
def start_server(work: Path) -> Iterator[tuple[int, int]]:
    """Yield the port and the process id of `pipeline serve`, once it is ready."""
    command, environment = (
        [*PIPELINE, "serve", "--work", work, "--port", "0"],
        os.environ | {"RE3SUM_TOKEN": ""},
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield int(server.stdout.readline().rpartition("127.0.0.1:")[2].split()[0]), server.pid
        finally:
            server.terminate()


def request_json(connection: HTTPConnection, route: str, body: dict | None = None) -> Any:
    data = body and json.dumps(body).encode()
    connection.request("POST" if body else "GET", route, data, {"Content-Type": "application/json"})
    response = connection.getresponse()
    payload = json.load(response)
    if response.status != 200:
        raise ValueError(f"{route}: {payload}")
    return payload


def compute_hit_overlap(rows: Any, expected: np.ndarray) -> float:
    """Return the fraction of the `expected` hits (-1 is padding) that `rows` also contains."""
    return float(
        np.mean(np.concatenate([np.isin(a[a >= 0], b) for a, b in zip(expected, rows, strict=True)]))
    )


def print_table(title: str, rows: dict[str, Metrics]) -> None:
    def format_cell(value: float | str) -> str:
        if isinstance(value, str):
            return value
        return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.3g}"

    headings = list(next(iter(rows.values())))
    print(f"\n| {title} | {' | '.join(headings)} |\n|---{'|--:' * len(headings)}|")
    for name, get_metrics in rows.items():
        print(
            f"| {name} | {' | '.join(format_cell(get_metrics.get(heading, '')) for heading in headings)} |",
            flush=True,
        )


def add_speedups(systems: dict[str, Metrics], *rates: str) -> dict[str, Metrics]:
    """Append to each peer's rates the first system's speedup over them."""
    baseline, *peers = systems
    return {baseline: systems[baseline]} | {
        peer: systems[peer]
        | {
            rate: f"{systems[peer][rate]:,.4g} ({systems[baseline][rate] / systems[peer][rate]:.1f}x)"
            for rate in rates
        }
        for peer in peers
    }
