"""Adapts a user's summary to a near-duplicate of its text, by substituting the words that differ.

A trained rewriter has never seen such a close precedent, since near-duplicates are excluded in training.
"""

from difflib import SequenceMatcher
from typing import NamedTuple

from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.polarity import may_reverse
from re3sum.rewrite.constraints.word_classes import is_number, is_supported
from re3sum.text.spans import is_capitalized
from re3sum.text.words import Shape, Word, join_words, tokenize_text

_NEUTRAL_PUNCTUATION = frozenset(".,;:!'\"‘’“”()[]-–—。、，")  # Any other symbol, such as % or £, is content.


class _Change(NamedTuple):
    before: list[Word]
    after: list[Word]
    neighbors: list[Word]  # The unchanged word on each side.


def adapt_summary(text: str, precedent: str, summary: str, guard: FaithfulnessConstraint) -> str | None:
    """`summary` with the changes that turn `precedent` into `text`, or None if that may be wrong."""
    text_words, precedent_words, words = tokenize_text(text), tokenize_text(precedent), tokenize_text(summary)
    changes, unchanged = _diff_words(precedent_words, text_words)
    if may_reverse(text, precedent, summary) or not _can_apply_changes(changes, words, guard):
        return None
    removed_words = [word for change in changes for word in _select_content_words(change.before)]
    removed_forms, text_forms = (
        guard.collect_supported_forms(removed_words),
        guard.collect_supported_forms(text_words),
    )
    substitutions = [substitution for change in changes for substitution in _list_substitutions(change)]
    is_reworded = not all(
        _is_detail(word, guard) for change in changes for word in change.before + change.after
    )
    # A word in neither text may be a name that belongs only with a name in the precedent.
    is_renamed = any(_is_name(word, guard) for word in removed_words)
    is_anchored = not is_renamed and (
        not changes or any(_is_name(word, guard) for word in _select_shared_words(precedent_words, words))
    )

    spellings, glued, position = [], [], 0
    while position < len(words):
        word = words[position]
        matches = [
            substitution
            for substitution in substitutions
            if _get_keys(words[position : position + len(substitution[0])]) == _get_keys(substitution[0])
        ]
        if matches:
            before, after = max(matches, key=lambda substitution: len(substitution[0]))
            replacements = {
                tuple(_get_keys(new_word)) for original, new_word in matches if len(original) == len(before)
            }
            if len(replacements) > 1 or _contains_sequence(unchanged, before):
                return None  # Ambiguous: the summary may refer to another occurrence of these words.
            spellings += [_transfer_case(new_word, word, before[0], summary.isupper()) for new_word in after]
            glued += [word.glued, *(new_word.glued for new_word in after[1:])]
            position += len(before)
            continue
        if _select_content_words([word]) and is_supported(word, removed_forms):
            return None
        if word.size and not is_supported(word, text_forms):
            is_ordinary = is_anchored or (
                word.shape == Shape.LOWER and not (is_renamed and summary.islower())
            )
            if is_reworded or (guard.needs_support(word) and (guard.is_fact(word) or not is_ordinary)):
                return None
        spellings.append(word.spelling)
        glued.append(word.glued)
        position += 1
    return join_words(spellings, glued)


def _diff_words(
    precedent_words: list[Word], text_words: list[Word]
) -> tuple[list[_Change], list[list[Word]]]:
    """Return the changes that involve content words, and the unchanged runs."""
    changes, unchanged = [], []
    for opcode, a, b, c, d in SequenceMatcher(
        None, _get_keys(precedent_words), _get_keys(text_words), autojunk=False
    ).get_opcodes():
        if opcode == "equal":
            unchanged.append(precedent_words[a:b])
        elif _select_content_words(precedent_words[a:b] + text_words[c:d]):
            changes.append(
                _Change(
                    precedent_words[a:b],
                    text_words[c:d],
                    precedent_words[max(a - 1, 0) : a] + precedent_words[b : b + 1],
                )
            )
    return changes, unchanged


def _can_apply_changes(changes: list[_Change], summary: list[Word], guard: FaithfulnessConstraint) -> bool:
    for before, after, neighbors in changes:
        # "York" may have become "New York", and "5" may have become "5 million".
        if not (before and after) and _select_shared_words(_select_content_words(neighbors), summary):
            return False
        # Words other than names and numbers may change the meaning, unless the summary changes with them.
        pairs = _list_substitutions(_Change(before, after, neighbors))[1:] or [(before, after)]
        for original, replacement in pairs:
            if not all(_is_detail(word, guard) for word in original + replacement) and not (
                len(original) == len(replacement) and _contains_sequence([summary], original)
            ):
                return False
    return True


def _get_keys(words: list[Word]) -> list[str]:
    """Keys, not stems: "Adam" and "Adams" share a stem, as do "will close" and "closed"."""
    return [word.key for word in words]


def _select_content_words(words: list[Word]) -> list[Word]:
    return [word for word in words if not _NEUTRAL_PUNCTUATION.issuperset(word.key)]


def _select_shared_words(words: list[Word], other_words: list[Word]) -> list[Word]:
    stems = {word.stem for word in other_words}
    return [word for word in words if word.stem in stems]


def _contains_sequence(runs: list[list[Word]], words: list[Word]) -> bool:
    keys = _get_keys(words)
    return any(
        _get_keys(run[start : start + len(words)]) == keys for run in runs for start in range(len(run))
    )


def _list_substitutions(change: _Change) -> list[tuple[list[Word], list[Word]]]:
    """Return the whole change, then its word-by-word pairs if both sides are equally long."""
    before, after, _ = change
    if not (before and after):
        return []
    pairs = zip(before, after, strict=True) if len(before) == len(after) else ()
    return [(before, after), *(([a], [b]) for a, b in pairs if _select_content_words([a, b]))]


def _is_name(word: Word, guard: FaithfulnessConstraint) -> bool:
    return (
        not is_number(word) and word.size > 0 and guard.needs_support(word) and word.shape != Shape.UNSPACED
    )


def _is_detail(word: Word, guard: FaithfulnessConstraint) -> bool:
    return (
        not _select_content_words([word])
        or guard.is_fact(word)
        or (is_capitalized(word) and guard.needs_support(word))
    )


def _transfer_case(word: Word, replaced: Word, source_word: Word, is_uppercase: bool) -> str:
    """Apply to `word` the case change that the summary made to the word that it replaces."""
    if is_uppercase or (replaced.shape == Shape.UPPER != source_word.shape):
        return word.spelling.upper()
    if replaced.shape == Shape.LOWER != source_word.shape:
        return word.spelling.lower()
    is_title_case = replaced.shape == Shape.CAPITALISED and source_word.shape == word.shape == Shape.LOWER
    return word.spelling.capitalize() if is_title_case else word.spelling
