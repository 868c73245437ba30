"""The constraint protocol. A constraint sees words, never a model's ids, so it serves every rewriter."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from re3sum.text.words import Word


class Precedent(NamedTuple):
    """A retrieved pair. `source` is empty for a template that the user typed."""

    source: str
    summary: str


@dataclass(frozen=True, eq=False)
class SourceContext:
    """One input text with what was retrieved for it."""

    query: list[Word]
    source: list[Word]
    templates: list[list[Word]] = field(default_factory=list)  # Those that the rewriter reads.
    is_template_chosen: bool = False  # A user or an oracle selected the first template.
    precedents: Sequence[Precedent] = ()  # All retrieved pairs, best first.
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def text(self) -> list[Word]:
        """The query, then the source."""
        return self.query + self.source

    def get_cached[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(self, *arguments)`, computed once for all the hypotheses of this text."""
        key = (function, *arguments)
        if key not in self._cache:
            self._cache[key] = function(self, *arguments)
        return self._cache[key]


class Violation(NamedTuple):
    """The words `start` to `end` (exclusive) of a hypothesis break a constraint."""

    kind: str
    start: int
    end: int
    replacement: Sequence[Word] = ()  # Takes the place of those words. By default they are deleted.
    is_repair: bool = False  # With `replacement`, the hypothesis is as good as one without a violation.


class Constraint(Protocol):
    def allows_word(self, context: SourceContext, word: Word) -> bool:
        """False if no summary of this text may contain `word`. Decoders that can mask words call it."""

    def find_violations(self, context: SourceContext, words: Sequence[Word]) -> list[Violation]:
        """The violations in a complete hypothesis. Of two that overlap, the first is applied first."""
