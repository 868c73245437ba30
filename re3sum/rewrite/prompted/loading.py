"""Loads a prompted rewriter with its constraints."""

from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from re3sum.rewrite.constraints.faithfulness import OpenVocabularyConstraint
from re3sum.rewrite.constraints.fitting import deserialize_constraints
from re3sum.rewrite.prompted.base import ChatBackend
from re3sum.rewrite.prompted.options import PromptOptions
from re3sum.rewrite.prompted.rewriter import PromptedRewriter
from re3sum.rewrite.selection.generator import SummaryGenerator


def load_prompted_generator(
    metadata: dict[str, Any], chat_model_directory: Path | None, cache_directory: Path | None
) -> SummaryGenerator:
    options = PromptOptions(**metadata["options"]["prompt"])
    statistics, constraint = deserialize_constraints(metadata)
    get_backend = cache(partial(_create_backend, options.server_model, chat_model_directory))
    rewriter = PromptedRewriter(
        metadata["options"]["templates"], options, statistics, get_backend, cache_directory
    )
    return SummaryGenerator(rewriter, OpenVocabularyConstraint(**asdict(constraint)), statistics)


def _create_backend(server_model: str, chat_model_directory: Path | None) -> ChatBackend:
    if chat_model_directory:
        from re3sum.rewrite.prompted.local_backend import LocalBackend

        return LocalBackend(chat_model_directory)
    from re3sum.rewrite.prompted.server_backend import ServerBackend

    return ServerBackend(server_model)
