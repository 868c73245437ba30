"""The training steps of users' components, and of any rewriter that does not train."""

import json
from pathlib import Path
from typing import Any

from re3sum.components import COMPONENT_DIRECTORY
from re3sum.neural.weights import METADATA_FILE
from re3sum.pipeline.stages.training_data import load_training_batches
from re3sum.pipeline.steps import StepContext
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.constraints.fitting import fit_constraints, serialize_constraints


def train_reranker(context: StepContext) -> None:
    directory = context.directory / "reranker"
    reranker = context.loader.create_component("rerank.model", context.settings.rerank.model)
    _train_component(reranker, *load_training_batches(context), directory)
    (directory / METADATA_FILE).write_text(json.dumps({"kind": "component"}))


def train_rewriter(context: StepContext) -> None:
    batch, dev = load_training_batches(context)
    rewriter = context.loader.create_component("rewrite.model", context.settings.rewrite.model)
    _train_component(rewriter, batch, dev, context.directory / "rewriter")
    save_constraints(context, batch)


def save_constraints(context: StepContext, batch: RetrievalBatch, **extra_options: Any) -> None:
    """Write the rewriter's `model.json`, with the constraints fitted to the training rows in `batch`."""
    metadata = {"options": context.settings.rewrite.model_dump() | extra_options, "findings": {}}
    path = context.directory / "rewriter" / METADATA_FILE
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(metadata | serialize_constraints(*fit_constraints(batch.corpus))))


def _train_component(
    component: Any, batch: RetrievalBatch, dev: RetrievalBatch | None, directory: Path
) -> None:
    (directory / COMPONENT_DIRECTORY).mkdir(parents=True, exist_ok=True)
    if hasattr(component, "train_model"):
        component.train_model(batch, dev)
        component.save_model(directory / COMPONENT_DIRECTORY)
