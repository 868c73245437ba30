"""`retrieve`: the candidate templates of each text."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from re3sum import indexes
from re3sum.pipeline.inference import retrieve_candidates
from re3sum.pipeline.stages.tables import iterate_candidate_shards, make_run_ids, read_texts_and_archive
from re3sum.pipeline.steps import StepContext
from re3sum.retrieval.adapter import RetrieverAdapter
from re3sum.retrieval.base import Retriever
from re3sum.retrieval.candidates import Candidates
from re3sum.retrieval.duplicates import DuplicateFilter
from re3sum.retrieval.hybrid import HybridRetriever, drop_excluded
from re3sum.retrieval.trec import read_run
from re3sum.storage.tables import write_table


def retrieve_split(context: StepContext) -> None:
    options = context.settings.retrieval
    texts, archive = read_texts_and_archive(context)
    duplicates = DuplicateFilter(archive, options.near_copy) if context.split == "train" else None
    if "retrieval.run_file" in context.files:
        _import_run(context, texts, archive, duplicates)
        return
    get_retriever = _load_retriever(context, archive)
    for rows, path in iterate_candidate_shards(context, len(texts)):
        exclude = duplicates.with_offset(rows.start) if duplicates else None
        candidates = retrieve_candidates(get_retriever(rows), texts[rows], options.candidates, exclude)
        write_table(candidates.to_table(texts["id"][rows]), path)


def _load_retriever(context: StepContext, archive: pa.Table) -> Callable[[slice], Retriever]:
    """Return a function from a shard's rows to its retriever, which uses the shard's cached vectors."""
    options, inputs = context.settings.retrieval, context.inputs
    if options.retriever != "default":
        adapter = RetrieverAdapter(
            context.loader.create_component("retrieval.retriever", options.retriever), archive
        )
        return lambda _: adapter
    bm25 = indexes.get_engine_class(options.engine).load(inputs["bm25"]) if "bm25" in inputs else None
    if "dense" not in inputs:
        return lambda _: HybridRetriever(bm25)
    dense, vectors = indexes.DenseIndex.load(inputs["dense"]), np.load(inputs["vectors"], mmap_mode="r")
    return lambda rows: HybridRetriever(bm25, dense, lambda _: vectors[rows])


def _import_run(
    context: StepContext, texts: pa.Table, archive: pa.Table, duplicates: DuplicateFilter | None
) -> None:
    """Self-matches and near-duplicates are excluded from an imported run too."""
    k = context.settings.retrieval.candidates
    run_rows, scores = read_run(
        context.files["retrieval.run_file"][0], make_run_ids(texts, context.split), archive["id"], 2 * k
    )
    for rows, path in iterate_candidate_shards(context, len(texts)):
        hits = run_rows[rows], scores[rows]
        hits = drop_excluded(hits, duplicates, np.arange(rows.start, rows.stop), k) if duplicates else hits
        write_table(Candidates.from_rows(hits[0][:, :k], hits[1][:, :k]).to_table(texts["id"][rows]), path)
