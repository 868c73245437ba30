"""The figures of docs/editing.md. Each command takes a trained work directory and a JSON Lines file of pairs.

python benchmarks/editing.py length WORK test.jsonl --max-characters 60
python benchmarks/editing.py alternatives WORK test.jsonl
python benchmarks/editing.py style WORK test.jsonl dev.jsonl   # For the vulnerability names.
"""

import re
import shutil
import tempfile
from pathlib import Path

import click
import numpy as np

from re3sum import Controls, Summarizer
from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import read_pairs
from re3sum.eval.rouge import score

# Name -> (pattern, replacement): the change that an editor makes to a title.
STYLE_CHANGES = {
    "abbreviation": (r"Remote Code Execution", "RCE"),
    "synonym": (r"Privilege Escalation", "Elevation of Privilege"),
    "dropped word": (r"^Microsoft (?=Windows)", ""),
    "new order": (r"^(.+) Command Injection Vulnerability$", r"Command Injection Vulnerability in \1"),
    "label": (r"^(Microsoft .+)", r"[Patch Tuesday] \1"),
    "dropped ending": (r" Vulnerability$", ""),
}
CORRECTION_COUNT = 3


def read_texts(path: str) -> tuple[list[str], list[str]]:
    records = read_pairs([path], Layout()).records
    return records["source"].to_pylist(), records["summary"].to_pylist()


def compute_rouge(summaries: list[str], references: list[str]) -> np.ndarray:
    return score(summaries, [[reference] for reference in references]).f1("rouge1")


@click.group()
def main() -> None:
    pass


@main.command("length")
@click.argument("work")
@click.argument("path")
@click.option("--max-characters", default=60)
def measure_length(work: str, path: str, max_characters: int) -> None:
    """Prints every changed summary, to be read."""
    summarizer, (texts, references) = Summarizer.load(work), read_texts(path)
    plain = [summary.text for summary in summarizer.summarize(texts)]
    limited = summarizer.summarize(texts, controls=Controls(max_characters=max_characters))
    for before, after in zip(plain, limited, strict=True):
        if before != after.text:
            print(f"{before}\n  -> {after.text}  {' '.join(after.review_reasons)}")
    for name, summaries in (("plain", plain), ("limited", [summary.text for summary in limited])):
        long_count = sum(len(summary) > max_characters for summary in summaries)
        rouge = compute_rouge(summaries, references).mean()
        print(f"{name}: {long_count} of {len(texts)} too long, ROUGE-1 {rouge:.1f}")
    print("edited_for_controls:", sum("edited_for_controls" in summary.review_reasons for summary in limited))


@main.command("alternatives")
@click.argument("work")
@click.argument("path")
@click.option("--count", default=5)
def measure_alternatives(work: str, path: str, count: int) -> None:
    """The best of the alternatives is chosen by the reference: an upper bound for an editor's choice."""
    texts, references = read_texts(path)
    summaries = Summarizer.load(work).summarize(texts, controls=Controls(alternatives=count))
    rouge = np.zeros((count, len(texts)))
    for rank in range(count):
        column = [summary.alternatives[min(rank, len(summary.alternatives) - 1)] for summary in summaries]
        rouge[rank] = compute_rouge([alternative.text for alternative in column], references)
        confidence = 100 * np.mean([alternative.confidence for alternative in column])
        print(
            f"{rank + 1}: ROUGE-1 {rouge[rank].mean():.1f}, confidence {confidence:.1f}, "
            f"best so far {rouge.max(axis=0).mean():.1f}"
        )
    print(f"{sum(len(summary.alternatives) < count for summary in summaries)} of {len(texts)} have fewer")


@main.command("style")
@click.argument("work")
@click.argument("path")
@click.argument("corrections_path")
@click.option("--seed", default=0)
@click.option("--from-references", is_flag=True, help="Change the references, not the model's suggestions.")
def measure_style(work: str, path: str, corrections_path: str, seed: int, from_references: bool) -> None:
    """A matching text follows if it gets exactly its earlier summary with the change."""
    with tempfile.TemporaryDirectory() as directory:
        summarizer = Summarizer.load(
            shutil.copytree(work, Path(directory, "work"), ignore=shutil.ignore_patterns("cache"))
        )
        texts, (sources, titles) = read_texts(path)[0], read_texts(corrections_path)
        plain = dict(zip(texts, map(str, summarizer.summarize(texts)), strict=True))
        titles = titles if from_references else list(map(str, summarizer.summarize(sources)))
        for name, (pattern, replacement) in STYLE_CHANGES.items():
            order = np.random.default_rng(seed).permutation(len(sources))
            rows = [row for row in order if re.search(pattern, titles[row])][:CORRECTION_COUNT]
            pairs = {sources[row]: re.sub(pattern, replacement, titles[row]) for row in rows}
            ids = summarizer.add(list(pairs.items()))
            counts = np.zeros(
                (2, 2), int
            )  # By whether a text matches, and whether its summary is as expected.
            other_texts = [text for text in plain if text not in pairs]
            for text, summary in zip(other_texts, summarizer.summarize(other_texts), strict=True):
                expected = re.sub(pattern, replacement, plain[text])
                counts[int(expected != plain[text]), int(summary.text == expected)] += 1
            rules = [rule.description for rule in summarizer.list_style_rules()]
            print(
                f"{name}: {counts[1, 1]} of {counts[1].sum()} follow, "
                f"{counts[0, 0]} of {counts[0].sum()} others change; {rules}"
            )
            summarizer.remove(ids)


if __name__ == "__main__":
    main()
