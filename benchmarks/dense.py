"""Time approximate dense search beside exact search, and measure its recall.

    python benchmarks/dense.py WORK... [--grow ROWS]

The vectors are the cached ones of each WORK: the training rows' are searched for the dev rows'. `--grow` adds
mixtures of them, to show speed and memory at a larger size. Recall on mixtures is not representative.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import (
    Metrics,
    compute_hit_overlap,
    get_peak_gigabytes,
    print_table,
    run_in_subprocess,
    time_call,
)

from re3sum.indexes import DenseIndex
from re3sum.pipeline.results import Results

K = 30
SYNTHETIC_BATCH_SIZE = 10_000


def write_vectors(work_directories: list[Path], row_count: int, directory: Path) -> None:
    real, queries = (
        np.concatenate(
            [
                np.load(Results.open(work).get_directory(f"vectors-{split}") / "vectors.npy")
                for work in work_directories
            ]
        )
        for split in ("train", "dev")
    )
    np.save(directory / "queries.npy", queries)
    shape = max(len(real), row_count), real.shape[1]
    vectors = np.lib.format.open_memmap(directory / "vectors.npy", "w+", np.float16, shape)
    vectors[: len(real)], rng = real, np.random.default_rng(0)
    for start in range(len(real), len(vectors), SYNTHETIC_BATCH_SIZE):
        batch = vectors[start : start + SYNTHETIC_BATCH_SIZE]
        first, second = real[rng.integers(len(real), size=(2, len(batch)))].astype(np.float32)
        mixture = first + 0.7 * second
        batch[:] = mixture / np.linalg.norm(mixture, axis=1, keepdims=True)
    vectors.flush()


def time_search(approximate: bool, directory: Path) -> tuple[Metrics, np.ndarray]:
    vectors, queries = np.load(directory / "vectors.npy", "r"), np.load(directory / "queries.npy")
    index, build_seconds = time_call(lambda: DenseIndex.build(vectors, approximate))
    index.search(queries[:10], K)
    (rows, _), seconds = time_call(lambda: index.search(queries, K))
    metrics = {"Vectors": len(index), "Build, s": build_seconds, "Queries per second": len(queries) / seconds}
    return metrics | {"Peak, GB": get_peak_gigabytes()}, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", type=Path, nargs="+")
    parser.add_argument("--grow", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        write_vectors(arguments.works, arguments.grow, Path(directory))
        results = {
            name: run_in_subprocess(time_search, name != "Exact", Path(directory))
            for name in ("Exact", "Approximate")
        }
    exact = results["Exact"][1]
    table = {
        name: metrics | {f"Recall at {K}": compute_hit_overlap(rows, exact)}
        for name, (metrics, rows) in results.items()
    }
    print_table("Dense search", table)


if __name__ == "__main__":
    main()
