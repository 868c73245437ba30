"""Erasing the text of removed pairs from the review database, for `clean`."""

from pathlib import Path

from re3sum.corpus.records import make_records
from re3sum.corpus.splitting import hash_sources
from re3sum.storage.archive_rows import convert_to_records
from re3sum.storage.digests import digest_value
from re3sum.storage.journal import Journal
from re3sum.storage.paths import JOURNAL_FILE, REVIEW_FILE
from re3sum.storage.review_database import encode_cells, open_connection, open_transaction


def erase_removed_rows(work: Path, dry_run: bool = False) -> int:
    """Blank the uploaded rows that have a removed pair's text, and return their count."""
    if not (work / REVIEW_FILE).exists():
        return 0
    with open_transaction(work) as database:
        journal = Journal.read(work / JOURNAL_FILE)  # Under the lock, so it has every decided row's pair.
        rows = database.execute(
            "SELECT rowid, source, query, summary FROM rows WHERE source != '' AND ?", [bool(journal.deleted)]
        ).fetchall()
        origins = hash_sources(make_records([row["source"] for row in rows])).tolist()
        removed_origins, removed_pairs = _collect_removed_hashes(journal)
        row_ids = [
            row["rowid"]
            for row, origin in zip(rows, origins, strict=True)
            if origin in removed_origins
            or (origin, digest_value([row["query"], row["summary"]])) in removed_pairs
        ]
        if dry_run:
            return len(row_ids)
        database.executemany(
            "UPDATE rows SET status = 'erased', revision = revision + 1, is_queued = 0, summary = '', "
            "source = '', query = '', prefix = '', metadata = '{}', cells = ? WHERE rowid = ?",
            ((encode_cells({}), row_id) for row_id in row_ids),
        )
        if journal.deleted:  # Any suggestion can quote a removed pair. The server generates them again.
            database.execute("UPDATE rows SET suggestion = NULL, is_queued = (status = 'pending')")
    with open_connection(work) as database:
        database.execute("VACUUM")  # Page splits leave copies of rows that `secure_delete` misses.
    return len(row_ids)


def _collect_removed_hashes(journal: Journal) -> tuple[set[int], set[tuple[int, str]]]:
    """Return the origins, and the (origin, content) pairs, that were removed and not added again."""
    origins = hash_sources(convert_to_records(journal.added.values())).tolist()
    contents = (digest_value([pair.query, pair.summary]) for pair in journal.added.values())
    removed_pairs = {(removal.origin, removal.content) for removal in journal.deleted}
    return (
        {origin for origin, _ in removed_pairs}.difference(origins),
        removed_pairs.difference(zip(origins, contents, strict=True)),
    )
