"""Time each part of the default pipeline on the GPU and on the CPU, and compare the two results.

    python benchmarks/gpu.py WORK

WORK is a finished run of the default preset. Each part is timed warm, on the dev rows on both devices, and in
bulk on the training rows on the GPU. "Beam search" starts from collated batches with compiled constraints.
"Summarising" adds those steps, truecasing, the faithfulness check and selection, but no entailment model.
The exit status is 1 if the devices differ by more than rounding explains.
"""

import argparse
import operator
import os
import sys
import tempfile
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from measuring import compute_hit_overlap, print_table, run_in_subprocess, time_call
from trial import BEAM_SIZE, Trial

from re3sum.corpus.records import build_search_texts
from re3sum.indexes import DenseIndex
from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import run_inference, select_device, to_device
from re3sum.neural.prefetching import prefetch_batches
from re3sum.neural.sentence_encoder import SentenceEncoder
from re3sum.rerank.feature_reranker import FeatureReranker
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.seq2seq.beam_search import run_beam_search
from re3sum.rewrite.seq2seq.collator import Batch
from re3sum.rewrite.seq2seq.constraint_compiler import ConstraintCompiler
from re3sum.rewrite.seq2seq.constraint_processor import ConstraintProcessor

TEXTS_PER_SEARCH = {"cpu": 64, "cuda": 2_048}  # As the rewriter batches short texts at BEAM_SIZE.


class Measurement(NamedTuple):
    rows_per_second: float
    result: Any


def compute_equal_fraction(first: list, second: list) -> float:
    return sum(map(operator.eq, first, second)) / max(len(first), len(second))


# Part -> a similarity of two results, which is 1 if they are equal, and the minimum that passes.
AGREEMENT_CHECKS: dict[str, tuple[Callable[[Any, Any], float], float]] = {
    "Encoding": (lambda first, second: (first * second).sum(axis=1).mean(), 0.95),  # float16 against int8.
    "Dense search": (compute_hit_overlap, 1),
    "Reranking": (lambda first, second: 1 - np.abs(first - second).max(), 0.99),
    "Beam search": (compute_equal_fraction, 0.98),
    "Summarising": (compute_equal_fraction, 0.98),
    "Training": (lambda first, second: 1 - abs(first - second) / second, 0.9),  # Dropout differs.
}


def prepare_beam_search(trial: Trial, batch: RetrievalBatch) -> Callable[[], list[list[int]]]:
    """Collate `batch` and compile its constraints. The returned function gives the best output ids."""
    model, device = trial.rewriter.model, select_device()
    collator, compiler = model.create_collator(batch), ConstraintCompiler(model)
    row_batches = make_sorted_batches(collator.lengths, TEXTS_PER_SEARCH[device.type], sys.maxsize)

    def prepare_inputs(rows: np.ndarray) -> tuple[int, tuple[Batch, ConstraintProcessor]]:
        inputs = collator(rows)
        return rows[0], (inputs, compiler(inputs, batch, rows, True))

    inputs_by_first_row = dict(prefetch_batches(prepare_inputs, row_batches, device))

    def search_rows(rows: np.ndarray, _: None) -> list[list[int]]:
        inputs, processor = inputs_by_first_row[rows[0]]
        inputs, processor = to_device(inputs, device), processor.to_device(device)
        outputs = run_beam_search(model.network, inputs, processor, BEAM_SIZE, 3 * BEAM_SIZE).outputs
        return [list(filter(None, output_ids)) for output_ids in outputs.cpu()[:, 0].tolist()]

    return lambda: list(
        chain.from_iterable(run_inference(search_rows, row_batches, device, prepare_releases_gil=True))
    )


def measure_inference(trial: Trial, split: str, max_row_count: int) -> dict[str, Measurement]:
    """Each part's median rate in three calls, after one call to warm up."""
    texts, reranker = (
        trial.tables[split][:max_row_count],
        FeatureReranker.load(trial.bundle.get_path("reranker")),
    )
    retrieved, reranked = (
        RetrievalBatch.for_inference(
            texts, trial.tables["train"], trial.load_candidates(split, stage)[: len(texts)]
        )
        for stage in ("retrieve", "rerank")
    )
    options = trial.results.settings.decode.model_copy(update={"beam": BEAM_SIZE})
    parts: dict[str, Callable[[], Any]] = {
        "Reranking": lambda: reranker.score_candidates(retrieved),
        "Beam search": prepare_beam_search(trial, reranked),
    }
    if split != "train":  # In bulk it would take minutes.
        parts["Summarising"] = lambda: [
            prediction.text for prediction in trial.generator.generate_summaries(reranked, options)
        ]
    if encoder_directory := trial.bundle.get_path("encoder"):
        encoder, index = (
            SentenceEncoder.load(encoder_directory),
            DenseIndex.load(trial.bundle.get_path("dense")),
        )
        vectors = np.load(trial.results.get_directory(f"vectors-{split}") / "vectors.npy")[: len(texts)]
        parts["Dense search"] = lambda: index.search(vectors, 30)[0]
        parts["Encoding"] = lambda: encoder.encode(build_search_texts(texts), "cuda")
    measurements = {}
    for name, run_part in parts.items():
        result = run_part()
        seconds = median(time_call(run_part)[1] for _ in range(3))
        measurements[name] = Measurement(len(texts) / seconds, result)
    return measurements


def measure_parts(
    work_directory: Path, split: str, batch_size: int, max_row_count: int, epoch_count: int = 1
) -> dict[str, Measurement]:
    """Inference on up to `max_row_count` rows of `split`, then training on up to as many training rows."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        trial = Trial(work_directory, batch_size, Path(temporary_directory))
        measurements = measure_inference(trial, split, max_row_count)
        return measurements | {"Training": Measurement(*trial.time_training(max_row_count, epoch_count))}


def compare_devices(
    on_gpu: dict[str, Measurement], on_cpu: dict[str, Measurement]
) -> dict[str, dict[str, float]]:
    """A table row for each part."""
    return {
        name: {
            "GPU": on_gpu[name].rows_per_second,
            "CPU": on_cpu[name].rows_per_second,
            "Agreement": float(compute_similarity(on_gpu[name].result, on_cpu[name].result)),
            "Minimum": minimum,
        }
        for name, (compute_similarity, minimum) in AGREEMENT_CHECKS.items()
        if name in on_gpu
    }


def find_disagreements(table: dict[str, dict[str, float]]) -> list[str]:
    """The parts below their minimum. NaN counts as below."""
    return [name for name, row in table.items() if not row["Agreement"] >= row["Minimum"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--batch", type=int, default=512, help="the batch size in training")
    parser.add_argument("--rows", type=int, default=4_096, help="the maximum row count of the comparison")
    parser.add_argument("--bulk-rows", type=int, default=15_000, help="the maximum row count in bulk")
    parser.add_argument("--epochs", type=int, default=10, help="the epochs of training in bulk")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no GPU")
    print(torch.cuda.get_device_name())
    on_gpu = run_in_subprocess(measure_parts, arguments.work, "dev", arguments.batch, arguments.rows)
    in_bulk = run_in_subprocess(
        measure_parts, arguments.work, "train", arguments.batch, arguments.bulk_rows, arguments.epochs
    )
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    table = compare_devices(
        on_gpu, run_in_subprocess(measure_parts, arguments.work, "dev", arguments.batch, arguments.rows)
    )
    bulk_rates = {name: measurement.rows_per_second for name, measurement in in_bulk.items()}
    print_table(
        "Rows a second", {name: {"GPU, bulk": bulk_rates.get(name, "")} | row for name, row in table.items()}
    )
    if disagreements := find_disagreements(table):
        sys.exit(f"The GPU and the CPU disagree in: {', '.join(disagreements)}.")


if __name__ == "__main__":
    main()
