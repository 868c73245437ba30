"""Time the rewriter's training and beam search against OpenNMT-py.

    python benchmarks/rewriter.py WORK [--opennmt PYTHON [--convergence EPOCHS]]

WORK is a finished run of the `default` or `seq2seq` preset. PYTHON is the interpreter of the environment that
opennmt.py describes. For throughput, OpenNMT-py trains too briefly to end its summaries, so its output length
is fixed to re3sum's mean. With `--convergence`, it trains for EPOCHS epochs and reports its best one on the
test rows, while re3sum trains from scratch for one epoch.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import Metrics, add_speedups, get_peak_gigabytes, print_table, time_call
from opennmt import STEPS_PER_REPORT, OpenNmt
from trial import BEAM_SIZE, Trial

from re3sum.eval.rouge import score
from re3sum.neural.options import TrainOptions
from re3sum.rewrite.registry import load_rewriter
from re3sum.rewrite.seq2seq.training import train_rewriter
from re3sum.text.words import tokenize_text

TRAINING, DECODING, ROUGE = "Training, pairs a second", f"Beam {BEAM_SIZE}, texts a second", "ROUGE-1 on test"


def compare_throughput(trial: Trial, peer: OpenNmt | None, row_count: int) -> dict[str, Metrics]:
    summaries = trial.generate_summaries("dev")  # Also warms up.
    decoding_rate = len(summaries) / time_call(lambda: trial.generate_summaries("dev"))[1]
    systems = {
        "re3sum": {
            TRAINING: trial.time_training(row_count)[0],
            DECODING: decoding_rate,
            "Peak, GB": get_peak_gigabytes(),
        }
    }
    if peer:
        steps = max(row_count // trial.batch_size // STEPS_PER_REPORT, 2) * STEPS_PER_REPORT
        training_rate = (
            (steps - STEPS_PER_REPORT) * trial.batch_size / peer.train(trial.batch_size, steps, steps)[steps]
        )
        word_count = round(np.mean([len(tokenize_text(summary)) for summary in summaries]))
        _, seconds = peer.translate(
            steps, "dev", f"-beam_size {BEAM_SIZE} -min_length {word_count} -max_length {word_count + 1}"
        )
        systems["OpenNMT-py"] = {
            TRAINING: training_rate,
            DECODING: len(summaries) / seconds,
            "Peak, GB": peer.gigabytes,
        }
    return add_speedups(systems, TRAINING, DECODING)


def compare_convergence(trial: Trial, peer: OpenNmt, epochs: int) -> dict[str, Metrics]:
    def build_metrics(epoch_count: int, seconds: float, summaries: list[str]) -> Metrics:
        rouge = score(summaries, trial.tables["test"]["references"].to_pylist()).headline()["rouge1"]
        return {"Epochs": epoch_count, "Training, s": seconds, ROUGE: rouge}

    batch, directory = trial.load_batch("train"), trial.scratch_directory / "retrained"
    sizes, options = trial.rewriter.model.options, TrainOptions(epochs=1, batch=trial.batch_size)
    _, seconds = time_call(
        lambda: train_rewriter(
            batch, None, sizes, options, None, directory, trial.scratch_directory / "checkpoint"
        )
    )
    re3sum_metrics = build_metrics(1, seconds, trial.generate_summaries("test", load_rewriter(directory)))

    epoch_steps = len(batch) // trial.batch_size // STEPS_PER_REPORT * STEPS_PER_REPORT
    times, search_flags = (
        peer.train(trial.batch_size, epochs * epoch_steps, epoch_steps),
        f"-beam_size {BEAM_SIZE} -block_ngram_repeat 2",
    )
    peer_metrics = [
        build_metrics(
            epoch_count,
            times[epoch_count * epoch_steps],
            peer.translate(epoch_count * epoch_steps, "test", search_flags)[0],
        )
        for epoch_count in range(1, epochs + 1)
    ]
    return {"re3sum": re3sum_metrics, "OpenNMT-py": max(peer_metrics, key=lambda row: row[ROUGE])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--opennmt", metavar="PYTHON")
    parser.add_argument("--convergence", type=int, default=0, metavar="EPOCHS")
    parser.add_argument("--rows", type=int, default=2560, help="training rows to time")
    parser.add_argument("--batch", type=int, default=32)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(arguments.work, arguments.batch, Path(scratch))
        peer = arguments.opennmt and OpenNmt(
            arguments.opennmt, trial.rewriter.model, trial.tables, trial.scratch_directory
        )
        print_table("Rewriter", compare_throughput(trial, peer, arguments.rows))
        if peer and arguments.convergence:
            print_table("Convergence", compare_convergence(trial, peer, arguments.convergence))


if __name__ == "__main__":
    main()
