"""Triples from two MediaWiki dumps, after Kimura, Tagami and Miyamori (2019).

Articles pair by title. Each section of the simple article is a summary of the whole full article, and its
query is the title followed by the headings down to that section.
"""

import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from re3sum.corpus.streams import get_display_name, open_bytes
from re3sum.corpus.wikitext import extract_sections
from re3sum.errors import InputError
from re3sum.progress import log, track_progress

_DUMP_REMEDY = "Give a complete pages-articles XML dump, plain or compressed."


@dataclass(frozen=True)
class WordLimits:
    """The maximum word count of each field of a triple. 0 means no limit."""

    source: int
    query: int
    summary: int

    def find_exceeded_field(self, triple: dict[str, str]) -> str | None:
        for field, limit in vars(self).items():
            if limit and len(triple[field].split(maxsplit=limit)) > limit:
                return field
        return None


def extract_triples(full: Path, simple: Path, limits: WordLimits) -> Iterator[list[dict[str, str]]]:
    """The `{"id", "source", "query", "summary"}` rows of each pair, in the full dump's order."""
    pair_count, triple_count, over_limit_counts = 0, 0, Counter[str]()
    for title, article, simplified in _join_articles(full, simple):
        source = "\n".join(section.text for section in extract_sections(article) if section.text)
        rows = []
        for section_index, (headings, summary) in enumerate(extract_sections(simplified)):
            query = " ".join([title, *headings])
            row = {"id": f"{title}#{section_index}", "source": source, "query": query, "summary": summary}
            if not (source and summary):
                continue
            if field := limits.find_exceeded_field(row):
                over_limit_counts[field] += 1
            else:
                rows.append(row)
        pair_count, triple_count = pair_count + 1, triple_count + len(rows)
        yield rows
    reasons = ", ".join(f"{count:,} with a longer {field}" for field, count in over_limit_counts.items())
    if not triple_count:
        remedy = (
            f"Sections over the limits: {reasons}. Raise --max-source, --max-query or --max-summary."
            if over_limit_counts
            else "Give two dumps in one language whose articles share titles."
        )
        raise InputError(f"{get_display_name(full)} and {get_display_name(simple)} yield no triple. {remedy}")
    log.info(
        f"Triples: {triple_count:,}, from {pair_count:,} pairs of articles. "
        f"Over the limits: {reasons or 'none'}."
    )


def read_articles(dump: Path) -> Iterator[tuple[str, str]]:
    """The title and last wikitext of each page in the main namespace that is not a redirect."""
    with open_bytes(dump) as (file, _):
        try:
            events = ElementTree.iterparse(file, ("start", "end"))
            _, root = next(events)
            namespace, _, root_tag = root.tag.rpartition("}")
            if root_tag != "mediawiki":
                raise InputError(
                    f"{get_display_name(dump)} holds <{root_tag}>, not <mediawiki>. {_DUMP_REMEDY}"
                )
            prefix, text = namespace and namespace + "}", ""
            for event, element in events:
                if event == "start":
                    continue
                if element.tag == prefix + "revision":
                    text = element.findtext(prefix + "text", "")
                    element.clear()  # A dump with history has thousands of these in one page.
                elif element.tag == prefix + "page":
                    title = element.findtext(prefix + "title", "").strip()
                    is_article = element.findtext(prefix + "ns", "0").strip() == "0"
                    if title and is_article and element.find(prefix + "redirect") is None:
                        yield title, text
                    text = ""
                    root.clear()
        # The last two: an unknown encoding.
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise InputError(
                f"{get_display_name(dump)} is not well-formed XML ({error}). {_DUMP_REMEDY}"
            ) from None


def _join_articles(full: Path, simple: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each title with its two wikitexts. Simple articles are spooled to SQLite to bound memory."""
    if full.is_file() or not full.exists():
        next(read_articles(full), None)  # Fail on a wrong path before reading the whole simple dump.
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(sqlite3.connect(Path(directory, "pages"))) as database,
    ):
        try:
            database.execute("CREATE TABLE pages (title TEXT PRIMARY KEY, text TEXT)")
            database.executemany(
                "REPLACE INTO pages VALUES (?, ?)", track_progress(read_articles(simple), "Simple articles")
            )
            database.commit()
        except sqlite3.OperationalError as error:
            raise InputError(
                f"Cannot keep the simple articles in {directory}: {error}. Free some space, or set TMPDIR."
            ) from None
        unmatched_titles = {title for (title,) in database.execute("SELECT title FROM pages")}
        for title, text in track_progress(read_articles(full), "Full articles"):
            if title in unmatched_titles:
                unmatched_titles.remove(title)  # A repeated title would repeat ids.
                yield (
                    title,
                    text,
                    database.execute("SELECT text FROM pages WHERE title = ?", [title]).fetchone()[0],
                )
