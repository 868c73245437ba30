"""Word vectors from a word2vec or GloVe text file."""

import unicodedata
from pathlib import Path

import numpy as np

from re3sum.errors import InputError
from re3sum.neural.vocabulary import WordVectors

MAX_LINE_CHARACTERS = 1_000_000


def load_word_vectors(path: str) -> WordVectors:
    """Each line is a word and its numbers. Of a word's case variants, the first in the file is used."""

    def load_vectors(words: list[str]) -> np.ndarray:
        word_indices = {word: index for index, word in enumerate(words)}
        matches: dict[int, np.ndarray] = {}
        dimension = line_number = 0
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                while line := file.readline(MAX_LINE_CHARACTERS):
                    line_number += 1
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise ValueError(f"the line reaches the limit of {MAX_LINE_CHARACTERS:,} characters")
                    # Other white space, such as a no-break space, is a word in fastText's files.
                    word, _, numbers = line.replace("\t", " ").strip(" \n").partition(" ")
                    if not word or (not dimension and word.isdecimal() and numbers.strip().isdecimal()):
                        continue  # word2vec starts with the word count and the dimension.
                    dimension = dimension or len(_parse_vector(numbers.split()))
                    index = word_indices.get(unicodedata.normalize("NFC", word).casefold())
                    if index is not None and index not in matches:
                        values = numbers.split()
                        if len(values) < dimension:
                            raise ValueError(f"found {len(values)}")
                        if len(values) == dimension:  # More values mean a word with spaces in it.
                            matches[index] = _parse_vector(values)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
        except ValueError as error:
            raise InputError(
                f"{path}, near line {line_number or 1:,}: expected a word and its {dimension or 'vector of'} "
                f"numbers ({str(error)[:100]}). Give an uncompressed word2vec or GloVe text file in UTF-8."
            ) from None
        if not matches:
            raise InputError(
                f"{path} has a vector for none of the archive's words. Check its language and format."
            )
        vectors = np.zeros((len(words), dimension), np.float32)
        vectors[list(matches)] = list(matches.values())
        return vectors

    return load_vectors


def _parse_vector(values: list[str]) -> np.ndarray:
    """(dimension,) float32. Raises ValueError unless `values` are one or more finite numbers."""
    with np.errstate(over="ignore"):
        vector = np.array(values, np.float32)
    if not len(vector) or not np.isfinite(vector).all():
        raise ValueError("a number is missing or not finite")
    return vector
