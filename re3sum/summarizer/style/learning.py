"""Transformation-based learning of style rules: repeatedly take the edit that explains the most."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.summarizer.style.edits import CaseConversion, Edit, Rearrangement, Replacement
from re3sum.summarizer.style.proposals import propose_edits
from re3sum.summarizer.style.rules import StyleRule, StyleRuleSet
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.phrases import contains_phrase, split_tokens

_MIN_SUPPORT = 3  # Corrections that make the same edit.
MIN_EXACT_SUPPORT = 2  # Of those, the ones that also keep the tokens on both sides of the edit.
_MIN_PRECISION = 0.75  # The fraction of matching pairs that support a rule, since it first appeared.
_MAX_RECENT_SUPPORT = 20
_MAX_RULE_COUNT = 50
_MIN_OVERLAP = 0.5  # The F1 of an edited draft with its correction. Below it, the person rewrote the summary.
_BROAD_FRACTION = 0.3  # An edit is broad if it matches more of the archive than this.
# The probability that the corrections share a word by chance, below which the word becomes a condition.
_BROAD_SIGNIFICANCE, _NARROW_SIGNIFICANCE, _NEIGHBOUR_SIGNIFICANCE = 0.05, 0.005, 0.15
_MIN_COLLOCATION_FRACTION = 0.8


class Example(NamedTuple):
    pair_id: str
    source: str
    draft: str  # What the model writes for `source` without any added pair.
    correction: str


class _Outcome(NamedTuple):
    """The effect of an edit on one example that it matches."""

    example: Example
    gain: int  # The reduction of the n-gram distance to the correction.
    is_support: bool
    is_exact: bool


def learn_rules(examples: Sequence[Example], archive: ArchiveSample) -> StyleRuleSet:
    """`examples` are oldest first. An accepted draft is evidence against every edit that would change it."""
    rules: list[StyleRule] = []
    summaries = [example.draft for example in examples]
    while len(rules) < _MAX_RULE_COUNT:
        proposals = Counter(
            edit
            for summary, example in zip(summaries, examples, strict=True)
            for edit in propose_edits(summary, example.correction)
        )
        scored = [
            result
            for edit, count in proposals.items()
            if count >= MIN_EXACT_SUPPORT and all(edit != rule.edit for rule in rules)
            if (
                result := _fit_rule(
                    edit, _list_outcomes(edit, summaries, examples, archive), examples, archive
                )
            )
        ]
        if not scored:
            break
        rules.append(max(scored, key=lambda result: (result[0], bool(result[1].edit.trigger)))[1])
        newest = rules[-1]
        summaries = [
            newest.edit.apply_edit(summary, example.source, archive)
            if newest.is_applicable(_get_keys(example.draft), example.source)
            else summary
            for summary, example in zip(summaries, examples, strict=True)
        ]
    return StyleRuleSet(rules, archive)


@lru_cache(maxsize=1 << 14)
def _get_keys(text: str) -> frozenset[str]:
    return frozenset(split_tokens(text.casefold()))


@lru_cache(maxsize=1 << 14)
def _get_ngrams(text: str) -> frozenset[str | tuple[str, str]]:
    tokens = split_tokens(text)
    return frozenset([*tokens, *pairwise(["", *tokens, ""])])


def _list_outcomes(
    edit: Edit, summaries: Sequence[str], examples: Sequence[Example], archive: ArchiveSample
) -> list[_Outcome]:
    trigger = "".join(split_tokens(edit.trigger.casefold().replace("-", " "))[:1])
    outcomes = (
        _evaluate_edit(edit, summary, example, archive)
        for summary, example in zip(summaries, examples, strict=True)
        if trigger in summary.casefold()
    )
    return list(filter(None, outcomes))


def _evaluate_edit(edit: Edit, summary: str, example: Example, archive: ArchiveSample) -> _Outcome | None:
    if (edited := edit.apply_edit(summary, example.source, archive)) == summary:
        return None
    old, new, expected = map(_get_ngrams, (summary, edited, example.correction))
    gain = len(old ^ expected) - len(new ^ expected)
    missing = frozenset() if isinstance(edit, CaseConversion) else new - old - expected
    keys, expected_keys = _get_keys(edited), _get_keys(example.correction)
    is_close = 2 * len(keys & expected_keys) >= _MIN_OVERLAP * (len(keys) + len(expected_keys))
    wrong_ngrams = frozenset() if isinstance(edit, CaseConversion) else missing | ((old - new) & expected)
    is_support = gain > 0 and is_close and not any(isinstance(ngram, str) for ngram in wrong_ngrams)
    # A deletion makes one new bigram. If the correction lacks it, the span was replaced rather than deleted.
    is_deletion = not edit.inserted_text and not isinstance(edit, Rearrangement)
    return _Outcome(example, gain, is_support, is_support and len(missing) <= (not is_deletion))


def _is_indirect_support(edit: Edit, example: Example) -> bool:
    """True if the draft omits the text's phrase, and the correction has what the edit would make of it."""
    keys = _get_keys(edit.trigger)
    return (
        example.draft != example.correction
        and not keys <= _get_keys(example.draft)
        and _get_keys(edit.inserted_text) <= _get_keys(example.correction)
        and (keys <= _get_keys(example.correction)) == isinstance(edit, Rearrangement)
        and bool(edit.inserted_text)
        and contains_phrase(example.source, edit.trigger)
    )


def _fit_rule(
    edit: Edit, outcomes: list[_Outcome], all_examples: Sequence[Example], archive: ArchiveSample
) -> tuple[int, StyleRule] | None:
    """Return the rule with its total gain, or None if the evidence is insufficient."""
    supports = [outcome for outcome in outcomes if outcome.is_support][-_MAX_RECENT_SUPPORT:]
    # The oldest support may be a coincidence from before the change of style.
    for first in (0, 1):
        if sum(outcome.is_exact for outcome in supports[first:]) < MIN_EXACT_SUPPORT:
            break
        examples = [outcome.example for outcome in supports[first:]]
        if len(examples) < _MIN_SUPPORT:
            later_examples = all_examples[max(all_examples.index(examples[0]) - 1, 0) :]
            examples += [example for example in later_examples if _is_indirect_support(edit, example)][:1]
            if len(examples) < _MIN_SUPPORT or len(supports) < len(outcomes):
                break
        scope, is_broad = _find_scope(edit.trigger, archive)
        rule = StyleRule(
            edit,
            _select_conditions(edit, examples, scope, is_broad),
            _select_source_terms(edit, examples),
            tuple(example.pair_id for example in examples),
        )
        matching = [
            outcome
            for outcome in outcomes[outcomes.index(supports[first]) :]
            if outcome.is_support
            or rule.is_applicable(_get_keys(outcome.example.draft), outcome.example.source)
        ]
        is_reverted = all(outcome.gain <= 0 for outcome in matching[-2:])
        if len(examples) >= _MIN_PRECISION * len(matching) and not is_reverted:
            return sum(outcome.gain for outcome in matching), rule
    return None


@lru_cache(maxsize=256)
def _find_scope(trigger: str, archive: ArchiveSample) -> tuple[list[frozenset[str]], bool]:
    """The key sets of the archive's summaries that contain `trigger`, and whether they are many."""
    trigger_keys = _get_keys(trigger)
    scope = [keys for keys in archive.key_sets if trigger_keys <= keys]
    return scope, not trigger or len(scope) > _BROAD_FRACTION * len(archive.key_sets)


def _select_conditions(
    edit: Edit, examples: Sequence[Example], scope: list[frozenset[str]], is_broad: bool
) -> frozenset[str]:
    """The words that all `examples` share and that chance does not explain, with their collocations."""
    if isinstance(edit, Replacement) and edit.after and not is_broad:
        return frozenset()  # A new term for a specific phrase holds in any context.
    shared = frozenset.intersection(
        *(_get_keys(example.draft) | _get_keys(example.correction) for example in examples)
    )
    draft_counts = Counter(key for example in examples for key in _get_keys(example.draft))
    keys = {key for key in shared - _get_keys(edit.trigger) if 2 * draft_counts[key] > len(examples)}
    keys = {key for key in keys if key[0].isalnum() and key not in FUNCTION_WORDS}
    conditions: set[str] = set()
    if isinstance(edit, Replacement) and not edit.after and not is_broad:
        # A word is often redundant only beside another, as "Microsoft" is before "Windows".
        conditions = {
            key
            for key in keys
            if _compute_fraction(key, scope) ** len(examples) < _NEIGHBOUR_SIGNIFICANCE
            and all(contains_phrase(example.draft, f"{edit.before} {key}") for example in examples)
        }
    significance = _BROAD_SIGNIFICANCE if is_broad else _NARROW_SIGNIFICANCE
    while keys:
        fractions = {key: _compute_fraction(key, scope) for key in sorted(keys)}
        rarest = min(fractions, key=fractions.__getitem__)
        if fractions[rarest] ** len(examples) >= significance:
            if isinstance(edit, Rearrangement) and not is_broad:
                conditions |= {
                    key for key, fraction in fractions.items() if _MIN_COLLOCATION_FRACTION <= fraction < 0.95
                }
            break
        conditions.add(rarest)
        keys.remove(rarest)
        scope, significance, is_broad = (
            [key_set for key_set in scope if rarest in key_set],
            _NARROW_SIGNIFICANCE,
            False,
        )
        if len(scope) < _MIN_SUPPORT:
            break
    return frozenset(conditions)


def _compute_fraction(key: str, scope: list[frozenset[str]]) -> float:
    return (sum(key in keys for keys in scope) + 1) / (len(scope) + 2)


def _select_source_terms(edit: Edit, examples: Sequence[Example]) -> tuple[str, ...]:
    """An inserted word that most corrected texts contain is a fact, and not house style."""
    inserted_keys = _get_keys(edit.inserted_text) - _get_keys(edit.trigger) - FUNCTION_WORDS
    return tuple(
        key
        for key in sorted(inserted_keys)
        if key[0].isalnum()
        and 2 * sum(contains_phrase(example.source, key) for example in examples) > len(examples)
    )
