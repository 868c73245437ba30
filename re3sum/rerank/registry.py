"""Loading a saved reranker of any type."""

from pathlib import Path

from re3sum.components import ComponentLoader, is_user_component
from re3sum.neural.weights import load_metadata
from re3sum.rerank import bilinear
from re3sum.rerank.base import Reranker
from re3sum.rerank.feature_reranker import FeatureReranker


def load_reranker(directory: Path, name: str, loader: ComponentLoader) -> Reranker:
    """`name` is the value of `rerank.model`. A built-in reranker's type is read from `directory`."""
    if is_user_component("rerank.model", name):
        return loader.load_component("rerank.model", name, directory)
    is_bilinear = load_metadata(directory)["kind"] == bilinear.KIND
    return bilinear.BilinearReranker.load(directory) if is_bilinear else FeatureReranker.load(directory)
