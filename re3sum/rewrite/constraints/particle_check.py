"""A Korean word is copied with the source's particle. This gives it the particle that the summary needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from re3sum.rewrite.constraints.archive_style import tokenize_summary
from re3sum.rewrite.constraints.base import SourceContext, Violation
from re3sum.rewrite.constraints.editing import create_replacement
from re3sum.text.particles import attach_particle, split_particle
from re3sum.text.words import Word, tokenize_text

_MAX_PRECEDENTS = 10
_MIN_FRACTION = 0.7


class ParticleCheck:
    def __init__(self, context: SourceContext) -> None:
        self._context = context
        self._inflected_keys = {
            word.key for word in context.text if not word.key.isascii() and split_particle(word.key)[1]
        }

    @cached_property
    def _particle_counts(self) -> dict[tuple[str, str | None], Counter[str]]:
        """(particle in the source, next word in the summary or None for any) -> particles in the summary."""
        counts: dict[tuple[str, str | None], Counter[str]] = {}
        for precedent in self._context.precedents[:_MAX_PRECEDENTS]:
            source_particles = dict(split_particle(word.key) for word in tokenize_text(precedent.source))
            words = tokenize_summary(precedent.summary)
            for index, word in enumerate(words):
                base, particle = split_particle(word.key)
                if source_particle := source_particles.get(base):
                    for next_key in (_get_next_key(words, index), None):
                        counts.setdefault((source_particle, next_key), Counter())[particle] += 1
        return counts

    def find_violations(self, words: Sequence[Word]) -> Iterator[Violation]:
        for index, word in enumerate(words):
            if word.key not in self._inflected_keys:
                continue
            base, particle = split_particle(word.spelling)
            counts = self._particle_counts.get((particle, _get_next_key(words, index)))
            counts = counts or self._particle_counts.get((particle, None))
            if counts:
                expected, count = counts.most_common(1)[0]
                text = attach_particle(base, expected)
                if text and expected != particle and count >= _MIN_FRACTION * counts.total():
                    yield create_replacement("particle", words, index, index + 1, text)


def _get_next_key(words: Sequence[Word], index: int) -> str:
    return words[index + 1].key if index + 1 < len(words) else ""
