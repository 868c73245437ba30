"""BM25 and dense indexes. Each imports its libraries lazily."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from re3sum.indexes.bm25 import Bm25Index
    from re3sum.indexes.dense import DenseIndex
    from re3sum.indexes.lucene import LuceneIndex

__all__ = ["Bm25Index", "DenseIndex", "LuceneIndex"]

_MODULES = {"Bm25Index": "bm25", "DenseIndex": "dense", "LuceneIndex": "lucene"}


def get_engine_class(name: str) -> "type[Bm25Index] | type[LuceneIndex]":
    """Return the BM25 index class for a value of `retrieval.engine`."""
    return __getattr__("LuceneIndex" if name == "lucene" else "Bm25Index")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
