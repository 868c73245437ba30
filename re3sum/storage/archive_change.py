"""Prevents one archive's added pairs from leaking into another that is trained in the same directory."""

from pathlib import Path

from re3sum.errors import InputError
from re3sum.storage.bundle import read_current_model
from re3sum.storage.journal import Journal, lock_journal
from re3sum.storage.manifest import Entry, read_entry
from re3sum.storage.paths import JOURNAL_FILE, MODELS_DIRECTORY
from re3sum.storage.project import SPLITS

_MIN_SHARED_FRACTION = 0.5  # Of the smaller archive's texts, for two archives to count as versions of one.


def resolve_added_pairs(work: Path, prepared: Entry, added_pairs: str | None) -> bool:
    """Apply `added_pairs` if the prepared rows are another archive than the current model's.

    Return whether the journal changed. Raise InputError if a choice is needed and `added_pairs` is None.
    """
    path = work / JOURNAL_FILE
    journal = Journal.read(path)
    if added_pairs == "keep" or not journal.added or _is_same_archive(work, prepared, journal):
        return False
    if added_pairs is None:
        raise InputError(
            f"The training data is a different archive from the one in {work}, which has "
            f"{len(journal.added):,} added pairs. Train it in another directory with --work, or choose with "
            "--added-pairs keep or --added-pairs discard (in Python: added_pairs=)."
        )
    with lock_journal(path):
        Journal.read(path).select_deletions().write_compacted(path)
    return True


def _is_same_archive(work: Path, prepared: Entry, journal: Journal) -> bool:
    """Compares texts, since a path can be renamed, or overwritten with other data."""
    model = read_entry(work / MODELS_DIRECTORY / Path(str(read_current_model(work).get("model"))).name)
    if model is None or not model.is_intact():  # This run restores it.
        return True
    if model.compute_digest("archive.parquet") == prepared.compute_digest("train.parquet"):
        return True
    current_origins = _read_origins([model.directory / "archive.parquet"], journal)
    new_origins = _read_origins([prepared.directory / f"{split}.parquet" for split in SPLITS], journal)
    shared_count = len(current_origins & new_origins)
    return shared_count >= _MIN_SHARED_FRACTION * min(len(current_origins), len(new_origins))


def _read_origins(paths: list[Path], journal: Journal) -> set[int]:
    """Return the source hashes, without those of the added pairs that `data.journal` puts in a table."""
    import numpy as np  # Imported here, so that a fully cached run loads neither Arrow nor numba.

    from re3sum.storage.archive_rows import find_rows_by_id
    from re3sum.storage.tables import read_table

    origins: set[int] = set()
    for path in paths:
        table = read_table(path, ["id", "origin"])
        origins.update(np.delete(table["origin"].to_numpy(), find_rows_by_id(table, journal.added)).tolist())
    return origins
