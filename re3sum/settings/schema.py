"""All settings, by dotted key such as `decode.beam`."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic.fields import FieldInfo

from re3sum.corpus.layout import Layout
from re3sum.errors import InputError
from re3sum.neural.options import TrainOptions
from re3sum.options import OMIT_DEFAULT_FROM_KEY, Options
from re3sum.rerank.options import RerankOptions
from re3sum.retrieval.options import RetrievalOptions
from re3sum.rewrite.options import DecodeOptions, EntailmentOptions, RewriteOptions
from re3sum.rewrite.prompted.options import PromptOptions


class DataOptions(Options):
    source: str = Field(default="", description="The column of texts, or `A,B,C` to join several.")
    summary: str = Field(default="", description="The column of summaries.")
    query: str = Field(default="", description="The column of queries, or `none`.")
    id: str = Field(default="", description="The column of ids, or `none` to number the rows.")
    date: str = Field(
        default="", description="A column of dates, which makes the automatic split one by time."
    )
    encoding: str = Field(default="utf-8", description="The encoding of text files.")
    max_words: int = Field(
        default=400, ge=10, le=10_000, description="Longer texts are reduced to an excerpt."
    )
    seed: int = Field(default=0, ge=0, description="For the automatic split.")
    folds: int = Field(default=0, ge=0, description="Cross-validate the training files in this many folds.")
    fold: int = Field(default=1, ge=1, description="The fold to test on, from 1.")
    journal: bool = Field(default=False, description="Train and evaluate with the pairs from `add` too.")
    recency: bool = Field(
        default=False,
        description="End the rewriter's training on the newest tenth of the pairs, by `data.date`.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )
    incremental: bool = Field(
        default=False,
        description="Continue the rewriter's training on the pairs from `add`, and retrain nothing else.",
        json_schema_extra=OMIT_DEFAULT_FROM_KEY,
    )

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except (LookupError, ValueError):
            raise ValueError("name an encoding such as utf-8, utf-16 or cp1252") from None
        return name

    @property
    def layout(self) -> Layout:
        return Layout(self.id, self.source, self.summary, self.query, self.date, encoding=self.encoding)


class EvalOptions(Options):
    split: Literal["test", "dev"] = Field(
        default="test", description="The rows to summarise and score. Tune on `dev`."
    )


class Settings(Options):
    data: DataOptions = DataOptions()
    retrieval: RetrievalOptions = RetrievalOptions()
    rerank: RerankOptions = RerankOptions()
    rewrite: RewriteOptions = RewriteOptions()
    prompt: PromptOptions = PromptOptions()
    train: TrainOptions = TrainOptions()
    decode: DecodeOptions = DecodeOptions()
    entailment: EntailmentOptions = EntailmentOptions()
    eval: EvalOptions = EvalOptions()

    @model_validator(mode="after")
    def _validate_retrieval(self) -> Self:
        retrieval = self.retrieval
        if retrieval.retriever == "default" and not (retrieval.bm25 or retrieval.dense):
            raise ValueError("retrieval.bm25 and retrieval.dense are both false; set one of them to true")
        if not retrieval.dense and (retrieval.vectors or retrieval.encoder != "default"):
            raise ValueError("retrieval.encoder and retrieval.vectors need retrieval.dense=true")
        return self

    @classmethod
    def from_flat(cls, values: Mapping[str, Any], location: str = "The settings") -> Self:
        validate_keys(values, location)
        groups: dict[str, dict[str, Any]] = {}
        for key, value in values.items():
            group, _, name = key.partition(".")
            groups.setdefault(group, {})[name] = value
        try:
            return cls.model_validate(groups)
        except ValidationError as error:
            detail = error.errors()[0]
            prefix = (
                f"{'.'.join(map(str, detail['loc']))} cannot be {detail['input']!r}. "
                if detail["loc"]
                else ""
            )
            message = detail["msg"].removeprefix("Value error, ").replace("Input should", "It should")
            raise InputError(
                f"{location}: {prefix}{message[0].upper() if prefix else message[0]}{message[1:]}."
            ) from None

    def to_flat(self, *names: str) -> dict[str, Any]:
        """Return the values by dotted key: all of them, or only the keys and groups in `names`."""
        values = flatten_groups(self.model_dump())
        return {
            key: value for key, value in values.items() if not names or {key, key.split(".")[0]} & {*names}
        }

    def to_key_values(self, *names: str) -> dict[str, Any]:
        """Like `to_flat`, for a cache key: without the defaults of settings newer than format 1."""
        return {
            key: value
            for key, value in self.to_flat(*names).items()
            if (field := self._get_field(key)).json_schema_extra != OMIT_DEFAULT_FROM_KEY
            or value != field.default
        }

    def _get_field(self, key: str) -> FieldInfo:
        group, name = key.split(".")
        return type(getattr(self, group)).model_fields[name]

    def describe_keys(self) -> Iterator[tuple[str, Any, str]]:
        """Yield (key, value, description) for each setting."""
        for key, value in self.to_flat().items():
            field = self._get_field(key)
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            yield (
                key,
                value,
                f"{field.description}" + f" One of {', '.join(map(str, choices))}." * bool(choices),
            )


def flatten_groups(groups: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in groups.items():
        if isinstance(value, Mapping):
            values |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            values[name] = value
    return values


def validate_keys(keys: Iterable[str], location: str) -> None:
    valid_keys = list(Settings().to_flat())
    for key in keys:
        if key not in valid_keys:
            same_name_keys = [
                other for other in valid_keys if other.partition(".")[2] == key.rpartition(".")[2]
            ]
            suggestions = same_name_keys or get_close_matches(key, valid_keys, 1, 0.5)
            message = (
                f"Did you mean {' or '.join(suggestions)}?"
                if suggestions
                else "`pipeline settings` lists them."
            )
            raise InputError(f"{location}: there is no setting {key!r}. {message}")


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        key, separator, value = map(str.strip, assignment.partition("="))
        if not separator:
            raise InputError(f"--set {assignment} has no value. Give KEY=VALUE, such as decode.beam=3.")
        values[key] = value
    validate_keys(values, "--set")
    return values
