"""Train one paper's presets with several seeds, and print the paper's tables as Markdown.

    python benchmarks/papers.py re3sum DATA OUT
    python benchmarks/papers.py kimura DATA OUT

DATA is a directory with train.*, dev.* and test.*. OUT gets one work directory per system and seed, so an
interrupted command resumes. Intervals are 95% bootstrap intervals over rows and seeds.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from measuring import PIPELINE, print_table

from re3sum.eval.rouge import Scores, score
from re3sum.pipeline.results import Results
from re3sum.storage.tables import read_table

PRESETS = {
    "re3sum": ["seq2seq", "re3sum-pipeline", "re3sum"],
    "kimura": ["nema", "kimura-1", "kimura-2", "kimura-3"],
}
# Each reverts one departure from the paper, in the preset that is the key.
SHARED_ABLATIONS = ["rewrite.copy_loss=false", "rewrite.input_dropout=0", "rewrite.recipe=paper"]
ABLATIONS = {
    "re3sum": [
        "rewrite.training_template=tournament",
        "rewrite.copy_template=true",
        "rerank.loss=pointwise",
        "rewrite.initialization=uniform",
        *SHARED_ABLATIONS,
    ],
    "kimura-1": SHARED_ABLATIONS,
}
METRICS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
STATISTICS = {"len_dif": "LEN_DIF", "less_3": "LESS_3", "copy": "COPY", "new_ne": "NEW_NE"}
TEMPLATE_TYPES = ("random", "first", "rerank", "max", "optimal")
RESAMPLE_COUNT = 2_000

type Runs = list[Path]  # The work directories of one system, one per seed.


def train_systems(arguments: argparse.Namespace) -> dict[str, Runs]:
    """A system's name is its preset, followed by the setting of an ablation."""
    presets = arguments.presets or PRESETS[arguments.paper]
    names = [*presets]
    if arguments.ablations:
        names += [f"{preset} {setting}" for preset in presets for setting in ABLATIONS.get(preset, [])]
    file_options = []
    for split in ("train", "dev", "test"):
        paths = list(arguments.data.glob(f"{split}.*"))
        if len(paths) != 1:
            sys.exit(f"{arguments.data} has {len(paths)} files named {split}.*, but needs exactly one.")
        file_options += [f"--{split}", paths[0]]
    systems, commands = {name: [] for name in names}, []
    for seed in range(arguments.seeds):
        for name in names:
            (preset, *settings), work = name.split(), arguments.output / f"{name.replace(' ', '-')}-{seed}"
            settings = [*arguments.set, *settings, f"train.seed={seed}"]
            options = [option for setting in settings for option in ("--set", setting)]
            commands.append([*PIPELINE, "run", "--work", work, "--preset", preset, *file_options, *options])
            systems[name].append(work)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(lambda command: subprocess.run(command, stdout=sys.stderr, check=True), commands))
    return systems


@cache
def score_column(work: Path, column: str) -> Scores:
    """The ROUGE of one column of `outputs.parquet`, against all references of each row."""
    results = Results.open(work)
    outputs = read_table(results.evaluation / "outputs.parquet")
    rows = read_table(results.get_directory("prepare") / f"{results.settings.eval.split}.parquet")
    references = dict(zip(rows["id"].to_pylist(), rows["references"].to_pylist(), strict=True))
    return score(outputs[column].to_pylist(), [references[row_id] for row_id in outputs["id"].to_pylist()])


def compute_f1(runs: Runs, column: str = "summary", metric: str = "rouge1") -> np.ndarray:
    """(seeds, rows)."""
    return np.stack([score_column(work, column).f1(metric) for work in runs])


def format_interval(values: np.ndarray, sign: str = "") -> str:
    """The mean of (seeds, rows) `values`, with a percentile bootstrap interval that resamples both axes."""
    if not values.size:
        return ""
    rng = np.random.default_rng(0)
    seed_weights, row_weights = (
        rng.multinomial(size, np.full(size, 1 / size), RESAMPLE_COUNT) / size for size in values.shape
    )
    low, high = np.percentile((seed_weights @ values * row_weights).sum(axis=1), [2.5, 97.5])
    return f"{values.mean():{sign}.1f} ({low:.1f} to {high:.1f})"


def print_scores(systems: dict[str, Runs]) -> None:
    baseline_name, baseline_runs = next(iter(systems.items()))
    outputs = read_table(Results.open(baseline_runs[0]).evaluation / "outputs.parquet")
    is_novel, table = ~outputs["near_copy"].to_numpy(), {}
    columns = {name: (runs, "summary") for name, runs in systems.items()} | {"Lead": (baseline_runs, "lead")}
    for name, (runs, column) in columns.items():
        rouge1 = compute_f1(runs, column)
        reference_name = name.split()[0] if " " in name else baseline_name
        differences = rouge1 - compute_f1(systems[reference_name])
        table[name] = {
            **{title: f"{compute_f1(runs, column, metric).mean():.1f}" for metric, title in METRICS.items()},
            "ROUGE-1": format_interval(rouge1),
            f"ROUGE-1, {is_novel.sum():,} rows without near-copies": format_interval(rouge1[:, is_novel]),
            "Against": reference_name,
            "ROUGE-1 difference": format_interval(differences, "+"),
        }
    print_table(f"Rows: {len(is_novel):,}; seeds: {len(baseline_runs)}", table)


def print_template_types(name: str, runs: Runs) -> None:
    table = {template_type.title(): {} for template_type in TEMPLATE_TYPES}
    for index, template_type in enumerate(TEMPLATE_TYPES):
        for title, suffix in (("Alone", "template"), ("Rewritten", "summary")):
            column, previous_column = (f"{TEMPLATE_TYPES[max(at, 0)]}_{suffix}" for at in (index, index - 1))
            differences = compute_f1(runs, column) - compute_f1(runs, previous_column)
            table[template_type.title()] |= {
                title: " / ".join(f"{compute_f1(runs, column, metric).mean():.1f}" for metric in METRICS),
                f"{title}, ROUGE-1 over the previous row": format_interval(differences, "+") if index else "",
            }
    print_table(f"Templates of {name}", table)


def print_statistics(systems: dict[str, Runs]) -> None:
    statistics_table, length_table = {}, {}
    for name, runs in systems.items():
        comparisons = [Results.open(work).read_comparison() for work in runs]
        statistics_table[name] = {"Perplexity": np.mean([entry["perplexity"] for entry in comparisons])}
        for key, title in STATISTICS.items():
            values = [entry["statistics"]["summary"][key] for entry in comparisons]
            statistics_table[name][title] = "" if None in values else np.mean(values)
        length_table[name] = {
            f"{bins[0]['shortest']} to {bins[0]['longest']}": np.mean([entry["mean"] for entry in bins])
            for bins in zip(*(entry["by_length"] for entry in comparisons), strict=True)
        }
    print_table("Statistics", statistics_table)
    print_table("ROUGE-1 by source length", length_table)


def print_tables(systems: dict[str, Runs]) -> None:
    print_scores(systems)
    for name, runs in systems.items():
        if Results.open(runs[0]).settings.rewrite.templates:
            print_template_types(name, runs)
    print_statistics(systems)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paper", choices=PRESETS)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds")
    parser.add_argument("--jobs", type=int, default=1, help="the number of concurrent runs")
    parser.add_argument("--presets", nargs="+", help="a subset of the paper's; the first is the baseline")
    parser.add_argument("--ablations", action="store_true", help="also revert each departure from the paper")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for every run")
    print_tables(train_systems(parser.parse_args()))


if __name__ == "__main__":
    main()
