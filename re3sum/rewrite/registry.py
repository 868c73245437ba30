"""Loads a saved rewriter of any type, with the models that select among its hypotheses."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from re3sum.components import ComponentLoader, is_user_component
from re3sum.neural.weights import load_metadata
from re3sum.rewrite.base import Rewriter
from re3sum.rewrite.constraints.fitting import deserialize_constraints
from re3sum.rewrite.papers.model import PaperModel
from re3sum.rewrite.papers.rewriter import PaperRewriter
from re3sum.rewrite.prompted.loading import load_prompted_generator
from re3sum.rewrite.selection.calibration import Calibration
from re3sum.rewrite.selection.generator import SummaryGenerator
from re3sum.rewrite.selection.verification import ClaimVerifier
from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.rewrite.seq2seq.rewriter import Seq2SeqRewriter

if TYPE_CHECKING:
    from re3sum.rewrite.pretrained.rewriter import PretrainedRewriter


def load_rewriter(directory: Path) -> "Seq2SeqRewriter | PretrainedRewriter":
    model_type = load_metadata(directory)["options"]["model"]
    if model_type == "pretrained":
        from re3sum.rewrite.pretrained.rewriter import PretrainedRewriter

        return PretrainedRewriter.load(directory)
    if model_type == "default":
        return Seq2SeqRewriter(Seq2SeqModel.load(directory))
    return PaperRewriter(PaperModel.load(directory))


def load_generator(
    rewriter_directory: Path,
    calibration_path: Path | None = None,
    entailment_directory: Path | None = None,
    *,
    model_name: str = "default",
    constraint_names: str = "",
    loader: ComponentLoader | None = None,
    chat_model_directory: Path | None = None,
    response_cache_directory: Path | None = None,
) -> SummaryGenerator:
    """The names are the values of `rewrite.model` and `decode.constraints`."""
    loader = loader or ComponentLoader()
    if is_user_component("rewrite.model", model_name):
        rewriter = loader.load_component("rewrite.model", model_name, rewriter_directory)
        generator = _attach_constraints(rewriter, rewriter_directory)
    elif (metadata := load_metadata(rewriter_directory))["options"]["model"] == "prompted":
        generator = load_prompted_generator(metadata, chat_model_directory, response_cache_directory)
    else:
        generator = create_generator(load_rewriter(rewriter_directory))
    generator = replace(
        generator, extra_constraints=loader.create_components("decode.constraints", constraint_names)
    )
    if calibration_path:
        generator = replace(generator, calibration=Calibration.load(calibration_path))
    if entailment_directory:
        from re3sum.neural.entailment import EntailmentModel

        generator = replace(generator, verifier=ClaimVerifier(EntailmentModel.load(entailment_directory)))
    return generator


def create_generator(rewriter: "Seq2SeqRewriter | PretrainedRewriter") -> SummaryGenerator:
    """Return a generator with only what the rewriter's own model holds."""
    model = rewriter.model
    return SummaryGenerator(
        rewriter,
        model.constraint,
        model.statistics,
        Calibration.from_training_results(model.training_results),
    )


def _attach_constraints(rewriter: Rewriter, directory: Path) -> SummaryGenerator:
    """For a rewriter whose `model.json` has only the constraints."""
    statistics, constraint = deserialize_constraints(load_metadata(directory))
    return SummaryGenerator(rewriter, constraint, statistics)
