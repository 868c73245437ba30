"""Removing from a model's JSON files the words that only removed pairs contain."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.corpus.records import build_search_texts
from re3sum.text.lexicon import Lexicon
from re3sum.text.words import UNKNOWN_MARKER, parse_word, split_words

# Top-level keys of model.json. Any other key's lists are vocabularies, whose positions index the weights.
_WORD_SET_KEYS = ("guard", "habits")
_CONFIGURATION_KEYS = ("kind", "options", "findings", "history", "sizes")


def redact_removed_words(archive: pa.Table, is_removed: np.ndarray, model_directory: Path) -> None:
    """A redacted vocabulary entry becomes UNKNOWN_MARKER, which the decoder never invents."""
    removed_forms = _collect_word_forms(archive.filter(is_removed))
    removed_forms -= _collect_word_forms(archive.filter(~is_removed))

    def is_redacted(value: Any) -> bool:
        return isinstance(value, str) and bool(value) and parse_word(value).key in removed_forms

    def redact(value: Any, keep_positions: bool) -> Any:
        if isinstance(value, dict):
            return {key: redact(item, keep_positions) for key, item in value.items() if not is_redacted(key)}
        if isinstance(value, list):
            items = [item for item in value if keep_positions or not is_redacted(item)]
            return [UNKNOWN_MARKER if is_redacted(item) else redact(item, keep_positions) for item in items]
        return value

    for path in model_directory.glob("*/model.json"):
        metadata = json.loads(path.read_bytes())
        for key in metadata.keys() - _CONFIGURATION_KEYS:
            value, keep_positions = metadata[key], key not in _WORD_SET_KEYS
            if isinstance(value, dict):  # Its keys are field names, not words.
                metadata[key] = {name: redact(item, keep_positions) for name, item in value.items()}
            else:
                metadata[key] = redact(value, keep_positions)
        path.write_text(json.dumps(metadata))


def _collect_word_forms(pairs: pa.Table) -> set[str]:
    """Return the case-folded key and the stem of every word in `pairs`, without punctuation."""
    lexicon = Lexicon(split_words)
    for texts in (build_search_texts(pairs), pairs["summary"], pc.list_flatten(pairs["references"])):
        lexicon.encode(texts)
    words = [word for word in map(parse_word, lexicon.words) if word.size]
    return {form for word in words for form in (word.key, word.stem, *word.stem.split())}
