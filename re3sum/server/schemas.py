"""The API's request and response models. Their descriptions go into the OpenAPI document and /docs."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from re3sum.errors import InputError
from re3sum.reporting.examples import Example
from re3sum.rewrite.base import ReviewReason
from re3sum.summarizer.controls import Controls

# One query or template can be repeated for every text of a request, so its length is limited.
ShortText = Annotated[str, Field(max_length=10_000)]
# Only one validation error is reported, so validation stops at the first.
Texts = Annotated[list[str], Field(fail_fast=True)] | str
ShortTexts = Annotated[list[ShortText], Field(fail_fast=True)] | ShortText
_NO_CONTROLS = Controls()


class RequestRow(NamedTuple):
    """One text of a request."""

    text: str
    query: str
    template: str
    controls: Controls


class TemplatesRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    texts: Texts = Field(description="The texts, or one text.")
    queries: ShortTexts = Field(default="", description='One for each text, or one for all. "" is none.')

    def to_rows(self) -> list[RequestRow]:
        texts = [self.texts] if isinstance(self.texts, str) else self.texts
        columns: list[list[Any]] = [texts]
        for name, default in (("queries", ""), ("templates", ""), ("controls", _NO_CONTROLS)):
            values = getattr(self, name, default)
            columns.append(values if isinstance(values, list) else [values] * len(texts))
            if len(columns[-1]) != len(texts):
                raise InputError(
                    f"There are {len(texts):,} texts but {len(columns[-1]):,} {name}. "
                    "Give one for each text, or one for all."
                )
        return list(map(RequestRow, *columns))


class SummarizeRequest(TemplatesRequest):
    templates: ShortTexts = Field(
        default="", description='To rewrite with: one for each text, or one for all. "" retrieves them.'
    )
    explain: bool = Field(default=False, description="Also return each word's origin and attention.")
    controls: Annotated[list[Controls], Field(fail_fast=True)] | Controls = Field(
        default_factory=Controls, description="One for each text, or one for all."
    )


class AttributeModel(BaseModel):
    """A response model that is validated from the attributes of the library's result."""

    model_config = ConfigDict(from_attributes=True)


class Template(AttributeModel):
    id: str = Field(description='The archived pair, or "" for a template from the request.')
    summary: str = Field(description="The template itself.")
    score: float = Field(description="Predicted ROUGE in 0..1: the mean of ROUGE-1 and ROUGE-2 F1.")
    retrieval_rank: int = Field(description="From 1, or 0 for a template from the request.")
    source: str = Field(description="The archived text that it summarises.")
    query: str = Field(description="The archived pair's query.")


class _Word(AttributeModel):
    text: str = Field(description="The word or punctuation mark.")
    glued: bool = Field(description="Whether it follows the previous word without a space.")


class ReadWord(_Word):
    part: Literal["query", "source", "template"] = Field(description="The part of the input that has it.")
    sentence: int = Field(description="Its sentence, from 0. The query and each template are one sentence.")


class WrittenWord(_Word):
    origin: Literal["text", "template", "vocabulary"] = Field(
        description="The first of these that has the word. The query counts as text."
    )
    attention: list[float] = Field(description="The attention weight, in 0..1, on each word of `read`.")
    sentence_attention: list[float] = Field(description="The attention weight, in 0..1, on each sentence.")


class Explanation(AttributeModel):
    read: list[ReadWord] = Field(description="The rewriter's input, word by word.")
    written: list[WrittenWord] = Field(description="The summary, word by word.")


class Alternative(BaseModel):
    summary: str = Field(description="One of the different summaries.")
    confidence: float = Field(description="Its expected ROUGE-1 F1, in 0..1.")


class Summary(BaseModel):
    summary: str = Field(description='The summary, or "" for a blank text.')
    confidence: float = Field(description="The expected ROUGE-1 F1, in 0..1.")
    needs_review: bool = Field(description="Whether `review_reasons` has any entry.")
    review_reasons: list[ReviewReason] = Field(description="Why a person should read it before it is used.")
    templates: list[Template] = Field(description="Those that the rewriter read, best first.")
    alternatives: list[Alternative] = Field(
        description="With `controls.alternatives`. The first is `summary`."
    )
    style_rules: list[str] = Field(description="The learnt style rules that changed the summary.")
    explanation: Explanation | None = Field(description="With `explain`, if the model can give one.")
    excerpt: str | None = Field(description="What the model read of a text over `data.max_words`, else null.")


class Summaries(BaseModel):
    summaries: list[Summary] = Field(description="One for each text, in order.")


class TemplateLists(BaseModel):
    templates: list[list[Template]] = Field(description="Each text's candidates, best predicted first.")


class ExamplePage(BaseModel):
    split: str = Field(description="`test`, or `dev` if the run was scored on that.")
    total: int = Field(description="The number of rows on all pages.")
    invented: bool = Field(description="Whether they are the model-written example data.")
    rows: list[Example] = Field(description="The rows of this page, in the requested order.")


class ModelInfo(BaseModel):
    pairs: int = Field(description="The current number of pairs in the archive.")
    templates_read: int = Field(description="The number of templates that the rewriter reads.")
    confidence_calibrated: bool = Field(description="Whether dev had enough rows to fit the confidence.")
    read_only: bool = Field(description="Whether the writing routes are switched off.")


class Health(BaseModel):
    status: str = Field(description="Always `ok`.")


class ErrorResponse(BaseModel):
    detail: str = Field(description="The cause of the error, and the remedy.")


def describe_errors(descriptions: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {
        status_code: {"model": ErrorResponse, "description": description}
        for status_code, description in descriptions.items()
    }


WRITE_ERRORS = describe_errors(
    {403: "The server is read-only, or the request is from another origin.", 422: "The request is not valid."}
)
