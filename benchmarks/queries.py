"""Whether a model uses the query: its score when each test text gets another row's query.

    python benchmarks/queries.py WORK TEST

WORK is a finished run, and TEST the file that it was scored on.
"""

import argparse
from pathlib import Path

import numpy as np

from re3sum import Summarizer
from re3sum.corpus.reading import read_pairs
from re3sum.eval.rouge import score
from re3sum.eval.significance import paired_test
from re3sum.pipeline.results import Results
from re3sum.storage.tables import read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("test")
    arguments = parser.parse_args()
    summarizer, outputs = (
        Summarizer.load(arguments.work),
        read_table(Results.open(arguments.work).evaluation / "outputs.parquet"),
    )
    # The full texts, since the query also determines the excerpt of a long one.
    texts = read_pairs([arguments.test], summarizer.settings.data.layout).records
    if texts["id"] != outputs["id"]:
        parser.error(f"{arguments.work} was scored on other rows than those of {arguments.test}")
    queries = texts["query"].take(np.random.default_rng(0).permutation(len(texts)))
    summaries = [summary.text for summary in summarizer.summarize(texts["source"], queries)]
    original, shuffled = (
        outputs["rouge1"].to_numpy(),
        score(summaries, texts["references"].to_pylist()).f1("rouge1"),
    )
    changed_fraction = np.mean(
        [new != old for new, old in zip(summaries, outputs["summary"].to_pylist(), strict=True)]
    )
    print(f"ROUGE-1 with their own queries {original.mean():.1f}, with shuffled ones {shuffled.mean():.1f}")
    print(f"{paired_test(original, shuffled)}\n{changed_fraction:.0%} of the summaries change")


if __name__ == "__main__":
    main()
