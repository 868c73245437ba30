"""The numba kernel behind the reranker's features: one pass over each text and its candidates."""

from typing import NamedTuple

import numpy as np

from re3sum.kernels import compile_kernel
from re3sum.text.ragged import Ragged


class Matches(NamedTuple):
    """A *slot* is a distinct stem of one text and its templates. Slots are numbered across the batch."""

    slot_stems: Ragged  # A row per text, whose own stems come first.
    text_slots: np.ndarray  # (text tokens,)
    template_slots: np.ndarray  # (template words,)
    # (template words, 4): first occurrence in its template; occurs in the template's source; the bigram that
    # it ends occurs in the text; that bigram's count over the text's templates, 0 for a first word.
    word_matches: np.ndarray
    overlaps: np.ndarray  # (texts, k): tokens of each candidate's source that occur in the text


def match_candidates(texts: Ragged, templates: Ragged, sources: Ragged, stem_count: int) -> Matches:
    """All three hold stem ids below `stem_count`. `templates` and `sources` have k rows per text."""
    stems, slot_offsets = np.empty(len(texts.values) + len(templates.values), np.int32), texts.offsets.copy()
    text_slots, template_slots = (np.empty(len(rows.values), np.int64) for rows in (texts, templates))
    word_matches = np.zeros((len(templates.values), 4), np.float32)
    overlaps = np.zeros((len(texts), len(templates) // len(texts)))
    _match_stems(
        (texts.values, texts.offsets, templates.values, templates.offsets, sources.values, sources.offsets),
        np.full((3, stem_count), -1, np.int64),
        (stems, slot_offsets, text_slots, template_slots, word_matches, overlaps),
    )
    _match_bigrams(
        (text_slots, texts.offsets, template_slots, templates.offsets),
        np.zeros((5, len(stems) + 1), np.int32),
        np.zeros(len(template_slots), np.int32),
        word_matches,
    )
    return Matches(
        Ragged(stems[: slot_offsets[-1]], slot_offsets), text_slots, template_slots, word_matches, overlaps
    )


@compile_kernel()
def _match_stems(
    inputs: tuple[np.ndarray, ...], by_stem: np.ndarray, outputs: tuple[np.ndarray, ...]
) -> None:
    """`by_stem` is scratch: each stem's latest slot, and the latest source and template that contain it."""
    texts, text_offsets, templates, template_offsets, sources, source_offsets = inputs
    stems, slot_offsets, text_slots, template_slots, word_matches, overlaps = outputs
    slot_count, k = 0, overlaps.shape[1]
    for row in range(len(overlaps)):
        first_slot = slot_count
        for index in range(text_offsets[row], text_offsets[row + 1]):
            stem = texts[index]
            if by_stem[0, stem] < first_slot:
                by_stem[0, stem], stems[slot_count] = slot_count, stem
                slot_count += 1
            text_slots[index] = by_stem[0, stem]
        text_slot_end = slot_count
        for pair in range(row * k, (row + 1) * k):
            overlap = 0
            for index in range(source_offsets[pair], source_offsets[pair + 1]):
                slot = by_stem[0, sources[index]]
                overlap += (slot >= first_slot) & (slot < text_slot_end)
                by_stem[1, sources[index]] = pair
            overlaps[row, pair - row * k] = overlap
            for index in range(template_offsets[pair], template_offsets[pair + 1]):
                stem = templates[index]
                if by_stem[0, stem] < first_slot:
                    by_stem[0, stem], stems[slot_count] = slot_count, stem
                    slot_count += 1
                template_slots[index] = by_stem[0, stem]
                word_matches[index, 0] = by_stem[2, stem] != pair
                word_matches[index, 1] = by_stem[1, stem] == pair
                by_stem[2, stem] = pair
        slot_offsets[row + 1] = slot_count


@compile_kernel()
def _match_bigrams(
    inputs: tuple[np.ndarray, ...], table: np.ndarray, template_bigrams: np.ndarray, word_matches: np.ndarray
) -> None:
    """`table` is as for `_intern_bigram`; row 3 counts a bigram in templates, and row 4 in texts."""
    text_slots, text_offsets, template_slots, template_offsets = inputs
    for row in range(len(text_offsets) - 1):
        for index in range(text_offsets[row] + 1, text_offsets[row + 1]):
            table[4, _intern_bigram(table, text_slots[index - 1], text_slots[index])] = 1
    for pair in range(len(template_offsets) - 1):
        for index in range(template_offsets[pair] + 1, template_offsets[pair + 1]):
            template_bigrams[index] = _intern_bigram(table, template_slots[index - 1], template_slots[index])
            table[3, template_bigrams[index]] += 1
    for index in range(len(template_slots)):
        word_matches[index, 2] = table[4, template_bigrams[index]]
        word_matches[index, 3] = table[3, template_bigrams[index]]


@compile_kernel()
def _intern_bigram(table: np.ndarray, first_slot: int, second_slot: int) -> int:
    """The bigram's id, from 1. `table[1, 0]` is the last id in use.

    The bigrams of one first slot form a linked list: row 0 of `table` holds each slot's head, row 1 each
    bigram's successor, and row 2 its second slot.
    """
    bigram = table[0, first_slot]
    while bigram and table[2, bigram] != second_slot:
        bigram = table[1, bigram]
    if not bigram:
        table[1, 0] += 1
        bigram = table[1, 0]
        table[1, bigram], table[2, bigram], table[0, first_slot] = table[0, first_slot], second_slot, bigram
    return bigram
