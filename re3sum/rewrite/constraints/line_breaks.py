"""Line breaks, which the models neither read nor write."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import regex

from re3sum.rewrite.constraints.base import SourceContext
from re3sum.text.words import Shape, Word, split_words, tokenize_text

_MAX_PRECEDENTS = 10


def get_separators(text: str) -> list[str]:
    """The white space before each word of `text`."""
    return [
        separator
        for space, chunk in regex.findall(r"([\s\x1c-\x1f]*+)([^\s\x1c-\x1f]+)", text)
        for separator in [space, *[""] * (len(split_words(chunk)) - 1)]
    ]


def format_lines(words: Sequence[Word], line_breaks: dict[int, str]) -> str:
    """The text of `words`. `line_breaks` has the white space before each word that starts a line."""
    return "".join(
        line_breaks.get(index, "" if word.glued else " ") + word.spelling for index, word in enumerate(words)
    ).lstrip()


def transfer_line_breaks(original: str, words: Sequence[Word]) -> dict[int, str]:
    """The line breaks of `original`, by index in `words`, which are an edited version of it."""
    separators, keys = get_separators(original), [word.key for word in tokenize_text(original)]
    matcher = SequenceMatcher(None, keys, [word.key for word in words], autojunk=False)
    return {
        min(start + index - old_start, end): separators[index]
        for _, old_start, old_end, start, end in matcher.get_opcodes()
        for index in range(old_start, old_end)
        if "\n" in separators[index]
    }


class LineBreakModel:
    """Predicts line breaks from the words around them in the precedents' summaries."""

    def __init__(self, context: SourceContext) -> None:
        summaries = [precedent.summary for precedent in context.precedents[:_MAX_PRECEDENTS]]
        self._counts: dict[tuple[str, ...], Counter[str]] = {}
        for summary in summaries if any("\n" in summary for summary in summaries) else ():
            for features, separator in zip(
                _extract_features(tokenize_text(summary)), get_separators(summary)[1:], strict=True
            ):
                for feature in features:
                    self._counts.setdefault(feature, Counter())[separator if "\n" in separator else ""] += 1

    def predict_line_breaks(self, words: Sequence[Word]) -> dict[int, str]:
        line_breaks = {}
        for index, features in enumerate(_extract_features(words) if self._counts else (), 1):
            # The feature with the clearest majority decides, and the more specific of two equal ones.
            counts = [self._counts[feature] for feature in features if feature in self._counts]
            if counts and not (words[index].glued and words[index].shape != Shape.UNSPACED):
                best = max(counts, key=lambda count: (max(count.values()) + 0.5) / (count.total() + 1))
                if separator := best.most_common(1)[0][0]:
                    line_breaks[index] = separator
        return line_breaks


def _extract_features(words: Sequence[Word]) -> Iterator[list[tuple[str, ...]]]:
    """For each pair of adjacent words, from specific to general."""
    for index, (first, second) in enumerate(pairwise(words), 1):
        following = words[index + 1].key if index + 1 < len(words) else ""
        features: list[tuple[str, ...]] = [
            ("pair", first.key, second.key),
            ("next", second.spelling, str(second.glued)),
        ]
        if following in (":", ".", ")"):  # A heading, or the number of a list item.
            features.append(("label", following, second.shape.name))
        if not first.size:
            features.append(("previous", first.key, second.shape.name))
        yield features
