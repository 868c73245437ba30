"""SIGKILL `run` and `add` at seeded crash points, and check that the next command recovers.

    python benchmarks/survival.py [--moments 50] [--seed 0] [--encoder DIRECTORY]

The crash points cycle through the six stages and `add`. They alternate between just before a file operation
and a fraction of the stage's duration. The next run must reproduce the bytes of an uninterrupted one, and
every acknowledged `add` must be present. The killed processes are forked, so none waits for an import.
"""

import argparse
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path

os.environ |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}  # Neither threads nor CUDA survive a fork.

from click.testing import CliRunner

from re3sum import Summarizer
from re3sum.cli.main import cli
from re3sum.corpus.example import generate_example_records
from re3sum.neural import training
from re3sum.pipeline import runner
from re3sum.pipeline.results import Results
from re3sum.settings.presets import STAGES
from re3sum.storage.manifest import read_entry

SETTINGS = {"rerank.epochs": 1, "rewrite.embedding": 16, "rewrite.hidden": 32, "train.epochs": 2}
PAIRS = {f"pair-{number}": (f"Notice number {number} is up.", f"Notice {number}") for number in range(4)}


class CrashInjector:
    """Tracks the current stage, and kills this process at `crash_point`."""

    def __init__(self, root: Path) -> None:
        self.root, self.stage, self.since = str(root), "", 0.0
        self.operations: Counter[str] = Counter()
        self.seconds: dict[str, float] = {}
        self.crash_point: tuple[str, str, float] = ("", "", 0)
        sys.addaudithook(self._on_event)

    def enter_stage(self, stage: str) -> None:
        if stage != self.stage:
            self.seconds[self.stage] = time.monotonic() - self.since
            self.stage, self.since = stage, time.monotonic()
            if self.crash_point[:2] == (stage, "time"):
                threading.Timer(self.crash_point[2], self._kill).start()

    def _on_event(self, event: str, arguments: tuple) -> None:
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_mutation = event in ("os.rename", "os.remove", "os.mkdir", "os.truncate", "shutil.rmtree")
        if (is_write or is_mutation) and str(arguments[0]).startswith(self.root):
            if self.crash_point == (self.stage, "operation", self.operations[self.stage]):
                self._kill()
            self.operations[self.stage] += 1

    def _kill(self) -> None:
        os.kill(os.getpid(), signal.SIGKILL)


def invoke_cli(work: Path, *arguments: str, stdin: str | None = None) -> None:
    result = CliRunner().invoke(cli, [*arguments, "--work", str(work)], stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def digest_outputs(work: Path) -> dict[str, object]:
    """The digest of every file that a run made, with the name of its model."""
    results = Results.open(work)
    entries = {step: read_entry(results.get_directory(step)) for step in results.steps}
    files = {
        f"{step}/{name}": metadata[2]
        for step, entry in entries.items()
        for name, metadata in entry.manifest["files"].items()
    }
    return files | {"model": (work / "current-model.json").read_text()}


def run_until_killed(run_child: Callable[[], None]) -> bool:
    if not (child := os.fork()):
        try:
            run_child()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), f"The child process failed with status {status}."
    return status != 0


class CrashTest:
    def __init__(self, root: Path, encoder: str | None) -> None:
        self.root, self.injector, self.arguments = root, CrashInjector(root), ["run"]
        for split, records in generate_example_records().items():
            rows = records.select(["id", "source", "summary"])[: 40 if split == "train" else 6].to_pylist()
            (root / f"{split}.json").write_text(json.dumps(rows))
            self.arguments += [f"--{split}", str(root / f"{split}.json")]
        dense = {"retrieval.model": encoder} if encoder else {"retrieval.dense": False}
        self.arguments += [f"--set={key}={value}" for key, value in (SETTINGS | dense).items()]
        execute = runner._execute_step
        runner._execute_step = lambda step, *rest: (
            self.injector.enter_stage(step.stage) or execute(step, *rest)
        )
        training._CHECKPOINT_INTERVAL_SECONDS = 0.05  # So that some kills interrupt a mid-epoch checkpoint.

        for name in ("warm-up", "uninterrupted"):
            self.injector.operations.clear()
            self.run(root / name)
            self.add(root / name)
        self.operations, self.seconds = self.injector.operations.copy(), dict(self.injector.seconds)
        self.expected = digest_outputs(root / "uninterrupted")
        (root / "uninterrupted/journal.jsonl").unlink()

    def run(self, work: Path) -> None:
        invoke_cli(work, *self.arguments)
        self.injector.enter_stage("")

    def add(self, work: Path) -> None:
        self.injector.enter_stage("add")
        for name, (source, summary) in PAIRS.items():
            invoke_cli(work, "add", "-", stdin=json.dumps({"id": name, "source": source, "summary": summary}))
            (work / f"{name}.acknowledged").touch()
        self.injector.enter_stage("")

    def kill(self, stage: str, trigger: str, fraction: float) -> str:
        """Kill a run and recover. Return a description of the failure, or "" on success."""
        work = self.root / "killed"

        def run_child() -> None:
            self.injector.operations.clear()
            threshold = (
                int(fraction * self.operations[stage])
                if trigger == "operation"
                else fraction * self.seconds[stage]
            )
            self.injector.crash_point = stage, trigger, threshold
            (self.add if stage == "add" else self.run)(work)

        while True:
            shutil.rmtree(work, ignore_errors=True)
            if stage == "add":
                shutil.copytree(
                    self.root / "uninterrupted", work, ignore=shutil.ignore_patterns("pair-*", "added-*")
                )
            if run_until_killed(run_child):
                break
            fraction /= 2  # The child finished before its crash point.

        self.run(work)
        actual = digest_outputs(work)
        if differing := [
            name for name in actual | self.expected if actual.get(name) != self.expected.get(name)
        ]:
            return f"differs in {differing[0]}"
        summarizer = Summarizer.load(work)
        acknowledged = [PAIRS[path.stem] for path in work.glob("*.acknowledged")] + [("One more.", "More")]
        summarizer.add(acknowledged[-1:])
        lost = [
            summary for source, summary in acknowledged if summarizer.summarize(source)[0].text != summary
        ]
        return f"lost {lost[0]!r}" if lost else ""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--moments", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", help="A sentence-transformers directory, which enables dense search.")
    options = parser.parse_args()
    rng, stages, failure_count = random.Random(options.seed), (*STAGES, "add"), 0
    with tempfile.TemporaryDirectory() as root:
        crash_test = CrashTest(Path(root).resolve(), options.encoder)
        for number in range(options.moments):
            crash_point = stages[number % len(stages)], ("operation", "time")[number % 2], rng.random()
            failure = crash_test.kill(*crash_point)
            failure_count += bool(failure)
            print("{:<9}{:<10}{:>4.0%}  {}".format(*crash_point, failure or "same results"), flush=True)
    print(f"Recovered from {options.moments - failure_count} of {options.moments} kills.")
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
