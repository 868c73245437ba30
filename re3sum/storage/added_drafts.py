"""The model's own summaries of the added pairs' texts, cached on disk. Style rules are learnt from them."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from re3sum.atomic_io import read_json_or_empty, replace_file
from re3sum.corpus.records import build_search_texts, hash_texts
from re3sum.storage.paths import ADDED_DRAFTS_FILE


class AddedDrafts:
    """The file is never exported, and `clean` deletes it after a removal: a draft can quote any pair."""

    def __init__(self, work: Path, model_key: str) -> None:
        self._path, self._model_key = work / ADDED_DRAFTS_FILE, model_key
        self._drafts: dict[str, str] = {}  # By the hash of the text.

    def get_drafts(self, records: pa.Table, generate_drafts: Callable[[pa.Table], list[str]]) -> list[str]:
        keys = list(map(str, hash_texts(build_search_texts(records)).tolist()))
        if not self._drafts.keys() >= set(keys):
            saved = read_json_or_empty(self._path)
            self._drafts |= saved.get("drafts", {}) if saved.get("model") == self._model_key else {}
        if missing_rows := [row for row, key in enumerate(keys) if key not in self._drafts]:
            drafts = generate_drafts(records.take(missing_rows))
            self._drafts.update(zip((keys[row] for row in missing_rows), drafts, strict=True))
            self._drafts = {key: self._drafts[key] for key in keys}
            with suppress(OSError):  # A read-only export still works.
                replace_file(self._path, json.dumps({"model": self._model_key, "drafts": self._drafts}))
        return [self._drafts[key] for key in keys]
