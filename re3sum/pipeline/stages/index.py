"""`index`: the training sources, searchable by words and by vectors."""

import numpy as np

from re3sum import indexes
from re3sum.corpus.records import build_search_texts
from re3sum.pipeline.steps import StepContext
from re3sum.storage.tables import read_table


def build_bm25_index(context: StepContext) -> None:
    options = context.settings.retrieval
    texts = build_search_texts(read_table(context.inputs["archive"], ["query", "source"]))
    index = indexes.get_engine_class(options.engine).build(texts, options.k1, options.b)
    index.save(context.directory / "bm25")


def fetch_encoder(context: StepContext) -> None:
    from re3sum.neural.sentence_encoder import export_encoder

    export_encoder(context.get_model_name("retrieval.model"), context.directory / "encoder")


def build_dense_index(context: StepContext) -> None:
    vectors = np.load(context.inputs["vectors"], mmap_mode="r")
    indexes.DenseIndex.build(vectors).save(context.directory / "dense")
