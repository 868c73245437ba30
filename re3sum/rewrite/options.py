"""The settings under `rewrite`, which define the model. `decode` and `entailment` never retrain it."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from re3sum.components import is_user_component
from re3sum.options import OMIT_DEFAULT_FROM_KEY, Options, make_component_validator

DEFAULT_ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
DEFAULT_JUDGE_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"

_MODEL_SETTINGS = {
    "re3sum": ("layers", "copy_template"),
    "nema": ("diversity", "sentences", "sentence_epochs", "gates"),
    "pretrained": ("base_model", "max_tokens", "frozen", "pairs", "lora_rank"),
}
_PAPER_MODEL_FIELDS = ("copy_loss", "input_dropout", "initialization", "training_template")


class RewriteOptions(Options):
    model: Annotated[str, make_component_validator("rewrite.model")] = Field(
        default="default",
        description="`default`, `re3sum`, `nema`, `pretrained`, `prompted`, an entry point or module:Class.",
    )
    templates: int = Field(
        default=3, ge=0, le=30, description="The number of input templates. 0 uses no retrieval."
    )
    embedding: int = Field(default=128, ge=0, description="The embedding size. re3sum, nema: 0 is automatic.")
    hidden: int = Field(
        default=256,
        ge=0,
        multiple_of=2,
        description="The hidden state size. re3sum, nema: 0 is automatic.",
    )
    dropout: float = Field(default=0.3, ge=0, lt=1, description="The dropout rate.")
    least_count: int = Field(default=5, ge=1, description="The minimum frequency of a vocabulary word.")
    vocabulary: int = Field(default=30_000, ge=1, description="The maximum vocabulary size.")
    word_vectors: str = Field(
        default="dense",
        description="The initial embeddings: `dense` (the dense model, if on), `none`, or a vector file.",
    )
    layers: int = Field(default=2, ge=1, le=8, description="re3sum: layers of the encoder and the decoder.")
    diversity: Literal["none", "D1", "SD1", "D2", "SD2"] = Field(
        default="SD2", description="nema: the diversity cell for successive contexts."
    )
    sentences: Literal["none", "skip-thought", "dense"] = Field(
        default="none", description="nema: attend to sentences too, with vectors of this kind."
    )
    sentence_epochs: int = Field(
        default=2, ge=1, description="nema: epochs of Skip-Thought over the archive's texts."
    )
    gates: bool = Field(default=False, description="nema: adaptive gates on every attention.")
    recipe: Literal["scaled", "paper"] = Field(
        default="scaled",
        description="re3sum, nema, bilinear: train as suits the archive's size, or as in the paper.",
    )
    copy_loss: bool = Field(
        default=False,
        description="re3sum, nema: include unknown-word replacement in the loss, which trains copying.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    input_dropout: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        description="re3sum, nema, bilinear: the dropout rate of input words and of embedding features.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    initialization: Literal["uniform", "chrono"] = Field(
        default="uniform",
        description="re3sum, bilinear: the initial weights.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    training_template: Literal["max", "tournament"] = Field(
        default="max",
        description="re3sum: train on the Max template, or on the better of two sampled by retrieval rank.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    copy_template: bool = Field(
        default=True,
        description="re3sum, with copy_loss: copy from the template too, and not only from the text.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    base_model: str = Field(
        default="google/flan-t5-base", description="pretrained: a Hugging Face seq2seq name or directory."
    )
    max_tokens: int = Field(
        default=512, ge=32, description="pretrained: the maximum input length, within the model's own limit."
    )
    frozen: float = Field(
        default=0.75,
        ge=0,
        le=1,
        description="pretrained: the fraction of encoder layers frozen, with the embeddings.",
    )
    pairs: int = Field(
        default=0, ge=0, description="pretrained: the maximum number of training pairs. 0 is all."
    )
    lora_rank: int = Field(
        default=0,
        ge=0,
        description="pretrained: the rank of the low-rank adapters. 0 trains the weights themselves.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )

    def list_active_keys(self) -> list[str]:
        """Return the settings that this model reads. Changing another retrains nothing."""
        if self.model == "prompted" or is_user_component("rewrite.model", self.model):
            return ["rewrite.model", "rewrite.templates"]
        if self.model == "pretrained":
            return [f"rewrite.{name}" for name in ("model", "templates", *_MODEL_SETTINGS["pretrained"])]
        unused = {name for model, names in _MODEL_SETTINGS.items() if model != self.model for name in names}
        unused |= {"recipe", *(_PAPER_MODEL_FIELDS if self.model == "default" else ())}
        return [f"rewrite.{name}" for name in type(self).model_fields if name not in unused]


class DecodeOptions(Options):
    beam: int = Field(default=8, ge=1, le=100, description="The beam size.")
    guard: bool = Field(
        default=True, description="Allow only supported, whole amounts, identifiers and names."
    )
    choice: Literal["consensus", "likeliest"] = Field(
        default="consensus",
        description="Rank hypotheses by expected ROUGE (minimum Bayes risk) or by probability.",
    )
    entailment: bool = Field(
        default=True,
        description="Check each summary against its text, if the model has an entailment model.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    templates: bool = Field(
        default=True,
        description="Give the rewriter the retrieved templates. If false, it reads only a chosen one.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    constraints: Annotated[str, make_component_validator("decode.constraints")] = Field(
        default="",
        description="Your own constraints: entry points or module:Class, separated by `;`.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    review_threshold: float | Literal["auto"] = Field(
        default="auto",
        description="Flag a confidence below this. `auto` is 0.45, within 0.75 to 0.9 times dev ROUGE-1.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )

    @field_validator("review_threshold")
    @classmethod
    def _validate_review_threshold(cls, value: float | str) -> float | str:
        if not isinstance(value, str) and not 0 <= value <= 1:
            raise ValueError("give a number from 0 to 1, or auto")
        return value


class EntailmentOptions(Options):
    model: str = Field(
        default="auto",
        min_length=1,
        description="The NLI model that checks summaries: a Hugging Face name, a directory or `none`. "
        "`auto` is a 280 MB download if the dense model is downloaded too, else `none`.",
    )
    judge_model: str = Field(
        default="auto",
        min_length=1,
        description="Another NLI model, for the contradiction rate in `compare`. `auto` is "
        "a 370 MB download if `entailment.model` is downloaded too, else `none`.",
    )
