"""BM25 in Lucene, over the same terms as the embedded engine.

Anserini's indexer writes an ordinary index with the row as each document's id. Lucene's own searcher reads
it: Anserini's rounds scores and lowers tied ones, which gives identical texts unequal scores.
"""

import json
import os
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from re3sum.errors import InputError
from re3sum.indexes.bm25_scale import Bm25Scale, compute_idf, validate_bm25_settings
from re3sum.indexes.hits import Hits, create_empty_hits
from re3sum.indexes.java import load_java_class, lock_jvm
from re3sum.indexes.stem_table import StemTable
from re3sum.indexes.storage import load_metadata, save_index, translate_read_errors
from re3sum.text.lexicon import Lexicon, Texts
from re3sum.text.ragged import Ragged
from re3sum.threads import get_thread_count, map_with_prefetch

if TYPE_CHECKING:
    from re3sum.indexes.bm25 import Bm25Index

_FIELD = "contents"
_MAX_TERM_LENGTH = 127  # Anserini splits words at 255 UTF-16 units, and a character takes up to 2.
_READER_CONSTRUCTOR = "(Lorg/apache/lucene/index/IndexReader;)V"  # pyjnius would pick another constructor.
_INDEX_BATCH_SIZE = 5_000
_QUERY_BATCH_SIZE = 16


class LuceneIndex:
    @lock_jvm()
    def __init__(self, directory: Path, size: int, k1: float, b: float, stem_table: StemTable) -> None:
        """Use `build` or `load`. `directory` contains Lucene's files."""
        self._directory, self._size, self._stem_table = directory, size, stem_table
        self._term_class = _load_lucene_class("index.Term")
        with translate_read_errors(directory, _get_java_exception()):
            directory.stat()  # Lucene would create a missing directory.
            lucene_directory = _load_lucene_class("store.FSDirectory").open(
                load_java_class("java.io.File")(str(directory)).toPath()
            )
            self._reader = _load_lucene_class("index.DirectoryReader").open(lucene_directory)
        _register_finalizer(self, partial(_close_reader, self._reader))
        self._searcher = _load_lucene_class("search.IndexSearcher")(
            self._reader, signature=_READER_CONSTRUCTOR
        )
        self._searcher.setMaxClauseCount(2**31 - 1)
        self._searcher.setSimilarity(_load_lucene_class("search.similarities.BM25Similarity")(k1, b))
        sort_field = _load_lucene_class("search.SortField")
        by_row = sort_field("id", _load_lucene_class("search.SortField$Type").STRING_VAL)
        self._sort = _load_lucene_class("search.Sort")(sort_field.FIELD_SCORE, by_row)
        row_count = self._reader.getDocCount(_FIELD)  # Lucene does not count texts without terms.
        self.scale = Bm25Scale(k1, b, row_count, self._reader.getSumTotalTermFreq(_FIELD) / max(row_count, 1))

    @classmethod
    def build(cls, texts: Texts, k1: float = 1.2, b: float = 0.75) -> Self:
        """The index lives in a temporary directory until it is saved."""
        validate_bm25_settings(k1, b)
        temporary_directory = tempfile.mkdtemp(prefix="re3sum-lucene-")
        remove_directory = partial(shutil.rmtree, temporary_directory, ignore_errors=True)
        try:
            stem_table, terms, term_ids = StemTable.tokenize_texts(texts)
            _write_index(_decode_terms(terms, term_ids), temporary_directory)
            index = cls(Path(temporary_directory), len(texts), k1, b, stem_table)
        except BaseException:
            remove_directory()
            raise
        _register_finalizer(index, remove_directory)
        return index

    def build_overlay(self, texts: Texts) -> "Bm25Index":
        """Return a second index, with rows from 0, whose scores can be merged with this one's."""
        from re3sum.indexes.bm25 import Bm25Index

        return Bm25Index.build(texts, like=self)

    def __len__(self) -> int:
        return self._size

    @lock_jvm()
    def get_idf(self, terms: Sequence[str]) -> np.ndarray:
        counts = np.array(
            [self._reader.docFreq(self._term_class(_FIELD, term[:_MAX_TERM_LENGTH])) for term in terms]
        )
        return np.where(counts > 0, compute_idf(counts, self.scale.rows), 0)

    @lock_jvm()
    def search(self, queries: Texts, k: int = 30) -> Hits:
        """Queries are built from terms, and never pass through a query parser."""
        builder, term_query, boost_query = (
            _load_lucene_class(f"search.{name}")
            for name in ("BooleanQuery$Builder", "TermQuery", "BoostQuery")
        )
        should, field_doc = (
            _load_lucene_class("search.BooleanClause$Occur").SHOULD,
            _load_lucene_class("search.FieldDoc"),
        )
        lexicon = Lexicon(self._stem_table.splitter)
        term_ids = lexicon.encode(queries)
        rows, scores = create_empty_hits(len(queries), k)
        from jnius import cast, detach

        def build_query(terms: list[str]) -> Any:
            query = builder()
            for term, term_count in Counter(terms).items():
                query.add(boost_query(term_query(self._term_class(_FIELD, term)), float(term_count)), should)
            return query.build()

        def search_batch(batch: Sequence[Any]) -> list[Any]:
            """The only Java call in worker threads. They share one searcher, so none rebinds its method."""
            try:
                return [self._searcher.search(query, k, self._sort) for query in batch]
            finally:
                detach()  # The JVM keeps a thread's memory until it is detached.

        if k:
            batches = batched(map(build_query, _decode_terms(lexicon.words, term_ids)), _QUERY_BATCH_SIZE)
            results = chain.from_iterable(map_with_prefetch(search_batch, batches, get_thread_count()))
            for query_index, top_docs in enumerate(results):
                for rank, hit in enumerate(top_docs.scoreDocs):
                    score, row = cast(field_doc, hit).fields
                    rows[query_index, rank], scores[query_index, rank] = int(row.utf8ToString()), score
        return rows, scores

    def save(self, folder: Path | str) -> None:
        target = Path(folder) / "lucene"
        if target.resolve() != self._directory.resolve():
            target.mkdir(parents=True, exist_ok=True)
            for source in self._directory.iterdir():
                (target / source.name).unlink(missing_ok=True)  # A loaded index may have it mapped.
                shutil.copyfile(source, target / source.name)
        metadata = {
            "size": self._size,
            "k1": self.scale.k1,
            "b": self.scale.b,
            "stemmer": self._stem_table.stemmer_version,
        }
        save_index(Path(folder), metadata, {"stems": self._stem_table.serialized})

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        metadata = load_metadata(Path(folder))
        stem_table = StemTable.load(Path(folder), metadata.pop("stemmer", None))
        return cls(Path(folder).absolute() / "lucene", **metadata, stem_table=stem_table)


@lock_jvm()
def _write_index(term_lists: Iterator[list[str]], directory: str) -> None:
    options = ["-input", "", "-index", directory, "-collection", "JsonCollection", "-pretokenized"]
    indexer = load_java_class("io.anserini.index.SimpleIndexer")(
        [*options, "-threads", str(get_thread_count())]
    )
    # Zero-padded ids sort lexicographically in row order.
    documents = (
        json.dumps({"id": f"{row:010}", _FIELD: " ".join(terms)})
        for row, terms in enumerate(term_lists)
        if terms
    )
    try:
        for batch in map(list, batched(documents, _INDEX_BATCH_SIZE)):
            if indexer.addRawDocuments(batch) != len(batch):  # Anserini reports a failure in no other way.
                raise InputError(
                    f"Lucene could not index every text. Free some memory, or space in {directory}."
                )
    finally:
        indexer.close()


def _decode_terms(terms: list[str], term_ids: Ragged) -> Iterator[list[str]]:
    truncated_terms = np.array([term[:_MAX_TERM_LENGTH] for term in terms], object)
    return (truncated_terms[term_ids[row]].tolist() for row in range(len(term_ids)))


@lock_jvm()
def _close_reader(reader: Any) -> None:
    reader.close()


def _register_finalizer(index: LuceneIndex, cleanup: Callable[[], None]) -> None:
    """Run `cleanup` only in this process: an exiting forked child must not delete its parent's index."""
    owner_pid = os.getpid()
    weakref.finalize(index, lambda: cleanup() if os.getpid() == owner_pid else None)


def _load_lucene_class(name: str) -> Any:
    return load_java_class(f"org.apache.lucene.{name}")


def _get_java_exception() -> type[Exception]:
    from jnius import JavaException

    return JavaException
