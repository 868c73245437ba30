"""The per-call options that the command line, the Python API and the HTTP API share. Imports no torch."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, StringConstraints, ValidationError, field_validator, model_validator

from re3sum.errors import InputError
from re3sum.options import Options
from re3sum.text.cleaning import clean_text
from re3sum.text.phrases import contains_phrase, count_words

MAX_ALTERNATIVES = 20
_MAX_LIST_LENGTH = 50
_CONDITION = re.compile(r"([^<>=]+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)

ShortText = Annotated[str, StringConstraints(max_length=300)]


class Condition(NamedTuple):
    column: str
    operator: str  # One of = != < <= > >=
    value: str


def parse_condition(expression: str) -> Condition:
    if not (match := _CONDITION.fullmatch(expression.strip())):
        raise ValueError(f"{expression!r} is not COLUMN=VALUE. The other operators are != < <= > >=")
    return Condition(match[1], match[2].replace("==", "="), match[3])


class Controls(Options):
    """Requirements on a summary and its precedents. An unmet one is reported in `review_reasons`."""

    alternatives: int = Field(
        default=0,
        ge=0,
        le=MAX_ALTERNATIVES,
        description="The number of different summaries to list. The first is the summary itself.",
    )
    max_characters: int | None = Field(
        default=None, ge=1, description="The maximum length in characters, including spaces and the prefix."
    )
    max_words: int | None = Field(
        default=None, ge=1, description="The maximum number of words, including those of the prefix."
    )
    prefix: ShortText = Field(default="", description="The summary starts with this text.")
    require: tuple[ShortText, ...] = Field(
        default=(), max_length=_MAX_LIST_LENGTH, description="Words or phrases that the summary must contain."
    )
    forbid: tuple[ShortText, ...] = Field(
        default=(), max_length=1_000, description="Words or phrases that the summary must not contain."
    )
    where: tuple[ShortText, ...] = Field(
        default=(),
        max_length=_MAX_LIST_LENGTH,
        description="Conditions on the precedents' columns, such as desk=sport or date>=2024-01-01.",
    )
    min_similarity: float = Field(
        default=0,
        ge=0,
        le=1,
        description="The minimum ROUGE-1 F1 between the text and a precedent's text.",
    )

    @field_validator("require", "forbid", "where", mode="before")
    @classmethod
    def _wrap_string(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("prefix")
    @classmethod
    def _normalize_prefix(cls, prefix: str) -> str:
        return " ".join(clean_text(prefix, "prefix").split())

    @field_validator("require", "forbid")
    @classmethod
    def _normalize_terms(cls, terms: tuple[str, ...]) -> tuple[str, ...]:
        normalized = tuple(dict.fromkeys(" ".join(clean_text(term, "term").split()) for term in terms))
        if "" in normalized:
            raise ValueError("a term is empty")
        return normalized

    @field_validator("where")
    @classmethod
    def _validate_conditions(cls, expressions: tuple[str, ...]) -> tuple[str, ...]:
        for expression in expressions:
            parse_condition(expression)
        return expressions

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        for text in filter(None, (self.prefix, *self.require)):
            if term := next((term for term in self.forbid if contains_phrase(text, term)), None):
                raise ValueError(f"{text!r} is required, but contains the forbidden term {term!r}")
            if self.is_too_long(text):
                raise ValueError(f"{text!r} is required, but exceeds the length limit by itself")
        return self

    def is_too_long(self, text: str) -> bool:
        return (self.max_characters is not None and len(text) > self.max_characters) or (
            self.max_words is not None and count_words(text) > self.max_words
        )

    def replace_prefix(self, prefix: str) -> Self:
        """A copy with one row's prefix. A conflict with the other controls is reported for that row alone."""
        return self.model_copy(update={"prefix": " ".join(prefix.split())})


type ControlsLike = Controls | Mapping[str, Any]


def parse_controls(value: ControlsLike | None) -> Controls:
    """Raise InputError instead of pydantic's ValidationError."""
    try:
        return Controls.model_validate({} if value is None else value)
    except ValidationError as error:
        details = error.errors()[0]
        location = "".join(f".{part}" for part in details["loc"][:1])
        raise InputError(f"controls{location}: {details['msg'].removeprefix('Value error, ')}.") from None


def broadcast_controls(
    value: ControlsLike | Sequence[ControlsLike] | None, text_count: int
) -> list[Controls]:
    if not isinstance(value, list | tuple):
        return [parse_controls(value)] * text_count  # type: ignore[arg-type]
    if len(value) != text_count:
        raise InputError(
            f"There are {text_count:,} texts but {len(value):,} controls. Give one per text, or one for all."
        )
    return list(map(parse_controls, value))
