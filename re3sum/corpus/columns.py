"""Mapping a table's columns to fields, by settings, by column names and by sample values."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from re3sum.corpus.column_values import MAX_LABEL_BYTES, has_labels, has_urls, measure_column
from re3sum.corpus.layout import Layout
from re3sum.errors import InputError

DEFAULT_NAMES = {
    "id": ("id",),
    "source": ("source", "text", "article", "document", "body", "content"),
    "summary": ("summary", "title", "headline", "highlights", "abstract", "target", "reference"),
    "query": ("query", "question"),
    "date": (),
    "template": (),
    "prefix": (),
}
FALLBACK_NAMES = {"source": "description", "summary": "subject"}  # Used when no default name matches.
# Tables also use these names for publishers, links, ticket numbers and class labels.
AMBIGUOUS_NAMES = ("source", "article", "document", "reference", "target", "subject")
_NON_SOURCE_NAMES = (
    "id",
    "references",
    "templates",
    "input_templates",
    "input_summary",
    *DEFAULT_NAMES["query"],
)

ColumnMap = dict[str, tuple[str, ...]]  # Field, or "references", to its columns; an absent field has no key.
ColumnSamples = Mapping[str, Sequence[Any]]  # Every column name, with its first non-empty values.


@dataclass(frozen=True)
class ReadMode:
    """The fields that a command reads from a table."""

    fields: tuple[str, ...]
    required: tuple[str, ...]
    # Column settings describe the archive. For these fields, other files may use the default names.
    optional_settings: tuple[str, ...] = ()


_PAIR_FIELDS = ("id", "source", "summary", "query", "date", "references")
TRAINING = ReadMode(_PAIR_FIELDS, ("source", "summary"))
TESTING = ReadMode(_PAIR_FIELDS, ("source",), ("summary", "date"))
SUMMARISING = ReadMode(
    ("id", "source", "summary", "query", "template", "prefix"),
    ("source",),
    ("id", "source", "summary", "query"),
)
SCORING = ReadMode(("id", "summary", "references"), ("summary",), ("id", "summary"))


def normalize_column_name(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def normalize_column_names(values: Iterable[Any]) -> set[str]:
    """Return the normalised form of each value that can be a column name."""
    return {normalize_column_name(value) for value in values if isinstance(value, str) and len(value) < 1_000}


class KnownNames:
    """The normalised column names that identify a header row or a JSON record."""

    def __init__(self, layout: Layout) -> None:
        by_field = {
            field: normalize_column_names([getattr(layout, field), *getattr(layout, field).split(",")])
            - {"", "none"}
            for field in DEFAULT_NAMES
        }
        self.configured_source = by_field["source"]
        self.configured = by_field["source"] | by_field["summary"]
        self.source = by_field["source"].union(DEFAULT_NAMES["source"])
        self.summary = by_field["summary"].union(DEFAULT_NAMES["summary"], ["references"])
        self.primary = {"references"}.union(*by_field.values(), *DEFAULT_NAMES.values())

    def score_header(self, cells: Iterable[Any]) -> float:
        """1 for each distinct known name and 0.75 for a fallback name: over 1 means two names or more."""
        names = normalize_column_names(cells)
        return len(names & self.primary) + 0.75 * len((names - self.primary) & set(FALLBACK_NAMES.values()))

    def has_pair_columns(self, cells: Iterable[Any]) -> bool:
        names = normalize_column_names(cells)
        sources = names & (self.source | {FALLBACK_NAMES["source"]})
        summaries = names & (self.summary | {FALLBACK_NAMES["summary"]})
        return bool(sources and summaries) and len(sources | summaries) > 1


def choose_columns(samples: ColumnSamples, layout: Layout, mode: ReadMode, name: str) -> ColumnMap:
    """Apply the settings in `layout`, then infer the other fields from the remaining columns."""
    column_map, inferred_fields = _apply_settings(samples, layout, mode, name)
    assigned = {column for field in ("source", "summary", "template") for column in column_map.get(field, ())}
    for field in inferred_fields:
        available = {column: values for column, values in samples.items() if column not in assigned}
        if field == "source":
            candidates = _find_source_columns(available, name)
            assigned.update(candidates)
        elif field == "summary":
            candidates = _find_summary_columns(available, samples, column_map, mode)
        else:
            candidates = [
                column for column in available if normalize_column_name(column) in DEFAULT_NAMES[field]
            ]
        if len(candidates) > 1:
            reason = f"the {field} could be {_format_names(candidates, ' or ')}"
            raise _build_error(name, reason, field, samples)
        if candidates:
            column_map[field] = (candidates[0],)

    if "references" in mode.fields:
        summary_names = [normalize_column_name(column) for column in column_map.get("summary", ())]
        matches = [column for column in _match_name("references", samples) if not has_urls(samples[column])]
        if summary_names == ["references"]:
            column_map["references"] = column_map.pop("summary")
        # Beside a `title` or a configured column, `references` is more likely a list of citations.
        elif matches and "summary" in inferred_fields and summary_names in ([], ["summary"]):
            column_map["references"] = (matches[0],)

    for field in mode.required:
        if field not in column_map and not (field == "summary" and "references" in column_map):
            raise _build_error(name, _explain_missing_field(field, samples.keys() - assigned), field, samples)
    return column_map


def _apply_settings(
    columns: Collection[str], layout: Layout, mode: ReadMode, name: str
) -> tuple[ColumnMap, list[str]]:
    """The configured columns, and the fields that remain to be inferred."""
    column_map: ColumnMap = {}
    inferred_fields = []
    for field in filter(mode.fields.__contains__, DEFAULT_NAMES):
        setting = getattr(layout, field)
        if setting.lower() == "none" and field not in ("source", "summary"):
            continue
        requested = [setting] if _match_name(setting, columns) else setting.split(",")
        matches = [_match_name(column_name, columns) for column_name in requested]
        if not setting or (not any(matches) and field in mode.optional_settings):
            inferred_fields.append(field)
        elif all(len(match) == 1 for match in matches):
            column_map[field] = tuple(match[0] for match in matches)
        else:
            missing = next(
                column_name for column_name, match in zip(requested, matches, strict=True) if len(match) != 1
            )
            raise _build_error(name, f"data.{field} names {missing!r}, which is not a column", field, columns)
    return column_map, inferred_fields


def _find_source_columns(samples: ColumnSamples, name: str) -> list[str]:
    """The candidates by name, without a column of publishers, links or numbers beside a column of texts."""
    lengths = {column: measure_column(values) for column, values in samples.items()}
    candidates = [column for column in samples if normalize_column_name(column) in DEFAULT_NAMES["source"]]
    fallbacks = _match_fallback(FALLBACK_NAMES["source"], samples)
    label_columns = [
        column
        for column in candidates
        if normalize_column_name(column) in AMBIGUOUS_NAMES
        and samples[column]
        and lengths[column] <= MAX_LABEL_BYTES
    ]
    if not label_columns:
        return candidates or fallbacks
    min_length = 2 * max(1, *(lengths[column] for column in label_columns))
    other_columns = [column for column in candidates if column not in label_columns]
    if len(candidates) > 1:
        return other_columns if any(lengths[column] >= min_length for column in other_columns) else candidates
    text_columns = [
        column
        for column, length in lengths.items()
        if length >= min_length
        and (length > MAX_LABEL_BYTES or column in fallbacks)
        and normalize_column_name(column) not in (*_NON_SOURCE_NAMES, "summary", "title", "headline")
    ]
    if text_columns and text_columns == fallbacks:
        return fallbacks
    if text_columns or has_urls(samples[label_columns[0]]):
        reason = (
            f"{label_columns[0]!r} holds labels or links such as {str(samples[label_columns[0]][0])[:60]!r}"
        )
        if text_columns:
            reason += f", so the source could be {_format_names(text_columns, ' or ')}"
        raise _build_error(name, reason, "source", samples)
    return candidates


def _find_summary_columns(
    available: ColumnSamples, samples: ColumnSamples, column_map: ColumnMap, mode: ReadMode
) -> list[str]:
    columns = [
        column
        for column, values in available.items()
        if not (normalize_column_name(column) in AMBIGUOUS_NAMES and has_labels(values))
    ]
    sources = column_map.get("source", ())
    candidates = [column for column in columns if normalize_column_name(column) in DEFAULT_NAMES["summary"]]
    if len(candidates) > 1:
        # A column called `summary` takes precedence, except in a third-party table used for training.
        exact = _match_name("summary", candidates)
        if mode == SUMMARISING:
            return exact[:1]
        has_native_schema = [normalize_column_name(column) for column in sources] == ["source"]
        return exact if exact and (mode == SCORING or has_native_schema) else candidates
    if candidates or any(not has_urls(samples[column]) for column in _match_name("references", columns)):
        return candidates
    if (subjects := _match_fallback(FALLBACK_NAMES["summary"], columns)) or mode == SUMMARISING:
        return subjects
    # In a feed, `description` is the summary of a longer text.
    source_length = sum(measure_column(samples[column]) for column in sources)
    descriptions = _match_fallback(FALLBACK_NAMES["source"], columns)
    return [column for column in descriptions if 0 < measure_column(samples[column]) < source_length]


def _explain_missing_field(field: str, columns: Collection[str]) -> str:
    names = (*DEFAULT_NAMES[field], FALLBACK_NAMES[field])
    rejected = sorted(
        column
        for column in columns
        if field == "summary" and normalize_column_name(column) in (*names, "references")
    )
    if rejected:
        return f"{_format_names(rejected, ' and ')} holds identifiers, labels or links, not summaries"
    return f"no column has a usual name for the {field} ({', '.join(names)})"


def _match_name(name: str, columns: Collection[str]) -> list[str]:
    return (
        [name]
        if name in columns
        else [column for column in columns if normalize_column_name(column) == normalize_column_name(name)]
    )


def _match_fallback(name: str, columns: Collection[str]) -> list[str]:
    """Includes duplicates, to which the header parser has appended a position."""
    return [
        column for column in columns if re.fullmatch(rf"{name}( \(\d+\))?", normalize_column_name(column))
    ]


def _format_names(columns: Sequence[str], separator: str) -> str:
    text = separator.join(repr(column[:60]) for column in columns[:40])
    return text + (f" and {len(columns) - 40:,} more" if len(columns) > 40 else "")


def _build_error(name: str, reason: str, field: str, columns: Collection[str]) -> InputError:
    return InputError(
        f"{name}: {reason}. The columns are {_format_names(list(columns), ', ') or 'missing'}. "
        f"Choose with --set data.{field}=COLUMN."
    )
