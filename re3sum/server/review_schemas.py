"""The request and response models of the review and correction routes."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from re3sum.server.schemas import Alternative, AttributeModel, ShortText, Template
from re3sum.server.support_marks import SupportMark
from re3sum.storage.review_store import RowStatus
from re3sum.summarizer.controls import Controls

MAX_INTEGER = 2**53  # Exact in JavaScript, and within SQLite's range.
RowNumber = Annotated[int, Field(ge=1, le=MAX_INTEGER)]
DownloadFormat = Literal["csv", "tsv", "xlsx", "jsonl", "json", "parquet", "txt"]


class _RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PageQuery(_RequestModel):
    start: int = Field(default=0, ge=0, le=MAX_INTEGER, description="Rows to skip.")
    count: int = Field(default=10, ge=1, le=100, description="Rows to return, up to 100.")


class UploadQuery(_RequestModel):
    name: str = Field(
        pattern=r"^[^/\\\x00-\x1f]+$", max_length=255, description="The file's name, with its extension."
    )
    controls: str = Field(default="{}", description="`Controls` for every row, as a JSON object.")
    source: str = Field(default="", description="The column of texts, as `data.source`.")
    query: str = Field(default="", description="The column of queries, as `data.query`.")
    id: str = Field(default="", description="The column of ids, as `data.id`.")
    prefix: str = Field(default="", description="The column with each row's prefix.")
    encoding: str = Field(default="utf-8", description="The encoding of a text format, as `data.encoding`.")


class RowCounts(BaseModel):
    rows: int = Field(description="All rows of the file.")
    queued: int = Field(description="Rows that wait for a suggestion, or for an updated one.")
    pending: int = Field(description="Rows without a decision.")
    needs_review: int = Field(description="Pending rows whose suggestion has a reason for review.")
    reviewed: int = Field(description="Rows with a decision.")
    stale: int = Field(description="Pending rows whose suggestion is older than the archive or the model.")


class Upload(BaseModel):
    id: int = Field(description="Identifies the upload in the other routes.")
    name: str = Field(description="The file's name.")
    format: str = Field(description="The default format of the download.")
    created_at: str = Field(description="The time of the upload, in ISO 8601.")
    controls: Controls = Field(description="The controls for every row.")
    counts: RowCounts = Field(description="The progress.")


class UploadList(BaseModel):
    uploads: list[Upload] = Field(description="Newest first.")


class RowQuery(PageQuery):
    status: Literal["pending", "reviewed"] = Field(default="pending", description="The rows to list.")


class Suggestion(AttributeModel):
    summary: str = Field(description="The model's summary.")
    confidence: float = Field(description="The expected ROUGE-1 F1, in 0..1.")
    review_reasons: list[str] = Field(description="As in `Summary`.")
    alternatives: list[Alternative] = Field(description="As in `Summary`, once the row has been opened.")
    error: str = Field(description='Why there is no summary, or "".')


class Row(AttributeModel):
    number: int = Field(description="The position in the file, from 1.")
    id: str = Field(description="The row's id in the download.")
    source: str = Field(description="The text.")
    query: str = Field(description='The query, or "".')
    status: RowStatus = Field(description="`empty` rows have no text. `clean` makes rows `erased`.")
    revision: int = Field(description="Send it with a decision. Each decision increments it.")
    summary: str = Field(description='The reviewer\'s summary, or "" before a decision.')
    suggestion: Suggestion | None = Field(description="Null until it is generated.")


class RowPage(BaseModel):
    rows: list[Row] = Field(description="Pending rows, the most doubtful first, or reviewed rows by number.")


class OpenRequest(_RequestModel):
    reviewer: str = Field(max_length=100, description="Any name. Each has one open row, which others skip.")
    number: RowNumber | None = Field(default=None, description="The row, or null for the next pending one.")
    skip: list[RowNumber] = Field(default=[], fail_fast=True, description="Rows that must not be the next.")


class OpenedRow(BaseModel):
    row: Row | None = Field(description="Null if no pending row is left.")
    spans: list[list[tuple[str, SupportMark | None]]] = Field(
        default=[],
        description="Each alternative, or else the suggestion, in spans. The marks are `unsupported` or "
        "`cut` for an amount or identifier, and `new_word` for another word that the text lacks.",
    )
    templates: list[Template] = Field(default=[], description="Those behind a pending row's suggestion.")
    is_open_elsewhere: bool = Field(default=False, description="Whether another reviewer has it open.")


class DecisionRequest(_RequestModel):
    summary: ShortText = Field(description="The suggestion, an alternative or the reviewer's own summary.")
    revision: int = Field(description="The row's `revision` when the reviewer read it.")


class AcceptanceDay(BaseModel):
    date: str = Field(description="In the server's time zone.")
    accepted: int = Field(description="Rows whose suggestion was saved unchanged.")
    alternative: int = Field(description="Rows for which another alternative was saved.")
    edited: int = Field(description="Rows for which the reviewer wrote the summary.")
    rate: float = Field(description="The fraction of the day's rows that are `accepted`.")


class Acceptance(BaseModel):
    days: list[AcceptanceDay] = Field(description="The days with a decision, oldest first.")


class CorrectionQuery(PageQuery):
    status: Literal["active", "removed"] = Field(default="active", description="The corrections to list.")
    search: str = Field(default="", max_length=1_000, description="Words that must all occur, in any case.")


class StoredCorrection(BaseModel):
    id: str = Field(description="The pair's id in the archive.")
    source: str = Field(description="The text.")
    query: str = Field(description='The query, or "".')
    summary: str = Field(description="The summary.")


class Correction(_RequestModel):
    id: str = Field(default="", description='A known id replaces that pair. "" derives it from the text.')
    source: str = Field(description="The text.")
    query: ShortText = Field(default="", description='The query, or "".')
    summary: ShortText = Field(description="The summary.")


class CorrectionPage(BaseModel):
    total: int = Field(description="The number of matching corrections on all pages.")
    corrections: list[StoredCorrection] = Field(description="Those of this page, the last changed first.")


class StyleRule(AttributeModel):
    description: str = Field(description="The change that it makes to suggestions.")
    pair_ids: list[str] = Field(description="The corrections from which it was learnt.")


class StyleRuleList(BaseModel):
    rules: list[StyleRule] = Field(description="The rules that apply now.")


class NewCorrections(_RequestModel):
    corrections: list[Correction] = Field(min_length=1, fail_fast=True, description="The pairs to add.")


class CorrectionIds(_RequestModel):
    ids: list[str] = Field(min_length=1, fail_fast=True, description="The ids of corrections.")
