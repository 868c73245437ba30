"""The copies of training data that re3sum writes into a work directory: in-memory pairs and the example."""

import json
import re
from dataclasses import replace
from pathlib import Path

from re3sum.atomic_io import replace_file
from re3sum.storage.journal import Journal
from re3sum.storage.paths import JOURNAL_FILE
from re3sum.storage.project import EXAMPLE_FILES, SPLITS, Project

_SAVED_DATA = re.compile(r"data/(train|dev|test)-[0-9a-f]{16}\.jsonl")


def purge_deleted_pairs(project: Project) -> None:
    """Rewrite the project's copies without the pairs that `remove` deleted. Users' files are never edited."""
    deletions = Journal.read(project.work / JOURNAL_FILE).select_deletions()
    for split, names in project.files.items() if deletions.removed else ():
        for name in names:
            is_example = project.is_example and name in EXAMPLE_FILES[split]
            if is_example or _SAVED_DATA.fullmatch(Path(name).as_posix()):
                _purge_file(project.work / name, project, deletions)


def find_unused_data_files(project: Project) -> list[Path]:
    used_paths = {project.work / name for split in SPLITS for name in project.files.get(split, [])}
    paths = set(project.work.glob("data/*")) - used_paths if used_paths else set()
    return sorted(path for path in paths if _SAVED_DATA.fullmatch(f"data/{path.name}"))


def _purge_file(path: Path, project: Project, deletions: Journal) -> None:
    import pyarrow as pa

    from re3sum.corpus.reading import read_pairs
    from re3sum.corpus.splitting import hash_sources
    from re3sum.storage.archive_rows import mask_superseded_rows

    layout = replace(project.resolve_settings().data.layout, date="")
    pairs = read_pairs([str(path)], layout, need_summaries=False)
    records = pairs.records.append_column("origin", pa.array(hash_sources(pairs.records)))
    is_deleted = mask_superseded_rows(records, pairs.has_ids, deletions)
    if not is_deleted.any():
        return
    lines = [line for line in path.read_text(layout.encoding).split("\n") if line.strip()]
    # Without ids, a blank row stays in place so that the later rows keep their numbers.
    retained_lines = [
        json.dumps(dict.fromkeys(json.loads(line))) if deleted else line
        for line, deleted in zip(lines, is_deleted, strict=True)
        if not (deleted and pairs.has_ids)
    ]
    replace_file(path, "".join(f"{line}\n" for line in retained_lines).encode(layout.encoding))
