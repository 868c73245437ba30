"""Time every command, Python call and route on archives of several sizes, to show what grows with them.

    python benchmarks/audit.py CORPUS.jsonl TEXTS.jsonl [--sizes 100 15000 150000]

Each archive is the start of CORPUS. TEXTS gives the dev and test rows and the new texts. The networks are
small and train for one epoch, without dense search, so that their cost does not hide the archive's.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from measuring import (
    Metrics,
    copy_first_rows,
    get_peak_gigabytes,
    print_table,
    read_field,
    request_json,
    run_in_subprocess,
    run_pipeline,
    start_server,
    time_call,
)
from stages import time_stages

SETTINGS = [
    "retrieval.dense=false",
    "rerank.epochs=1",
    "rewrite.embedding=32",
    "rewrite.hidden=32",
    "rewrite.vocabulary=3000",
    "train.epochs=1",
]
BATCH_SIZE = 200
REPEATS = 5

Costs = dict[str, Metrics]  # By operation. In one process, the peak covers all earlier operations.
COSTS = ("Seconds", "Peak, GB")


def measure_call(function: Callable[[], object], process: int | str = "self") -> Metrics:
    """Return the median time and the peak memory."""
    seconds = sorted(time_call(function)[1] for _ in range(REPEATS))[REPEATS // 2]
    return {"Seconds": seconds, "Peak, GB": get_peak_gigabytes(process)}


def time_commands(work: Path, texts_path: Path, short_text: str, long_text: str) -> Costs:
    output_directory, pair = work.parent, copy_first_rows(texts_path, 1, work.parent)
    commands = {
        "`run`, cached": ["run"],
        "`status`": ["status"],
        "`templates`": ["templates", "--split", "train", "--limit", 5],
        "`templates --text`": ["templates", "--text", short_text],
        "`compare`": ["compare"],
        "`report`": ["report"],
        "`summarize --text`": ["summarize", "--text", short_text],
        "`summarize --text`, long": ["summarize", "--text", long_text],
        f"`summarize`, {BATCH_SIZE} texts": [
            "summarize",
            texts_path,
            "-o",
            output_directory / "summaries.jsonl",
        ],
        "`add`": ["add", pair],
        "`remove`": ["remove", next(read_field(pair, "id"))],
        "`export`": ["export", output_directory / "export"],
        "`clean`": ["clean"],
    }
    return {
        name: run_pipeline(*arguments, "--work", work).get_metrics() for name, arguments in commands.items()
    }


def time_calls(work: Path, batch_texts: list[str], long_text: str) -> Costs:
    from re3sum import Summarizer

    logging.getLogger("re3sum").setLevel(logging.ERROR)
    summarizer, load_seconds = time_call(lambda: Summarizer.load(work))
    load_metrics = {"Seconds": load_seconds, "Peak, GB": get_peak_gigabytes()}

    def add_and_summarize() -> None:
        summarizer.add([(batch_texts[1], "A new summary")])
        summarizer.summarize(batch_texts[1])

    def remove_and_summarize() -> None:
        summarizer.remove(summarizer.templates(batch_texts[2])[0][0].id)
        summarizer.summarize(batch_texts[2])

    calls = {
        "`.summarize`": partial(summarizer.summarize, batch_texts[0]),
        "`.summarize`, long": partial(summarizer.summarize, long_text),
        f"`.summarize`, {BATCH_SIZE} texts": partial(summarizer.summarize, batch_texts),
        "`.templates`": partial(summarizer.templates, batch_texts[0]),
        "`.add`, then `.summarize`": add_and_summarize,
        "`.remove`, then `.summarize`": remove_and_summarize,
    }
    return {"`Summarizer.load`": load_metrics} | {name: measure_call(call) for name, call in calls.items()}


def time_routes(work: Path, short_text: str) -> Costs:
    routes = {
        "`/api/summarize`": ("/api/summarize", {"texts": short_text}),
        "`/api/summarize`, explained": ("/api/summarize", {"texts": short_text, "explain": True}),
        "`/api/templates`": ("/api/templates", {"texts": short_text}),
        "`/api/examples`": ("/api/examples", None),
        "`/api/model`": ("/api/model", None),
    }
    with ExitStack() as stack:
        (port, server), startup_seconds = time_call(lambda: stack.enter_context(start_server(work)))
        costs = {"`serve`, until ready": {"Seconds": startup_seconds, "Peak, GB": get_peak_gigabytes(server)}}
        connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", port)))
        return costs | {
            name: measure_call(partial(request_json, connection, *route), server)
            for name, route in routes.items()
        }


def measure_archive(corpus: Path, source: Path, size: int, directory: Path) -> Costs:
    work, texts_path = directory / "work", copy_first_rows(source, BATCH_SIZE, directory)
    batch_texts, long_text = (
        list(read_field(texts_path, "source")),
        " ".join(" ".join(read_field(source, "source")).split()[:10_000]),
    )
    arguments = [
        "--train",
        copy_first_rows(corpus, size, directory),
        "--dev",
        texts_path,
        "--test",
        texts_path,
    ]
    stages = time_stages(work, "eval", *arguments, *(f"--set={setting}" for setting in SETTINGS))
    costs = {f"`run {stage}`": metrics for stage, metrics in stages.items()}
    costs |= time_commands(work, texts_path, batch_texts[0], long_text)
    return (
        costs
        | time_routes(work, batch_texts[0])
        | run_in_subprocess(time_calls, work, batch_texts, long_text)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 15_000, 150_000])
    arguments, columns = parser.parse_args(), {}
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as directory:
            columns[f"{size:,} pairs"] = measure_archive(
                arguments.corpus, arguments.texts, size, Path(directory)
            )
    operations = next(iter(columns.values()))
    for metric in COSTS:
        print_table(
            metric,
            {
                operation: {size: costs[operation][metric] for size, costs in columns.items()}
                for operation in operations
            },
        )


if __name__ == "__main__":
    main()
