"""Time re3sum's ROUGE beside rouge-score, and check that the two agree.

    python benchmarks/rouge.py CORPUS.jsonl [MORE.jsonl ...]

The files are JSON Lines with `source` and `summary`. Only their ASCII rows are used, because rouge-score
drops other letters. Both sides stem, and rouge-score computes only the metrics that are compared.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from measuring import (
    Metrics,
    add_speedups,
    get_peak_gigabytes,
    print_table,
    run_command,
    run_in_subprocess,
    run_pipeline,
    time_call,
)

from re3sum.eval.labels import compute_pair_f1
from re3sum.eval.tokens import create_rouge_lexicon
from re3sum.threads import get_thread_count

CANDIDATES = 30
PEER_ROWS = 400  # rouge-score labels only these; its time per pair does not depend on the archive.
LEAD_WORDS = 8
RATE = "Pairs a second"

PEER_COMMAND = """
import json, sys
from rouge_score.rouge_scorer import RougeScorer
scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
rows = [scorer.score(reference, text) for text, reference in zip(open(sys.argv[1]), open(sys.argv[2]))]
print(json.dumps({name: 100 * sum(row[name].fmeasure for row in rows) / len(rows) for name in rows[0]}))
"""


def read_corpus(paths: list[Path]) -> pa.Table:
    corpus = pa.concat_tables(pyarrow.json.read_json(path).select(["source", "summary"]) for path in paths)
    return corpus.filter(pc.and_(pc.string_is_ascii(corpus["source"]), pc.string_is_ascii(corpus["summary"])))


def compute_re3sum_labels(summaries: pa.ChunkedArray, rows: np.ndarray) -> tuple[Metrics, np.ndarray]:
    def compute_labels() -> np.ndarray:
        tokens = create_rouge_lexicon().encode(summaries)
        return compute_pair_f1(tokens, tokens, rows)

    # Excludes imports and compilation, as for the peer.
    warm_up_tokens = create_rouge_lexicon().encode(summaries[:1])
    compute_pair_f1(warm_up_tokens, warm_up_tokens, rows[:1] * 0)
    labels, seconds = time_call(compute_labels)
    return {RATE: rows.size / seconds, "Peak, GB": get_peak_gigabytes()}, labels


def compute_peer_labels(summaries: list[str], rows: np.ndarray) -> tuple[Metrics, list[list[list[float]]]]:
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2"], use_stemmer=True)

    def compute_labels(row: int, other: int) -> list[float]:
        return [value.fmeasure for value in scorer.score(summaries[row], summaries[other]).values()]

    labels, seconds = time_call(
        lambda: [[compute_labels(row, other) for other in rows[row]] for row in range(len(rows))]
    )
    return {RATE: rows.size / seconds, "Peak, GB": get_peak_gigabytes()}, labels


def time_labels(summaries: pa.ChunkedArray) -> list[Metrics]:
    """Return the metrics of re3sum and the peer, with random other summaries as the candidates."""
    rows = np.random.default_rng(0).integers(len(summaries), size=(len(summaries), CANDIDATES))
    re3sum_result = run_in_subprocess(compute_re3sum_labels, summaries, rows)
    peer_result = run_in_subprocess(compute_peer_labels, summaries.to_pylist(), rows[:PEER_ROWS])
    np.testing.assert_allclose(re3sum_result[1][:PEER_ROWS], peer_result[1], atol=1e-6)
    return [re3sum_result[0], peer_result[0]]


def time_command(corpus: pa.Table, lines: int) -> list[Metrics]:
    """Return the metrics of re3sum and the peer, scoring each source's lead. A short corpus is repeated."""
    rows = corpus.take(np.arange(lines) % len(corpus))
    with tempfile.TemporaryDirectory() as directory:
        hypotheses, references = Path(directory, "hypotheses.txt"), Path(directory, "references.txt")
        for path, column, word_count in (hypotheses, "source", LEAD_WORDS), (references, "summary", None):
            path.write_text(
                "".join(" ".join(text.split()[:word_count]) + "\n" for text in rows[column].to_pylist())
            )
        command = ("score", hypotheses, references, "--json")
        run_pipeline(*command)  # The first run after installing compiles the kernels.
        runs = [
            run_pipeline(*command),
            run_command(sys.executable, "-c", PEER_COMMAND, hypotheses, references),
        ]
    re3sum_result, peer_result = (json.loads(result.output) for result in runs)
    np.testing.assert_allclose(
        [re3sum_result[name] for name in peer_result], list(peer_result.values()), atol=1e-6
    )
    return [{RATE: lines / result.seconds, "Peak, GB": result.gigabytes} for result in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--lines", type=int, default=100_000, help="how many lines the command scores")
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.corpora)

    names = [f"re3sum, {get_thread_count()} threads", "rouge-score, 1 thread"]
    for title, metrics in {
        f"Labels for {len(corpus):,} rows, with tokenising": time_labels(corpus["summary"]),
        f"{arguments.lines:,} lines, with start-up": time_command(corpus, arguments.lines),
    }.items():
        print_table(title, add_speedups(dict(zip(names, metrics, strict=True)), RATE))


if __name__ == "__main__":
    main()
