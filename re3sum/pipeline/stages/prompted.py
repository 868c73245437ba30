"""The steps of the `prompted` preset, and its part of `eval`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from re3sum.errors import InputError
from re3sum.pipeline.stages.components import save_constraints
from re3sum.pipeline.stages.training_data import load_training_batches
from re3sum.pipeline.steps import StepContext
from re3sum.progress import log
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.retrieval.candidates import Candidates
from re3sum.rewrite.prompted.example_selection import order_by_coverage
from re3sum.rewrite.prompted.options import DEFAULT_CHAT_MODEL


def fetch_chat_model(context: StepContext) -> None:
    from re3sum.neural.model_download import copy_model_files, get_first_line
    from re3sum.rewrite.prompted.local_backend import LocalBackend

    name = context.files.get("prompt.model", [context.settings.prompt.model])[0]
    if name == DEFAULT_CHAT_MODEL:
        log.info(f"  Fetching {name} (3.4 GB).")
    copy_model_files(name, context.directory / "chat-model", "prompt.model")
    try:
        LocalBackend(context.directory / "chat-model").validate_model()
    except Exception as error:  # Each file format and chat template has error types of its own.
        raise InputError(
            f"prompt.model: {name!r} cannot be used. Choose a chat model that accepts a system message and "
            f"needs no code of its own. ({get_first_line(error)})"
        ) from error


def save_prompt_options(context: StepContext) -> None:
    """Takes the place of training. `prompt.model` is not saved, as it can be a local path."""
    batch, _ = load_training_batches(context)
    save_constraints(context, batch, prompt=context.settings.prompt.model_dump(exclude={"model"}))


def iterate_example_variants(
    texts: pa.Table, archive: pa.Table, reranked: Candidates, example_count: int
) -> Iterator[tuple[str, Candidates]]:
    """The ways to choose examples that are not among the five template types."""
    order = order_by_coverage(RetrievalBatch.for_inference(texts, archive, reranked), example_count)
    yield "none", reranked.drop_masked(np.ones(reranked.rows.shape, bool))
    yield "top", reranked
    yield "set", reranked.apply_order(order)
