"""Time the pretrained rewriter's int8 decoding against transformers' `generate`, and score both.

    python benchmarks/pretrained.py WORK [--rows 300] [--beam 4]

WORK is a finished run of the `pretrained` preset. Both sides summarise its first dev rows from the same
templates, with the same beam, lengths and guard. `generate` runs in float32 and in batches of 16.
"""

import argparse
from pathlib import Path

from measuring import Metrics, add_speedups, get_peak_gigabytes, print_table, run_in_subprocess, time_call

from re3sum.eval.rouge import score
from re3sum.pipeline.results import Results
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.options import DecodeOptions
from re3sum.rewrite.pretrained.engines import INT8_DIRECTORY, TUNED_DIRECTORY, Int8Engine, TorchEngine
from re3sum.rewrite.pretrained.model import TunedModel
from re3sum.rewrite.pretrained.model_files import open_model
from re3sum.rewrite.pretrained.rewriter import PretrainedRewriter
from re3sum.rewrite.registry import create_generator
from re3sum.storage.bundle import Bundle
from re3sum.storage.tables import read_candidates, read_table

RATE = "Texts a second"


def measure_engine(work: Path, row_count: int, beam: int, use_int8: bool) -> tuple[Metrics, list[str]]:
    results, directory = Results.open(work), Bundle.open(work).directory / "rewriter"
    archive, dev = (
        read_table(results.get_directory("prepare") / f"{split}.parquet") for split in ("train", "dev")
    )
    dev, candidates = dev[:row_count], read_candidates(results.get_directory("rerank-dev") / "candidates")
    batch, warm_up = (
        RetrievalBatch.for_inference(dev[:row_count], archive, candidates[:row_count])
        for row_count in (len(dev), 1)
    )
    model, options = TunedModel.load(directory), DecodeOptions(beam=beam)
    engine = (
        Int8Engine(directory / INT8_DIRECTORY, model.adapter)
        if use_int8
        else TorchEngine(open_model(directory / TUNED_DIRECTORY), model.adapter)
    )
    generate_summaries = create_generator(PretrainedRewriter(model, engine)).generate_summaries
    generate_summaries(warm_up, options)
    summaries, seconds = time_call(
        lambda: [prediction.text for prediction in generate_summaries(batch, options)]
    )
    rouge = score(summaries, dev["references"].to_pylist()).headline()
    metrics = {RATE: len(dev) / seconds, "Peak, GB": get_peak_gigabytes()}
    return metrics | {name: f"{rouge[name]:.2f}" for name in ("rouge1", "rouge2")}, summaries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--beam", type=int, default=4)
    arguments = parser.parse_args()
    (int8_metrics, int8_summaries), (float_metrics, float_summaries) = (
        run_in_subprocess(measure_engine, arguments.work, arguments.rows, arguments.beam, use_int8)
        for use_int8 in (True, False)
    )
    table = add_speedups({"CTranslate2, int8": int8_metrics, "generate, float32": float_metrics}, RATE)
    print_table(f"{len(int8_summaries)} dev rows, beam {arguments.beam}", table)
    print(f"{sum(map(str.__eq__, int8_summaries, float_summaries))} summaries are identical")


if __name__ == "__main__":
    main()
