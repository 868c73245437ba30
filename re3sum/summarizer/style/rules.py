"""A style rule: an edit, and the conditions under which it applies."""

from collections.abc import Sequence
from dataclasses import dataclass

from re3sum.summarizer.archive_sample import ArchiveSample
from re3sum.summarizer.style.edits import Edit
from re3sum.text.phrases import contains_phrase, split_tokens


@dataclass(frozen=True)
class StyleRule:
    edit: Edit
    summary_keys: frozenset[str] = frozenset()  # Case-folded tokens that the unedited summary must contain.
    source_terms: tuple[str, ...] = ()  # Inserted words that the text must contain, as they state a fact.
    pair_ids: tuple[str, ...] = ()  # The added pairs that show the edit.

    @property
    def description(self) -> str:
        conditions = [
            f"the {name} contains {', '.join(f'“{term}”' for term in sorted(terms))}"
            for name, terms in (("summary", self.summary_keys), ("text", self.source_terms))
            if terms
        ]
        suffix = f" if {' and '.join(conditions)}" if conditions else ""
        return (self.edit.describe_edit() + suffix).replace("“", '"').replace("”", '"')

    def is_applicable(self, draft_keys: frozenset[str], source: str) -> bool:
        return self.summary_keys <= draft_keys and all(contains_phrase(source, t) for t in self.source_terms)


@dataclass(frozen=True)
class StyleRuleSet:
    rules: Sequence[StyleRule]  # In the order of application.
    archive: ArchiveSample

    def restyle_summary(self, draft: str, source: str) -> str:
        return self.apply_rules(draft, source)[0] if self.rules else draft

    def apply_rules(self, draft: str, source: str) -> tuple[str, list[StyleRule]]:
        """Return the edited summary, and the rules that changed it."""
        summary, draft_keys, applied = draft, frozenset(split_tokens(draft.casefold())), []
        for rule in self.rules:
            if rule.is_applicable(draft_keys, source):
                edited = rule.edit.apply_edit(summary, source, self.archive)
                applied += [rule] * (edited != summary)
                summary = edited
        return summary, applied
