"""The model and the scored rows of a work directory, kept current while other processes change it."""

import threading
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from re3sum.errors import InputError
from re3sum.pipeline.results import Results
from re3sum.progress import log
from re3sum.reporting.examples import Examples
from re3sum.storage.journal_file import get_file_version
from re3sum.storage.paths import CURRENT_MODEL_FILE, JOURNAL_FILE, LAST_RUN_FILE
from re3sum.summarizer.api import Summarizer


class ModelReloader:
    """For use by one thread."""

    def __init__(self, work: Path, settings: Mapping[str, Any], trusted_components: Sequence[str]) -> None:
        self._work = work
        self._load_model = partial(Summarizer.load, work, settings, trusted_components=trusted_components)
        self._stamp = get_file_version(work / CURRENT_MODEL_FILE)
        self._summarizer = self._load_model()

    def get_current(self) -> Summarizer:
        # While the directory is missing, the loaded Summarizer raises InputError on every call.
        if (stamp := get_file_version(self._work / CURRENT_MODEL_FILE)) not in (self._stamp, None):
            self._stamp = stamp
            try:
                self._summarizer = self._load_model()
                log.info("Loaded the newly published model.")
            except Exception as error:  # Whatever is wrong with the new model, the old one works.
                log.warning(f"Still serving the earlier model, as the new one did not load: {error}")
        return self._summarizer


class ExamplesReloader:
    def __init__(self, work: Path) -> None:
        self._work, self._lock = work, threading.Lock()
        self._stamps: object = None
        self._examples: Examples | None = None

    def get_current(self) -> Examples | None:
        """None for an export, or before an evaluation."""
        with self._lock:
            stamps = [get_file_version(self._work / name) for name in (LAST_RUN_FILE, JOURNAL_FILE)]
            if stamps != self._stamps:
                try:
                    self._examples = Examples(Results.open(self._work))
                except InputError:
                    self._examples = None
                self._stamps = stamps
            return self._examples
