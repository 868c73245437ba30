"""Measure every figure of docs/speed.md, one after another. Leave the machine idle meanwhile.

    python benchmarks/speed.py DATA LARGE.jsonl QUERIES.jsonl OUT [--opennmt PYTHON] [--only PART...]

DATA is a directory with train.jsonl, dev.jsonl and test.jsonl. LARGE is an archive of millions of pairs, and
QUERIES has texts like its own. All are JSON Lines with `id`, `source` and `summary`. OUT keeps the work
directories: the part `run` makes OUT/default, which `serving`, `rewriter`, `dense` and `gpu` use, and `large`
makes OUT/large for `startup`.
"""

import argparse
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from measuring import copy_first_rows, print_table, run_command, run_pipeline

from re3sum.threads import get_thread_count

SMALL_SEQ2SEQ = ["embedding=96", "hidden=128", "layers=1", "dropout=0.1"]
ADAM = ["optimiser=adam", "rate=0.01", "schedule=cycle", "batch=32", "epochs=6"]
STARTUP_TIMEOUT = 600  # Seconds.


def run_script(script: str, *arguments: object) -> None:
    subprocess.run(
        [sys.executable, Path(__file__).with_name(f"{script}.py"), *map(str, arguments)], check=True
    )


def get_gpu_name() -> str:
    code = "import torch; torch.cuda.is_available() and print(torch.cuda.get_device_name())"
    return run_command(sys.executable, "-c", code).output.strip()


def describe_machine() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = cpu_info.partition("model name\t: ")[2].partition("\n")[0] or platform.machine()
    features = [
        flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if flag in cpu_info.split()
    ]
    parts = [name, *features, f"{get_thread_count()} threads", get_gpu_name() or "no GPU"]
    return f"{', '.join(parts)}. Python {platform.python_version()}, torch {version('torch')}."


class Suite:
    """Each public method is a part. They run in this order."""

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self._arguments, self._scratch, self._work = arguments, scratch, arguments.out / "default"
        self._train, self._dev, self._test = (
            arguments.data / f"{split}.jsonl" for split in ("train", "dev", "test")
        )
        self._files = ["--train", self._train, "--dev", self._dev, "--test", self._test]
        self._peer = ["--opennmt", arguments.opennmt] if arguments.opennmt else []

    def run(self) -> None:
        run_script("stages", self._work, *self._files)

    def serving(self) -> None:
        run_script("serving", self._work, self._test)

    def rewriter(self) -> None:
        run_script("rewriter", self._work, *self._peer, "--convergence", 5)

    def seq2seq(self) -> None:
        settings = [
            *(f"--set=rewrite.{setting}" for setting in SMALL_SEQ2SEQ),
            *(f"--set=train.{setting}" for setting in ADAM),
        ]
        work = self._arguments.out / "seq2seq"
        run_pipeline("run", "--preset", "seq2seq", "--work", work, *self._files, *settings)
        run_script("rewriter", work, *self._peer)

    def pretrained(self) -> None:
        work = self._arguments.out / "pretrained"
        run_script("stages", work, "--until=rewrite", "--preset", "pretrained", *self._files)
        run_script("pretrained", work)

    def encoding(self) -> None:
        run_script("retrieval", self._train, self._dev, "--parts", "encode")

    def dense(self) -> None:
        run_script("dense", self._work, *self._arguments.more_vectors)

    def bm25(self) -> None:
        parts = [self._arguments.queries, "--parts", "bm25", "optimal"]
        run_script(
            "retrieval", copy_first_rows(self._arguments.large, 380_000, self._scratch), *parts, "--lucene"
        )
        run_script("retrieval", self._arguments.large, *parts)

    def rouge(self) -> None:
        run_script("rouge", self._train)

    def scale(self) -> None:
        for rows in (38_000, 380_000):
            print(f"\n{rows:,} pairs", flush=True)
            archive = copy_first_rows(self._arguments.large, rows, self._scratch)
            run_script(
                "stages", self._scratch / str(rows), "--until=rerank", *self._get_synthetic_arguments(archive)
            )

    def large(self) -> None:
        run_script(
            "stages",
            self._arguments.out / "large",
            "--until=retrieve",
            *self._get_synthetic_arguments(self._arguments.large),
        )

    def startup(self) -> None:
        """The rewriter trains for hours on LARGE, but reaches its peak memory in the first minutes."""
        work = self._arguments.out / "large"
        result = run_pipeline(
            "run", "rewrite", "--work", work, "--set=rerank.model=none", timeout=STARTUP_TIMEOUT
        )
        print_table("Stopped early", {"rewrite": result.get_metrics()})

    def audit(self) -> None:
        run_script("audit", self._arguments.large, self._arguments.queries)

    def gpu(self) -> None:
        if get_gpu_name():
            run_script("gpu", self._work)

    def _get_synthetic_arguments(self, archive: Path) -> list[object]:
        queries = self._arguments.queries
        return ["--train", archive, "--dev", queries, "--test", queries, "--set=retrieval.dense=false"]


def main() -> None:
    names = [name for name in vars(Suite) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "large", "queries", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--opennmt", metavar="PYTHON", help="see opennmt.py")
    parser.add_argument(
        "--more-vectors", nargs="+", default=[], metavar="WORK", help="further runs for `dense`"
    )
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="PART", help=", ".join(names)
    )
    arguments = parser.parse_args()
    print(describe_machine())
    for name in arguments.only:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            getattr(Suite(arguments, Path(scratch)), name)()


if __name__ == "__main__":
    main()
