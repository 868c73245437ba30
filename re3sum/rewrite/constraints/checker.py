"""Applies the constraints to the hypotheses of any rewriter. Strings go in, and strings come out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.constraints.archive_style import ArchiveStyle
from re3sum.rewrite.constraints.base import Constraint, SourceContext, Violation
from re3sum.rewrite.constraints.editing import apply_violations, select_disjoint
from re3sum.rewrite.constraints.faithfulness import FaithfulnessConstraint
from re3sum.rewrite.constraints.line_breaks import LineBreakModel, format_lines, transfer_line_breaks
from re3sum.rewrite.constraints.source_context import SourceContextBuilder
from re3sum.rewrite.constraints.target_statistics import TargetStatistics
from re3sum.rewrite.constraints.well_formedness import WellFormednessConstraint
from re3sum.text.amounts import find_amounts
from re3sum.text.function_words import FUNCTION_WORDS
from re3sum.text.sentences import split_sentences
from re3sum.text.spans import find_identifiers, find_names, find_unspaced_words, format_words
from re3sum.text.words import Word, tokenize_text

_MAX_EDIT_ROUNDS = 6
_MIN_LEAD_LIMIT = 60  # In words and marks. A sentence longer than a summary is better than a truncated one.


class CheckedSummary(NamedTuple):
    text: str  # After every replacement and deletion.
    violations: tuple[Violation, ...]  # Those that no repair resolved. Indices are from before the edit.
    repair_count: int


def check_words(
    constraints: Sequence[Constraint], context: SourceContext, words: Sequence[Word]
) -> tuple[list[Word], list[Violation]]:
    """`words` edited until no constraint objects, and the violations that led to the edits."""
    applied: list[Violation] = []
    edited = list(words)
    for round_index in range(_MAX_EDIT_ROUNDS + 1):
        violations = select_disjoint(
            [
                violation
                for constraint in constraints
                for violation in _find_all_violations(constraint, context, edited)
            ]
        )
        if not violations:
            break
        if round_index == _MAX_EDIT_ROUNDS:  # The replacements contradict each other.
            violations = [violation._replace(replacement=(), is_repair=False) for violation in violations]
        applied += violations
        edited = apply_violations(edited, violations)
    return edited, applied


def _find_all_violations(
    constraint: Constraint, context: SourceContext, words: Sequence[Word]
) -> Iterator[Violation]:
    """Includes `allows_word`, since not every rewriter can mask words while it decodes."""
    yield from constraint.find_violations(context, words)
    if isinstance(constraint, FaithfulnessConstraint | WellFormednessConstraint):
        return  # Their `find_violations` covers it.
    for index, word in enumerate(words):
        if not constraint.allows_word(context, word):
            yield Violation("unsupported_word", index, index + 1)


class SummaryChecker:
    """For one batch. `is_enabled` is `decode.guard`. `extra_constraints` are a user's own."""

    def __init__(
        self,
        constraint: FaithfulnessConstraint,
        statistics: TargetStatistics,
        batch: RetrievalBatch,
        template_count: int,
        is_enabled: bool = True,
        extra_constraints: Sequence[Constraint] = (),
    ) -> None:
        self._constraint, self._statistics, self._batch = constraint, statistics, batch
        well_formedness = WellFormednessConstraint(statistics)
        self.constraints = [*([constraint] if is_enabled else []), *extra_constraints, well_formedness]
        self._builder = SourceContextBuilder(batch, template_count)

    def get_context(self, row_index: int) -> SourceContext:
        return self._builder.get_context(row_index)

    def check_summary(self, row_index: int, text: str) -> CheckedSummary:
        context = self.get_context(row_index)
        summary = check_text(self.constraints, context, text)
        if summary.violations and self._statistics.requires_overlap:
            stems = {word.stem for word in context.text if word.size and word.key not in FUNCTION_WORDS}
            if stems.isdisjoint(
                word.stem for word in tokenize_text(summary.text)
            ):  # Only the template is left.
                return summary._replace(violations=(*summary.violations, Violation("empty", 0, 0)))
        return summary

    def extract_lead(self, row_index: int) -> str:
        """The first sentences of the source, up to the median summary length. No span is cut."""
        context, words = self.get_context(row_index), list[Word]()
        for sentence in split_sentences(self._batch.texts["source"][row_index].as_py()):
            sentence_words = tokenize_text(sentence)
            if words and len(words) + len(sentence_words) > self._statistics.median_length:
                break
            words += sentence_words
        max_length = max(self._statistics.max_length, _MIN_LEAD_LIMIT)
        if len(words) > max_length:
            clause_ends = (
                index
                for index in range(max_length, max_length // 2, -1)
                if words[index].key in (",", ";", "、", "，")
            )
            identifiers, end = find_identifiers(words), next(clause_ends, max_length)
            names = find_names(words, identifiers, self._constraint.is_common_word)
            ranges = [(span.start, span.end) for span in (*identifiers, *names, *find_unspaced_words(words))]
            ranges += [(amount.start, amount.end) for amount in find_amounts(words)]
            for span_start, span_end in sorted(ranges):
                end = span_end if span_start < end < span_end else end
            words = words[:end]
        style = context.get_cached(ArchiveStyle)
        if len(words) > 1 and words[-1].key == "." and not style.ending_counts["."] and context.precedents:
            words.pop()
        words, _ = check_words(
            [WellFormednessConstraint(self._statistics, allows_repetition=True)], context, words
        )
        return " ".join(style.convert_case(chunk, []) for chunk in format_words(words).split())


def check_text(constraints: Sequence[Constraint], context: SourceContext, text: str) -> CheckedSummary:
    words, applied = check_words(constraints, context, tokenize_text(text))
    violations = [violation for violation in applied if not violation.is_repair]
    repair_count = len(applied) - len(violations)
    if not any(word.size for word in words):
        violations.append(Violation("empty", 0, 0))
    if "\n" in text.strip():
        line_breaks = transfer_line_breaks(text, words)
    else:
        line_breaks = context.get_cached(LineBreakModel).predict_line_breaks(words)
    return CheckedSummary(format_lines(words, line_breaks), tuple(violations), repair_count)
