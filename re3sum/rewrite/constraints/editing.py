"""Building and applying the replacements of violations."""

from collections.abc import Sequence

from re3sum.rewrite.constraints.base import Violation
from re3sum.text.spans import format_words
from re3sum.text.words import Shape, Word, tokenize_text


def create_replacement(
    kind: str, words: Sequence[Word], start: int, end: int, text: str, is_repair: bool = True
) -> Violation:
    """A violation that replaces `words[start:end]` with `text`, and keeps the spacing before them."""
    first, *rest = tokenize_text(text)
    is_glued = words[start].glued and not (start and _needs_space(words[start - 1], first))
    return Violation(kind, start, end, [first._replace(glued=is_glued), *rest], is_repair)


def select_disjoint(violations: Sequence[Violation]) -> list[Violation]:
    """Those of `violations` that overlap no earlier one."""
    selected: list[Violation] = []
    for violation in violations:
        if all(violation.end <= other.start or other.end <= violation.start for other in selected):
            selected.append(violation)
    return selected


def apply_violations(words: Sequence[Word], violations: Sequence[Violation]) -> list[Word]:
    """`words` with the replacements of the disjoint `violations`. Two words never merge into a third."""
    edited = list(words)
    for violation in sorted(violations, key=lambda violation: -violation.start):
        next_index = violation.start + len(violation.replacement)
        edited[violation.start : violation.end] = violation.replacement
        if 0 < next_index < len(edited) and (next_word := edited[next_index]).glued:
            had_space = not violation.replacement and not words[violation.start].glued and next_word.size
            if had_space or _needs_space(edited[next_index - 1], next_word):
                edited[next_index] = next_word._replace(glued=False)
    return tokenize_text(format_words(edited))


def _needs_space(first: Word, second: Word) -> bool:
    is_spaced = first.shape < Shape.UNSPACED and second.shape < Shape.UNSPACED
    return is_spaced and second.key[0] not in "'’"
