"""The settings under `retrieval`."""

from typing import Annotated, Literal

from pydantic import Field

from re3sum.options import OMIT_DEFAULT_FROM_KEY, Options, make_component_validator


class RetrievalOptions(Options):
    candidates: int = Field(default=30, ge=1, le=1000, description="Templates retrieved for each text.")
    bm25: bool = Field(default=True, description="Search with BM25.")
    engine: Literal["embedded", "lucene"] = Field(default="embedded", description="The BM25 engine.")
    k1: float = Field(default=1.2, ge=0, description="BM25's term-frequency saturation.")
    b: float = Field(default=0.75, ge=0, le=1, description="BM25's length normalisation.")
    dense: bool = Field(
        default=True, description="Search by sentence vectors. Downloads `retrieval.model` once."
    )
    model: str = Field(
        default="sentence-transformers/all-MiniLM-L6-v2",
        description="A sentence-transformers name or directory.",
    )
    near_copy: float = Field(
        default=0.7, gt=0, le=1, description="The ROUGE-2 F1 from which two sources count as near-duplicates."
    )
    run_file: str = Field(default="", description="A TREC run to use in place of the search.")
    retriever: Annotated[str, make_component_validator("retrieval.retriever")] = Field(
        default="default",
        description="`default` (BM25 and dense search), an entry point or module:Class.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    encoder: Annotated[str, make_component_validator("retrieval.encoder")] = Field(
        default="default",
        description="Of the dense search: `default` (retrieval.model), `none` or a component.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    vectors: str = Field(
        default="",
        description="A Parquet file of precomputed vectors for the dense search.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
