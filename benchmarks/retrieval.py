"""Time re3sum's retrieval beside other systems, each in a process of its own.

    python benchmarks/retrieval.py CORPUS.jsonl QUERIES.jsonl [--parts bm25 optimal encode]

Both files are JSON Lines with `source` and `summary`. Times leave out imports and compiling, and memory is
the process's peak resident size, mapped files included. Every system gets the same number of threads.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from measuring import (
    Metrics,
    add_speedups,
    compute_hit_overlap,
    get_peak_gigabytes,
    print_table,
    read_field,
    run_in_subprocess,
    time_call,
)

from re3sum.threads import get_thread_count

K = 30
K1, B = 1.2, 0.75
WARM_UP = ["oil prices rise", "gold prices fall"]
INDEX_BATCH_SIZE = 10_000


@dataclass(frozen=True)
class BenchmarkConfig:
    corpus: Path
    queries: Path
    temporary_directory: Path
    model: str
    encode_rows: int
    lucene: bool


def read_column(path: Path, field: str) -> Any:
    import pyarrow as pa
    import pyarrow.json

    parse_options = pyarrow.json.ParseOptions(
        pa.schema({field: pa.string()}), unexpected_field_behavior="ignore"
    )
    return pa.Table.from_batches(pyarrow.json.open_json(path, parse_options=parse_options))[field]


def search_rows(index: Any, queries: list[str]) -> np.ndarray:
    return index.search(queries, K)[0]


def create_embedded_bm25(config: BenchmarkConfig) -> tuple[Callable[[], Any], Callable[..., Any]]:
    from re3sum.indexes import Bm25Index

    Bm25Index.build(WARM_UP).search(WARM_UP)
    return lambda: Bm25Index.build(read_column(config.corpus, "source"), K1, B), search_rows


def create_lucene_engine(config: BenchmarkConfig) -> tuple[Callable[[], Any], Callable[..., Any]]:
    from re3sum.indexes import LuceneIndex

    tempfile.tempdir = str(config.temporary_directory)  # A worker process exits without running finalizers.
    LuceneIndex.build(WARM_UP).search(WARM_UP)
    return lambda: LuceneIndex.build(read_column(config.corpus, "source"), K1, B), search_rows


def create_bm25s(config: BenchmarkConfig) -> tuple[Callable[[], Any], Callable[..., Any]]:
    import bm25s
    import Stemmer

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}

    def build(sources: list[str]) -> Any:
        index = bm25s.BM25(K1, B, method="lucene", backend="numba")
        index.index(bm25s.tokenize(sources, **options), show_progress=False)
        return index

    def search(index: Any, queries: list[str], k: int = K) -> np.ndarray:
        tokens = bm25s.tokenize(queries, return_ids=False, **options)
        return index.retrieve(tokens, k=k, n_threads=get_thread_count(), show_progress=False).documents

    search(build(WARM_UP), WARM_UP, 1)
    return lambda: build(list(read_field(config.corpus, "source"))), search


def create_pyserini(config: BenchmarkConfig) -> tuple[Callable[[], Any], Callable[..., Any]]:
    """The Java classes behind Pyserini's LuceneIndexer and LuceneSearcher, with their English analyser."""
    from re3sum.indexes.java import load_java_class

    directory, threads = str(config.temporary_directory / "pyserini"), get_thread_count()
    indexer_class, java_list = (
        load_java_class("io.anserini.index.SimpleIndexer"),
        load_java_class("java.util.ArrayList"),
    )

    def build() -> Any:
        indexer = indexer_class(
            ["-input", "", "-index", directory, "-collection", "JsonCollection", "-threads", str(threads)]
        )
        documents = enumerate(read_field(config.corpus, "source"))
        while batch := [
            json.dumps({"id": str(row), "contents": text})
            for row, text in islice(documents, INDEX_BATCH_SIZE)
        ]:
            indexer.addRawDocuments(batch)
        indexer.close()
        searcher = load_java_class("io.anserini.search.SimpleSearcher")(directory)
        searcher.set_bm25(K1, B)
        return searcher

    def search(searcher: Any, queries: list[str]) -> list[list[int]]:
        contents, ids = java_list(), java_list()
        for number, query in enumerate(queries):
            contents.add(query)
            ids.add(str(number))
        hits = searcher.batch_search(contents, ids, K, threads)
        return [[int(hit.docid) for hit in hits.get(str(number))] for number in range(len(queries))]

    return build, search


def time_bm25(
    create_system: Callable[[BenchmarkConfig], Any], config: BenchmarkConfig
) -> tuple[Metrics, Any]:
    build, search = create_system(config)
    index, build_seconds = time_call(build)
    build_memory, queries = get_peak_gigabytes(), list(read_field(config.queries, "source"))
    search(index, queries[:100])
    rows, seconds = time_call(lambda: search(index, queries))
    metrics = {"Build from the file, s": build_seconds, "Build, GB": build_memory}
    return metrics | {"Queries per second": len(queries) / seconds, "Peak, GB": get_peak_gigabytes()}, rows


def compare_bm25(config: BenchmarkConfig) -> None:
    systems = {"re3sum": create_embedded_bm25}
    peers = [("bm25s", "bm25s {}, numba", create_bm25s), ("pyserini", "Pyserini {}", create_pyserini)]
    for package, name, create_system in (
        peers + [("pyserini", "re3sum, Lucene engine", create_lucene_engine)] * config.lucene
    ):
        if find_spec(package):
            systems[name.format(version(package))] = create_system
        else:
            print(f"Skipped, as {package} is not installed: {create_system.__name__}", file=sys.stderr)
    results = {
        name: run_in_subprocess(time_bm25, create_system, config) for name, create_system in systems.items()
    }
    re3sum_rows = results["re3sum"][1]
    table = {
        name: metrics | {"Hits shared with re3sum": compute_hit_overlap(rows, re3sum_rows)}
        for name, (metrics, rows) in results.items()
    }
    print_table(f"BM25, top {K}", add_speedups(table, "Queries per second"))


def time_optimal(config: BenchmarkConfig) -> Metrics:
    from re3sum.eval.tokens import create_rouge_lexicon
    from re3sum.retrieval.optimal import find_optimal_rows

    lexicon = create_rouge_lexicon()
    find_optimal_rows(lexicon.encode(WARM_UP), lexicon.encode(WARM_UP))
    files = config.corpus, config.queries
    tokens, read_seconds = time_call(lambda: [lexicon.encode(read_column(path, "summary")) for path in files])
    _, seconds = time_call(lambda: find_optimal_rows(*tokens))
    return {"Read and tokenise, s": read_seconds, "Search, s": seconds, "Peak, GB": get_peak_gigabytes()}


def compare_optimal(config: BenchmarkConfig) -> None:
    print_table("Optimal", {"re3sum": run_in_subprocess(time_optimal, config)})


def export_model(config: BenchmarkConfig) -> None:
    from re3sum.neural.sentence_encoder import export_encoder

    export_encoder(config.model, config.temporary_directory / "encoder")


def load_re3sum_encoder(config: BenchmarkConfig) -> Callable[[list[str]], np.ndarray]:
    from re3sum.neural.sentence_encoder import SentenceEncoder

    return SentenceEncoder.load(config.temporary_directory / "encoder").encode


def load_sentence_transformer(config: BenchmarkConfig) -> Callable[[list[str]], np.ndarray]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(config.model, device="cpu")
    return lambda sources: model.encode(sources, normalize_embeddings=True, show_progress_bar=False)


def time_encoder(create_system: Callable[[BenchmarkConfig], Any], config: BenchmarkConfig) -> Metrics:
    from re3sum.eval import rouge

    encode = create_system(config)
    encode(WARM_UP)
    sources = list(read_field(config.corpus, "source", config.encode_rows))
    queries = list(read_field(config.queries, "source"))
    vectors, seconds = time_call(lambda: encode(sources + queries))
    memory, summaries = get_peak_gigabytes(), list(read_field(config.corpus, "summary", config.encode_rows))
    top_summaries = [
        summaries[(vectors[: len(sources)] @ query).argmax()] for query in vectors[len(sources) :]
    ]
    scores = rouge.score(
        top_summaries, [[text] for text in read_field(config.queries, "summary")], rouge.RougeSettings()
    )
    return {
        "Texts per second": len(vectors) / seconds,
        "Peak, GB": memory,
        "First alone, ROUGE-1": float(scores.f1("rouge1").mean()),
    }


def compare_encoders(config: BenchmarkConfig) -> None:
    run_in_subprocess(export_model, config)
    systems = {
        "re3sum": load_re3sum_encoder,
        f"sentence-transformers {version('sentence-transformers')}": load_sentence_transformer,
    }
    table = {
        name: run_in_subprocess(time_encoder, create_system, config)
        for name, create_system in systems.items()
    }
    print_table("Encoding", add_speedups(table, "Texts per second"))


PARTS = {"bm25": compare_bm25, "optimal": compare_optimal, "encode": compare_encoders}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--encode-rows", type=int, default=3_000, help="corpus rows that both encoders read")
    parser.add_argument("--lucene", action="store_true", help="also time re3sum's Lucene engine")
    options = vars(parser.parse_args())
    parts = options.pop("parts")

    os.environ["OMP_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = str(get_thread_count())
    row_count, query_count = (
        sum(1 for _ in read_field(options[name], "source")) for name in ("corpus", "queries")
    )
    print(f"Rows: {row_count:,}. Queries: {query_count:,}. Threads: {get_thread_count()}.", flush=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        config = BenchmarkConfig(temporary_directory=Path(temporary_directory), **options)
        for part in parts:
            PARTS[part](config)


if __name__ == "__main__":
    main()
