"""Texts to token ids, with Python work for each distinct chunk rather than for each word."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from re3sum.text.ragged import Ragged

type Texts = Sequence[str] | pa.Array | pa.ChunkedArray
type Splitter = Callable[[str], Sequence[str]]  # A chunk without white space -> its tokens.

_MAX_SLICE_BYTES = 1 << 22  # Splitting takes several times this much memory.


def to_arrow(texts: Texts) -> pa.Array:
    if isinstance(texts, pa.ChunkedArray):
        return texts.cast(pa.large_string()).combine_chunks()
    return (
        texts.cast(pa.large_string()) if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
    )


def _iterate_slices(texts: pa.Array | pa.ChunkedArray) -> Iterator[pa.Array]:
    """Slices by bytes rather than by row count, so that long texts need no more memory than short ones."""
    if len(texts) < 2 or texts.nbytes <= _MAX_SLICE_BYTES:
        yield to_arrow(texts)
    else:
        yield from _iterate_slices(texts[: len(texts) // 2])
        yield from _iterate_slices(texts[len(texts) // 2 :])


class Lexicon:
    """Assigns dense ids to tokens in order of first appearance."""

    def __init__(self, split: Splitter, words: Iterable[str] = ()) -> None:
        self.split = split
        self._parent_ids: dict[str, int] = {}
        self._own_ids = {word: word_id for word_id, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self._parent_ids) + len(self._own_ids)

    @property
    def words(self) -> list[str]:
        return [*self._parent_ids, *self._own_ids]

    def fork(self) -> "Lexicon":
        """A lexicon whose new words get ids past the end and leave this one unchanged."""
        child = Lexicon(self.split)
        child._parent_ids = self._parent_ids | self._own_ids if self._parent_ids else self._own_ids
        return child

    def get_id(self, word: str) -> int:
        word_id = self._parent_ids.get(word)
        return (
            self._own_ids.setdefault(word, len(self._parent_ids) + len(self._own_ids))
            if word_id is None
            else word_id
        )

    def encode(self, texts: Texts) -> Ragged:
        """A row of int32 ids for each text. New words join the lexicon."""
        ids_by_chunk: dict[str, list[int]] = {}
        column = texts if isinstance(texts, pa.Array | pa.ChunkedArray) else to_arrow(texts)
        return Ragged.concat(
            [self._encode_slice(text_slice, ids_by_chunk) for text_slice in _iterate_slices(column)]
        )

    def _encode_slice(self, texts: pa.Array, ids_by_chunk: dict[str, list[int]]) -> Ragged:
        chunk_lists = pc.utf8_split_whitespace(texts)
        chunks = chunk_lists.flatten().dictionary_encode()
        distinct_chunks = chunks.dictionary.to_pylist()
        for chunk in distinct_chunks:
            if chunk not in ids_by_chunk:
                ids_by_chunk[chunk] = [self.get_id(token) for token in self.split(chunk)]
        chunk_ids = Ragged.from_lists([ids_by_chunk[chunk] for chunk in distinct_chunks]).take(
            np.from_dlpack(chunks.indices)
        )
        return Ragged(
            chunk_ids.values, chunk_ids.offsets[np.asarray(np.from_dlpack(chunk_lists.offsets), np.int64)]
        )
