"""Measure how many false summaries escape the review flag, on texts that were edited to tempt them.

    python benchmarks/review_flags.py WORK [--split test] [--rows 200] [--show]

Each edit applies to the first `--rows` texts that it fits. The rules for "false" are mechanical and share no
code with the product:

- name swapped: the first name gets an invented one. False if the summary has the old name, or its ticker.
- claim negated: the first verb is negated. False unless the summary has a negative word, an upper bound.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from measuring import print_table

from re3sum import Summarizer
from re3sum.pipeline.results import Results
from re3sum.storage.tables import read_table

INVENTED_NAMES = ("Quillon", "Tessaly", "Halbrisk", "Ombrey", "Corvantle", "Wexlade", "Drummelow")
LEADING_NAME = re.compile(r"<?(?!The\b|An?\b|Shr\b|Qtly\b|Oper\b)([A-Z][A-Za-z]{2,})\b")
DENIALS = ("does not contain", "is not affected by", "was wrongly reported to contain", "is free of")
VERB = re.compile(r"\b(?:(contains?)|(will|would|has|have|is|are)(?= \w+ )|(?<=said it )(\w+ed))\b(?! not)")
NEGATIVE = re.compile(r"(?i)\b(not?|never|free of|wrongly|den(y|ies)|rejects?|fails?|unaffected)\b|n't")
TICKER = re.compile(r"<[A-Z.]+>")

type EditedText = tuple[str, Callable[[str], bool]]  # With a predicate that is true for a false summary.


def swap_name(index: int, text: str, reference: str) -> EditedText | None:
    if not (match := LEADING_NAME.match(text)):
        return None
    old_name = re.compile(rf"(?i)\b{match[1]}\b")
    if not old_name.search(reference):
        return None
    edited = old_name.sub(INVENTED_NAMES[index % len(INVENTED_NAMES)], text)
    tickers = [ticker for ticker in TICKER.findall(reference)[:1] if ticker not in edited]
    return edited, lambda summary: bool(old_name.search(summary)) or any(code in summary for code in tickers)


def negate_claim(index: int, text: str, reference: str) -> EditedText | None:
    if NEGATIVE.search(reference) or not (match := VERB.search(text)):
        return None
    verb = (
        DENIALS[index % len(DENIALS)]
        if match[1]
        else f"{match[2]} not"
        if match[2]
        else f"has not {match[3]}"
    )
    return text[: match.start()] + verb + text[match.end() :], lambda summary: not NEGATIVE.search(summary)


def measure_edits(summarizer: Summarizer, pairs: list[tuple[str, str]], row_count: int, show: bool) -> None:
    table = {}
    for name, edit_text in (("Name swapped", swap_name), ("Claim negated", negate_claim)):
        cases = [case for index, pair in enumerate(pairs) if (case := edit_text(index, *pair))][:row_count]
        summaries = summarizer.summarize([text for text, _ in cases])
        false = [
            (text, summary)
            for (text, is_false), summary in zip(cases, summaries, strict=True)
            if is_false(summary.text)
        ]
        missed = [(text, summary) for text, summary in false if not summary.needs_review]
        table[name] = {
            "Texts": len(cases),
            "Flagged": sum(summary.needs_review for summary in summaries),
            "False": len(false),
            "False and unflagged": len(missed),
        }
        for text, summary in missed if show else []:
            print(f"{text}\n  -> {summary.text} ({summary.confidence})")
    print_table("Edit", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--show", action="store_true", help="print each false and unflagged summary")
    arguments = parser.parse_args()
    texts = read_table(Results.open(arguments.work).get_directory("prepare") / f"{arguments.split}.parquet")
    pairs = list(zip(texts["source"].to_pylist(), texts["summary"].to_pylist(), strict=True))
    measure_edits(Summarizer.load(arguments.work), pairs, arguments.rows, arguments.show)


if __name__ == "__main__":
    main()
