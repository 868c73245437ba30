"""The step graph of a project's settings."""

from dataclasses import dataclass

from re3sum.errors import InputError
from re3sum.pipeline.graph_builder import GraphBuilder
from re3sum.pipeline.model_steps import (
    add_dev_check_step,
    add_download_steps,
    add_entailment_step,
    add_rerank_steps,
    add_rewrite_and_eval_steps,
)
from re3sum.pipeline.retrieval_steps import add_index_steps, add_prepare_step, add_retrieve_steps
from re3sum.pipeline.steps import Output, Step
from re3sum.storage.project import Project


@dataclass(frozen=True)
class Graph:
    steps: dict[str, Step]  # In topological order.
    bundle: dict[str, Output]  # The files of the published model, by their name in it.

    def select_steps(self, stage: str | None) -> list[Step]:
        required = {name for name, step in self.steps.items() if stage in (None, step.stage)}
        if stage in ("rewrite", "eval"):
            required |= {output.step for output in self.bundle.values()}
        for step in reversed(self.steps.values()):
            if step.name in required:
                required |= {output.step for output in step.inputs.values()}
        return [step for step in self.steps.values() if step.name in required]


def make_graph(project: Project, has_dev_check: bool = False) -> Graph:
    if not project.files.get("train"):
        raise InputError(
            f"{project.work} names no archive. Give `pipeline run` one with --train FILE, or try --example."
        )
    builder = GraphBuilder(project)
    settings = builder.settings
    if settings.rerank.model == "joint" and settings.rewrite.model != "re3sum":
        raise InputError(
            f"A joint reranker needs the re3sum network, but rewrite.model is {settings.rewrite.model}. "
            "Set rerank.model=bilinear, or rewrite.model=re3sum."
        )
    if settings.rewrite.model == "nema" and settings.rewrite.templates:
        raise InputError("The nema network reads no templates. Set rewrite.templates=0.")
    if settings.rewrite.model == "default" and min(settings.rewrite.embedding, settings.rewrite.hidden) < 4:
        raise InputError("The default network needs rewrite.embedding and rewrite.hidden of at least 4.")
    for key, is_set in settings.to_flat("data.incremental", "data.recency").items():
        if is_set and settings.rewrite.model not in ("default", "pretrained"):
            raise InputError(
                f"{key} needs the default or the pretrained rewriter, but rewrite.model is "
                f"{settings.rewrite.model}. Set {key}=false."
            )
    if settings.data.recency and not settings.data.date:
        raise InputError("data.recency needs dates. Name their column in data.date.")
    if settings.retrieval.encoder == "none" and not settings.retrieval.vectors:
        raise InputError("retrieval.encoder is none. Name a file of vectors in retrieval.vectors.")
    add_download_steps(builder)  # First, so that a failed download wastes no time.
    add_prepare_step(builder)
    add_index_steps(builder)
    add_entailment_step(builder)  # After `prepare` has validated the input, and before any training.
    add_retrieve_steps(builder)
    add_rerank_steps(builder)
    add_rewrite_and_eval_steps(builder)
    if has_dev_check:
        add_dev_check_step(builder)
    return Graph(builder.steps, builder.bundle)
