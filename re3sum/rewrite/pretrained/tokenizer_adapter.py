"""Text to token ids and back, also where the tokenizer lacks a character, as T5's lacks `<` and `{`.

Such characters are mapped to the ids of rare tokens that the archive never uses: permanently if they are
frequent in the archive, and otherwise per text. A pretrained model can copy those tokens, unlike new ones.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

type SpareTokenMap = dict[str, int]  # Character -> its substitute id in one text and its summary.

_SPARE_ID_COUNT = 64
_MIN_CHARACTER_COUNT = 3


class TokenizerAdapter:
    def __init__(self, tokenizer: Any, archive_map: SpareTokenMap, spare_ids: list[int]) -> None:
        self.tokenizer, self.archive_map, self.spare_ids = tokenizer, archive_map, spare_ids
        vocabulary: dict[str, int] = tokenizer.get_vocab()
        self.tokens_by_id = {token_id: token for token, token_id in vocabulary.items()}
        self._special_ids = set(tokenizer.all_special_ids)
        self._special_ids |= {
            token_id for token_id, token in tokenizer.added_tokens_decoder.items() if token.special
        }
        reserved_ids = {*self._special_ids, *archive_map.values(), *spare_ids}
        self._ids = {
            token: token_id for token, token_id in vocabulary.items() if token_id not in reserved_ids
        } | archive_map
        self._normaliser = tokenizer.backend_tokenizer.normalizer if tokenizer.is_fast else None
        self.special_token_ids = self._split_special_tokens(tokenizer("a")["input_ids"])
        self._summary_prefix, _ = self._split_special_tokens(tokenizer(text_target="a")["input_ids"])

    @classmethod
    def fit(cls, tokenizer: Any, texts: Iterable[str]) -> Self:
        base_adapter = cls(tokenizer, {}, [])
        token_counts = Counter(token for text in texts for token in base_adapter._tokenize(text))
        missing_counts = Counter[str]()
        for token in sorted(token_counts.keys() - base_adapter._ids.keys()):
            missing_counts.update(
                {character: token_counts[token] for character in token if character not in base_adapter._ids}
            )
        unused_ids = sorted(
            (token_id for token, token_id in base_adapter._ids.items() if token not in token_counts),
            reverse=True,
        )
        # Higher ids are rarer. Prefer word-internal tokens, as the characters have no leading space either.
        unused_ids = [token_id for token_id in unused_ids if len(base_adapter.tokens_by_id[token_id]) > 1]
        unused_ids.sort(
            key=lambda token_id: (
                not base_adapter.tokens_by_id[token_id].isalpha()
                or base_adapter.tokens_by_id[token_id][0] == "Ġ"
            )
        )
        frequent = [
            character for character, count in missing_counts.most_common() if count >= _MIN_CHARACTER_COUNT
        ]
        return cls(
            tokenizer,
            dict(zip(frequent, unused_ids[_SPARE_ID_COUNT:], strict=False)),
            unused_ids[:_SPARE_ID_COUNT],
        )

    def encode(self, text: str, spare_map: SpareTokenMap) -> list[int]:
        """Extends `spare_map`. When the spare ids run out, further new characters get the unknown token."""
        ids = []
        for token in self._tokenize(text):
            for unit in [token] if token in self._ids else token:
                if unit not in self._ids and unit not in spare_map and len(spare_map) < len(self.spare_ids):
                    spare_map[unit] = self.spare_ids[len(spare_map)]
                ids.append(self._ids.get(unit, spare_map.get(unit, self.tokenizer.unk_token_id)))
        return ids

    def encode_summary(self, text: str, spare_map: SpareTokenMap, max_tokens: int) -> list[int]:
        """Return the training labels: at most `max_tokens` ids, with the special tokens."""
        return [
            *[*self._summary_prefix, *self.encode(text, spare_map)][: max_tokens - 1],
            self.tokenizer.eos_token_id,
        ]

    def decode(self, ids: Sequence[int], spare_map: SpareTokenMap) -> str:
        characters_by_id = {
            token_id: character for character, token_id in (self.archive_map | spare_map).items()
        }
        content_ids = [
            token_id
            for token_id in ids
            if token_id in self.tokens_by_id and token_id not in self._special_ids
        ]
        tokens = [characters_by_id.get(token_id) or self.tokens_by_id[token_id] for token_id in content_ids]
        return self.tokenizer.convert_tokens_to_string(tokens).strip()

    def lacks_character(self, character: str) -> bool:
        """Whether the base model's vocabulary lacks `character`."""
        return character in self.archive_map or any(
            token not in self._ids for token in self._tokenize(character)
        )

    def _tokenize(self, text: str) -> Iterator[str]:
        """An unknown token is yielded as its original characters."""
        if not self.tokenizer.is_fast:
            yield from self.tokenizer.tokenize(text)
            return
        text = self._normaliser.normalize_str(text) if self._normaliser else text
        encoding = self.tokenizer.backend_tokenizer.encode(text, add_special_tokens=False)
        for token, (start, end) in zip(encoding.tokens, encoding.offsets, strict=True):
            yield text[start:end] if token == self.tokenizer.unk_token else token

    def _split_special_tokens(self, ids: list[int]) -> tuple[list[int], list[int]]:
        """Return the special tokens that the tokenizer put before and after a word."""
        content_positions = [
            position for position, token_id in enumerate(ids) if token_id not in self._special_ids
        ]
        return ids[: content_positions[0]], ids[content_positions[-1] + 1 :]
