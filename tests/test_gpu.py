"""`benchmarks/gpu.py` on the example. Only the agreement of the devices is asserted, never a rate."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from re3sum.pipeline.results import Results

BENCHMARK_DIRECTORY = Path(__file__).parent.parent / "benchmarks"
RESULTS = {
    "Encoding": np.eye(50),
    "Dense search": np.arange(150).reshape(50, 3),
    "Reranking": np.linspace(0, 1, 150).reshape(50, 3),
    "Beam search": [[index, 7] for index in range(50)],
    "Summarising": [f"summary {index}" for index in range(50)],
    "Training": 2.0,
}


@pytest.fixture
def gpu_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    return importlib.import_module("gpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_results_match_cpu_results(example_work):
    command = [sys.executable, BENCHMARK_DIRECTORY / "gpu.py", example_work, "--batch", "32", "--epochs", "1"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    assert process.stdout.startswith(torch.cuda.get_device_name())
    assert all(f"| {name} |" in process.stdout for name in ("Reranking", "Beam search", "Training"))


def test_measured_parts_reproduce_the_pipeline_results(gpu_benchmark, example_work, result_of, monkeypatch):
    monkeypatch.setattr(gpu_benchmark, "BEAM_SIZE", Results.open(example_work).settings.decode.beam)
    measurements = gpu_benchmark.measure_parts(example_work, "test", batch_size=4, max_row_count=8)
    expected_summaries = [
        row["summary"] for row in result_of(example_work, "rewrite-test", "summaries.parquet")
    ]
    expected_scores = [row["scores"][0] for row in result_of(example_work, "rerank-test", "candidates")]
    assert measurements["Summarising"].result == expected_summaries[:8]
    assert len(set(map(tuple, measurements["Beam search"].result))) == 8
    assert measurements["Reranking"].result.max(axis=1) == pytest.approx(expected_scores[:8], abs=1e-3)
    untrained_loss = np.log(100)  # Of a uniform distribution over fewer words than the model can write.
    assert 0 < measurements["Training"].result < untrained_loss / 4


@pytest.mark.parametrize(
    ("name", "changed_result"),
    [
        ("Encoding", 0.9 * RESULTS["Encoding"]),
        ("Dense search", np.minimum(RESULTS["Dense search"], 148)),  # One hit of 150 is missing.
        ("Reranking", RESULTS["Reranking"].clip(max=0.98)),
        ("Reranking", RESULTS["Reranking"] * np.nan),
        ("Beam search", [[], [], *RESULTS["Beam search"][2:]]),
        ("Summarising", RESULTS["Summarising"][:48]),
        ("Training", 2.3),
        ("Training", np.nan),
    ],
)
def test_a_difference_is_reported_for_its_part_alone(gpu_benchmark, name, changed_result):
    on_cpu = {part: gpu_benchmark.Measurement(1, result) for part, result in RESULTS.items()}
    on_gpu = on_cpu | {name: gpu_benchmark.Measurement(1, changed_result)}
    assert gpu_benchmark.find_disagreements(gpu_benchmark.compare_devices(on_gpu, on_cpu)) == [name]
