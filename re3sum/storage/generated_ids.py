"""Ids for rows that have none. Each contains a digest of the text, so it never identifies another text."""

import re

from re3sum.storage.digests import digest_value

# Marks a row number that the reader substituted for an id. The reader strips it from all text.
MISSING_ID_PREFIX = "\0"

_OUTPUT_ID = re.compile(r"row-(\d+)-[0-9a-f]{12}")


def make_added_id(source: str, query: str) -> str:
    """Return the archive id of an added pair: a later correction of the same text replaces the pair."""
    return f"added-{_digest_text(source, query)}"


def make_output_id(row_number: str, source: str, query: str) -> str:
    """Return the id of a `summarize` output row. `row_number` keeps the ids of repeated texts distinct."""
    return f"row-{row_number}-{_digest_text(source, query)}"


def parse_row_number(row_id: str) -> str | None:
    """Return the row number in an id from `make_output_id`, or None for any other id."""
    return match[1] if (match := _OUTPUT_ID.fullmatch(row_id)) else None


def _digest_text(source: str, query: str) -> str:
    return digest_value([source, query])[:12]
