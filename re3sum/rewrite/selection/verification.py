"""Scores the claims of a summary against its text with an entailment model."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import regex
from scipy.special import logit

from re3sum.rewrite.constraints.polarity import find_negated_keys, is_negative
from re3sum.text.excerpts import count_words, extract_lead
from re3sum.text.sentences import split_sentences
from re3sum.text.terms import extract_terms
from re3sum.text.words import tokenize_text

# NLI models read a bare title as a topic, which a denial does not contradict. A prefix makes it an assertion.
# The first is sensitive; the second is specific, and runs only if the first is above _CLEAR_LOG_ODDS.
_SENSITIVE_PROMPT, _SPECIFIC_PROMPT = "Confirmed: {}.", "In fact, {}"
_CLEAR_LOG_ODDS = -1.5
MIN_ENTAILMENT = 0.15  # Below it, the claim is scored again without a prefix, and the higher score counts.
_DROPPED_NEGATION_LOG_ODDS = 1.5  # A prior for a claim that lacks the negation in its premise.
_MAX_PREMISE_WORDS = 70
_MAX_CLAIMS = 8  # Sentences per summary.
_CACHE_SIZE = 8_192
_WORD = regex.compile(r"\w+")
_BRACKETED_CODE = regex.compile(r"\s*[<(\[]([^\s<>()\[\]]+)[>)\]]")


class PairClassifier(Protocol):
    def supports_language(self, text: str) -> bool: ...

    def classify_pair(self, premise: str, hypothesis: str) -> tuple[float, float]:
        """Return P(entailment) and P(contradiction)."""


class Verdict(NamedTuple):
    """For the worst sentence of a summary."""

    entailment: float  # A probability.
    contradiction_log_odds: float


class ClaimVerifier:
    def __init__(self, model: PairClassifier) -> None:
        self._model, self._classify_pair = model, lru_cache(_CACHE_SIZE)(model.classify_pair)

    def verify_summary(self, source: str, summary: str) -> Verdict | None:
        """Return None if there is no claim to check, or the model does not support the language."""
        verdicts = [self._verify_claim(*pair) for pair in build_claim_pairs(self._model, source, summary)]
        if not verdicts:
            return None
        entailments, log_odds = zip(*verdicts, strict=True)
        return Verdict(min(entailments), max(log_odds))

    def _verify_claim(self, premise: str, claim: str) -> Verdict:
        entailment, contradiction = self._classify_pair(premise, _SENSITIVE_PROMPT.format(claim))
        log_odds = _to_log_odds(contradiction)
        if log_odds > _CLEAR_LOG_ODDS:
            _, contradiction = self._classify_pair(premise, _SPECIFIC_PROMPT.format(claim))
            log_odds = (log_odds + _to_log_odds(contradiction)) / 2
        if find_negated_keys(tokenize_text(premise)) and not any(map(is_negative, tokenize_text(claim))):
            log_odds += _DROPPED_NEGATION_LOG_ODDS
        if entailment < MIN_ENTAILMENT and log_odds < -_CLEAR_LOG_ODDS:
            entailment = max(entailment, self._classify_pair(premise, f"{claim}.")[0])
        return Verdict(entailment, log_odds)


def build_claim_pairs(model: PairClassifier, source: str, summary: str) -> Iterator[tuple[str, str]]:
    """Yield (premise, claim) for each sentence of `summary` that `model` can check and that is not a copy."""
    sentences = split_sentences(source)
    for sentence in split_sentences(summary)[:_MAX_CLAIMS]:
        premise = _select_premise(sentences, sentence)
        claim = _normalize_claim(sentence, premise)
        if extract_terms(claim) != extract_terms(premise) and model.supports_language(f"{premise} {claim}"):
            yield premise, claim


def _select_premise(sentences: Sequence[str], claim: str) -> str:
    """Return the sentences that best cover `claim`, then their nearest neighbours, in their own order."""
    lengths = list(map(count_words, sentences))
    if sum(lengths) <= _MAX_PREMISE_WORDS:
        return " ".join(sentences)
    claim_terms = set(extract_terms(claim))
    matches = [claim_terms.intersection(extract_terms(sentence)) for sentence in sentences]
    weights = {term: 1 / sum(term in terms for terms in matches) for term in set().union(*matches)}
    selected: list[int] = []
    remaining, budget = list(range(len(sentences))), _MAX_PREMISE_WORDS
    while remaining:
        anchor = selected[0] if selected else 0
        gains = [round(sum(weights.get(term, 0) for term in matches[index]), 6) for index in remaining]
        best = remaining[np.lexsort((np.abs(np.array(remaining) - anchor - 0.25), np.negative(gains)))[0]]
        selected.append(best)
        budget -= lengths[best]
        weights = {term: weight for term, weight in weights.items() if term not in matches[best]}
        remaining = [index for index in remaining if index != best and lengths[index] <= budget]
    return extract_lead(" ".join(sentences[index] for index in sorted(selected)), 2 * _MAX_PREMISE_WORDS)


def _normalize_claim(sentence: str, premise: str) -> str:
    """Undo house style, which the model reads as other names: letter case, and codes such as tickers."""
    spellings = {word.lower(): word for word in reversed(_WORD.findall(premise))}
    claim = _BRACKETED_CODE.sub(lambda match: match[0] if match[1] in premise else "", sentence)
    return _WORD.sub(lambda match: spellings.get(match[0].lower(), match[0].lower()), claim).removesuffix(".")


def _to_log_odds(probability: float) -> float:
    return float(logit(min(max(probability, 1e-6), 1 - 1e-6)))
