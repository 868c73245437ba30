"""The tokens that ROUGE counts: those of rouge-score on ASCII text, and letters of every other script too."""

import builtins
import runpy
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.metadata import distribution
from types import SimpleNamespace
from typing import Any

from re3sum.text.lexicon import Lexicon
from re3sum.text.terms import split_plain_words

_MAX_UNSTEMMED_LENGTH = 3


def create_rouge_lexicon(stem: bool = True) -> Lexicon:
    """An empty lexicon. Ids compare only among texts that one lexicon, or a fork of it, has encoded."""
    return Lexicon(_split_stemmed_words if stem else split_plain_words)


@lru_cache(maxsize=1 << 16)
def _split_stemmed_words(chunk: str) -> tuple[str, ...]:
    stem = _load_porter_stemmer()
    return tuple(
        stem(word) if len(word) > _MAX_UNSTEMMED_LENGTH else word for word in split_plain_words(chunk)
    )


@cache
def _load_porter_stemmer() -> Callable[[str], str]:
    """nltk's Porter stemmer, whose rules differ from Snowball's.

    `import nltk` loads SciPy, pandas and scikit-learn, which takes longer than scoring 100,000 lines. So
    the stemmer's file runs alone. It takes from the rest of nltk only an abstract base class and helpers
    for its demo, which get placeholders; `sys.modules` is left as it was.
    """

    def import_outside_nltk(name: str, *arguments: Any) -> Any:
        if name.partition(".")[0] != "nltk":
            return builtins.__import__(name, *arguments)
        return SimpleNamespace(**dict.fromkeys(arguments[2] or (), object))

    path = str(distribution("nltk").locate_file("nltk/stem/porter.py"))
    module = runpy.run_path(path, {"__builtins__": vars(builtins) | {"__import__": import_outside_nltk}})
    return lru_cache(maxsize=1 << 18)(module["PorterStemmer"]().stem)
