"""The settings under `rerank`."""

from typing import Annotated, Literal

from pydantic import Field

from re3sum.options import OMIT_DEFAULT_FROM_KEY, Options, make_component_validator


class RerankOptions(Options):
    model: Annotated[str, make_component_validator("rerank.model")] = Field(
        default="default",
        description="`default`, Re3Sum's `bilinear`, the same trained with the rewriter (`joint`), `none`, "
        "an entry point or module:Class.",
    )
    loss: Literal["pointwise", "listwise"] = Field(
        default="pointwise",
        description="bilinear, joint: the paper's loss, or that plus a listwise and a contrastive loss.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    epochs: int = Field(
        default=0, ge=0, description="Epochs of a separately trained reranker. 0 is automatic."
    )
    run_file: str = Field(default="", description="A TREC run whose scores replace the reranker's.")
