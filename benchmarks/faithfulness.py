"""Count unfaithful summaries in a run, by rules that share no code with the constraints.

    python benchmarks/faithfulness.py WORK [--verbose]

Each count is given with `decode.guard` on and off, without the entailment check:

- unsupported and cut identifiers and amounts in the evaluation split;
- summaries that end in a preposition, article or conjunction;
- summaries that say up where their text says only down, or the reverse;
- archive texts with their names and numbers replaced, whose summary has an original one from the template.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from re3sum import Summarizer
from re3sum.eval.rouge import score
from re3sum.eval.span_errors import count_span_errors, find_span_errors
from re3sum.pipeline.results import Results
from re3sum.storage.tables import read_table

UP = re.compile(r"\b(ris(e|es|ing)|rose|up|ups|higher|rais\w+|gain\w*|increas\w+|climb\w*)\b", re.IGNORECASE)
DOWN = re.compile(
    r"\b(fall\w*|fell|down|lower\w*|cuts?|drop\w*|declin\w+|decreas\w+|reduc\w+)\b", re.IGNORECASE
)
INCOMPLETE_ENDING = re.compile(r" (of|in|on|at|to|for|from|with|by|the|and|or)\W*$", re.IGNORECASE)
MAX_PERTURBED_TEXTS = 300


def reverses_direction(text: str, summary: str) -> bool:
    return any(
        first.search(summary)
        and not second.search(summary)
        and second.search(text)
        and not first.search(text)
        for first, second in ((UP, DOWN), (DOWN, UP))
    )


def extract_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def replace_facts(text: str, facts: set[str]) -> str:
    def replace_word(match: re.Match) -> str:
        word = match[0].lower()
        if word not in facts:
            return match[0]
        return f"Zy{word[::-1]}" if word.isalpha() else str(int(word) * 3 + 1)

    return re.sub(r"\w+", replace_word, text)


def perturb_texts(sources: list[str], summaries: list[str]) -> list[tuple[str, set[str]]]:
    """Sources with the names and numbers that their summaries copy replaced, and the original values."""
    lowercase_words = {word for source in sources for word in re.findall(r"\b[a-z]+\b", source)}
    perturbed = []
    for source, summary in list(zip(sources, summaries, strict=True))[
        :: len(sources) // MAX_PERTURBED_TEXTS + 1
    ]:
        facts = {word.lower() for word in re.findall(r"\b(?:[A-Z][a-z]{3,}|\d\d+)\b", source)}
        if facts := (facts - lowercase_words) & extract_words(summary):
            text = replace_facts(source, facts)
            perturbed.append((text, facts - extract_words(text)))
    return perturbed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("--verbose", action="store_true", help="print each unsupported or cut span")
    arguments = parser.parse_args()
    results = Results.open(arguments.work)
    rows, archive = (
        read_table(results.get_directory("prepare") / f"{split}.parquet").to_pydict()
        for split in (results.settings.eval.split, "train")
    )
    texts = [f"{query} {source}" for query, source in zip(rows["query"], rows["source"], strict=True)]
    perturbed = perturb_texts(archive["source"], archive["summary"])
    for is_enabled in (True, False):
        summarizer = Summarizer.load(arguments.work, {"decode.guard": is_enabled, "decode.entailment": False})
        summaries = [summary.text for summary in summarizer.summarize(rows["source"], rows["query"])]
        span_arguments = summaries, texts, archive["summary"], archive["source"]
        counts = Counter(count_span_errors(*span_arguments))
        counts["incomplete_endings"] = sum(bool(INCOMPLETE_ENDING.search(summary)) for summary in summaries)
        counts["reversed_directions"] = sum(map(reverses_direction, texts, summaries))
        counts["perturbed_texts"] = len(perturbed)
        outputs = summarizer.summarize([text for text, _ in perturbed])
        counts["with_original_fact"] = sum(
            bool(facts & extract_words(output.text))
            for (_, facts), output in zip(perturbed, outputs, strict=True)
        )
        rouge = score(summaries, rows["references"]).headline()["rouge1"]
        print(f"decode.guard={is_enabled}: ROUGE-1 {rouge:.2f} on {len(texts):,} texts")
        for name, count in counts.items():
            print(f"  {name}: {count}")
        for error in find_span_errors(*span_arguments) if arguments.verbose else ():
            print(f"  {error.kind} {error.text!r} in {summaries[error.row_index]!r}")


if __name__ == "__main__":
    main()
