"""Candidate lists as TREC run files: a line `TEXT_ID Q0 ARCHIVE_ID RANK SCORE TAG` for each candidate.

White space separates the fields, so within an id it is written as in a URL (`a b` is `a%20b`), and so is `%`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.atomic_io import open_atomic
from re3sum.corpus.streams import get_display_name, open_bytes
from re3sum.corpus.writing import open_compressed, translate_write_errors
from re3sum.errors import InputError
from re3sum.indexes.hits import Hits, create_empty_hits
from re3sum.progress import log
from re3sum.text.lexicon import Texts, to_arrow

_WRITE_BATCH_LINES = 1 << 20
_MIN_BLOCK_BYTES = 1 << 20
_MERGE_LINES = 1 << 14
_MAX_LINE_BYTES = 1 << 26
_MIN_SCORE_STEP = np.float32(1e-30)  # Keeps ties at 0 out of the subnormal range.
_FIELDS = "TEXT_ID Q0 ARCHIVE_ID RANK SCORE TAG"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# All that Python's str.split splits at, which other tools read these files with, and the byte order mark.
_ESCAPED = "%\ufeff" + "".join(filter(str.isspace, map(chr, range(0x3001))))


class _RunLines(NamedTuple):
    """Each field is (lines,)."""

    texts: np.ndarray
    rows: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray


def write_run(
    path: Path | str, text_ids: Texts, archive_ids: Texts, rows: np.ndarray, scores: np.ndarray, tag: str
) -> None:
    """`rows` and `scores` are (texts, k), best first. Row -1 gets no line.

    Scores are written as float32, and ties are broken, because trec_eval ignores ranks and sorts ties by id.
    """
    texts, archive = _escape_ids(text_ids), _escape_ids(archive_ids)
    space, q0, end = to_arrow([" ", "Q0", f"{_escape_ids([tag or 're3sum'])[0]}\n"])
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path} is a directory or a device. Name a file to write.")
    batch_size = max(_WRITE_BATCH_LINES // max(rows.shape[1], 1), 1)
    with (
        translate_write_errors(str(path)),
        open_atomic(Path(path)) as file,
        open_compressed(file, Path(path)) as stream,
    ):
        for start in range(0, len(rows), batch_size):
            batch_rows, batch_scores = rows[start : start + batch_size], scores[start : start + batch_size]
            is_hit = batch_rows >= 0
            batch_scores = _break_ties(batch_scores, is_hit)
            ranks, values = (
                pa.array(array[is_hit]).cast(pa.large_string())
                for array in (is_hit.cumsum(axis=1), batch_scores)
            )
            line_text_ids, candidates = (
                texts.take(start + is_hit.nonzero()[0]),
                archive.take(batch_rows[is_hit]),
            )
            lines = pc.binary_join_element_wise(line_text_ids, q0, candidates, ranks, values, end, space)
            if len(lines):
                stream.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _break_ties(scores: np.ndarray, is_hit: np.ndarray) -> np.ndarray:
    """(texts, k) float32: `scores`, each lowered by the fewest steps that put it below the previous hit's."""
    scores = scores.astype(np.float32)
    previous_scores, upper_bounds = np.full((2, len(scores)), np.inf, np.float32)
    for column, mask in zip(scores.T, is_hit.T, strict=True):
        lowered = np.where(column <= previous_scores, np.minimum(column, upper_bounds), column)
        previous_scores[mask] = column[mask]
        upper_bounds[mask] = np.minimum(np.nextafter(lowered, -np.inf), lowered - _MIN_SCORE_STEP)[mask]
        column[:] = lowered
    return scores


def read_run(path: Path | str, text_ids: Texts, archive_ids: Texts, k: int) -> Hits:
    """The best `k` of each text: by score, then by rank, then by line. Lines for other texts are ignored.

    Lines may come in any order. Memory is proportional to the result and the ids, not to the file.
    """
    name = get_display_name(Path(path))
    texts, archive = _IdIndex(text_ids), _IdIndex(archive_ids)
    rows, scores = create_empty_hits(len(text_ids), k)
    ranks = np.zeros(rows.shape, np.float32)
    # Each block rebuilds the id hash tables and each merge re-sorts its texts' hits. Sizing blocks by the
    # id count and merges by the result size keeps the total time linear.
    block_size = max(_MIN_BLOCK_BYTES, 32 * (len(text_ids) + len(archive_ids)))
    pending: list[_RunLines] = []
    pending_count = 0
    with open_bytes(Path(path)) as (file, _):
        for first_number, lines in _read_blocks(file, name, block_size):
            pending.append(_parse_lines(lines, first_number, name, texts, archive))
            pending_count += len(pending[-1].texts)
            if pending_count >= rows.size // 2:
                _merge_blocks(pending, rows, scores, ranks)
                pending, pending_count = [], 0
    _merge_blocks(pending, rows, scores, ranks)
    if rows.size and rows.max() < 0:
        log.warning(
            f"{name} has no line for any of these {len(rows):,} texts. Check the ids in its first field."
        )
    return rows, scores


def _escape_ids(ids: Texts) -> pa.Array:
    column = to_arrow(ids)
    if pc.any(pc.match_substring_regex(column, f"[{_ESCAPED}]")).as_py():
        for character in _ESCAPED:
            column = pc.replace_substring(column, character, quote(character))
    return column


class _IdIndex:
    def __init__(self, ids: Texts) -> None:
        self._unescaped, self._escaped = to_arrow(ids), _escape_ids(ids)

    def find_indices(self, fields: pa.Array) -> np.ndarray:
        """-1 for an unknown id. Other programs do not escape `%`, so an id is also matched unescaped."""
        indices = pc.index_in(fields, self._escaped)
        if indices.null_count and self._unescaped != self._escaped:
            indices = pc.coalesce(indices, pc.index_in(fields, self._unescaped))
        return indices.fill_null(-1).to_numpy()


def _read_blocks(file: IO[bytes], name: str, block_size: int) -> Iterator[tuple[int, pa.Array]]:
    """(number of the first line, lines) for each block of about `block_size` bytes."""
    first_number = 1
    while block := file.read(block_size):
        block += (line_end := file.readline(_MAX_LINE_BYTES))
        if len(line_end) == _MAX_LINE_BYTES:
            raise InputError(
                f"{name}: a line exceeds the limit of {_MAX_LINE_BYTES:,} bytes. End each line with LF."
            )
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            text = block.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            number = first_number + block.count(b"\n", 0, error.start)
            raise InputError(
                f"{name}, line {number}: the bytes are not UTF-8. Save the file as UTF-8."
            ) from None
        lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
        yield first_number, lines
        first_number += len(lines) - 1


def _parse_lines(
    lines: pa.Array, first_number: int, name: str, texts: _IdIndex, archive: _IdIndex
) -> _RunLines:
    lines = pc.ascii_trim_whitespace(lines)
    nonempty = np.flatnonzero(pc.binary_length(lines).to_numpy())
    lines, numbers = lines.take(nonempty), first_number + nonempty

    def validate_lines(is_valid: np.ndarray | pa.Array, reason: str) -> None:
        for index in np.flatnonzero(~np.asarray(is_valid))[:1]:
            raise InputError(f"{name}, line {numbers[index]}: {lines[index].as_py()[:200]!r} {reason}")

    def parse_numbers(field: int, field_name: str) -> np.ndarray:
        column = pc.list_element(fields, field)
        reason = f"has a {field_name} that is not a finite number. Write each line as {_FIELDS}."
        validate_lines(pc.match_substring_regex(column, _NUMBER), reason)
        values = column.cast(pa.float32()).to_numpy()
        validate_lines(np.isfinite(values), reason)
        return values

    fields = pc.ascii_split_whitespace(lines)
    validate_lines(
        pc.equal(pc.list_value_length(fields), 6),
        f"does not have 6 fields. Write each line as {_FIELDS}, with %20 for a space within an id.",
    )
    ranks, scores = parse_numbers(3, "rank"), parse_numbers(4, "score")
    text_indices, rows = (
        texts.find_indices(pc.list_element(fields, 0)),
        archive.find_indices(pc.list_element(fields, 2)),
    )
    validate_lines(
        (rows >= 0) | (text_indices < 0),
        "names a candidate that is not in the archive. Use the ids of the training rows in the third field.",
    )
    return _RunLines(*(column[text_indices >= 0] for column in (text_indices, rows, ranks, scores)))


def _merge_blocks(blocks: list[_RunLines], rows: np.ndarray, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Merge `blocks` in slices of a few texts, whose sort keys fit in the CPU cache."""
    if not blocks:
        return
    lines = _RunLines(*map(np.concatenate, zip(*blocks, strict=True)))
    # A stable sort of 16-bit keys is a radix sort, so this takes linear time.
    buckets = (lines.texts.astype(np.int64) * 0xFFFF // max(len(rows), 1)).astype(np.uint16)
    order = np.argsort(buckets, kind="stable")
    for start in range(0, len(order), _MERGE_LINES):
        indices = order[start : start + _MERGE_LINES]
        _merge_lines(_RunLines(*(column[indices] for column in lines)), rows, scores, ranks)


def _merge_lines(new_lines: _RunLines, rows: np.ndarray, scores: np.ndarray, ranks: np.ndarray) -> None:
    """Update the (texts, k) lists. A candidate named twice for a text keeps its better rank."""
    updated_texts = np.unique(new_lines.texts)
    text_indices, indices = np.nonzero(rows[updated_texts] >= 0)
    stored_cells = updated_texts[text_indices], indices
    stored_lines = stored_cells[0], rows[stored_cells], ranks[stored_cells], scores[stored_cells]
    merged = _RunLines(*map(np.concatenate, zip(stored_lines, new_lines, strict=True)))
    order = np.lexsort((merged.ranks, -merged.scores, merged.texts))
    pairs = merged.texts[order].astype(np.int64) << 32 | merged.rows[order]
    order = order[np.sort(np.unique(pairs, return_index=True)[1])]
    indices = np.arange(len(order)) - np.searchsorted(merged.texts[order], merged.texts[order])
    order, indices = order[indices < rows.shape[1]], indices[indices < rows.shape[1]]
    for array, column in (rows, merged.rows), (scores, merged.scores), (ranks, merged.ranks):
        array[merged.texts[order], indices] = column[order]
