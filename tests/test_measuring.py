"""The benchmarks' process measurement. No test asserts a duration."""

import sys
from pathlib import Path

import pytest


@pytest.fixture
def run(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    import measuring

    return lambda code, **options: measuring.run_command(sys.executable, "-c", code, **options)


def test_peak_memory_excludes_the_parent_process(run):
    allocation = b"x" * 300_000_000
    assert run("pass").gigabytes < 0.1
    assert run(f"b'x' * {len(allocation)}").gigabytes > 0.3


def test_timeout_stops_the_command_but_does_not_hide_a_failure(run):
    assert run("import time; time.sleep(600); print('ended')", timeout=0.2).output == ""
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        run("1 / 0", timeout=600)
