"""The routes of the JSON API."""

import asyncio
from concurrent.futures import Executor
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request

from re3sum.corpus.records import make_records
from re3sum.server import schemas
from re3sum.server.batching import RequestBatcher
from re3sum.server.limits import ServerLimits
from re3sum.server.reloading import ExamplesReloader, ModelReloader
from re3sum.server.schemas import RequestRow
from re3sum.summarizer.output_rows import format_alternatives
from re3sum.summarizer.results import Template
from re3sum.text.cleaning import clean_text
from re3sum.text.excerpts import fit_sources


def create_api_router(
    model: ModelReloader,
    examples: ExamplesReloader,
    limits: ServerLimits,
    executor: Executor,
    read_only: bool,
) -> APIRouter:
    """`executor` has a single thread, and only that thread accesses `model`."""

    def summarize_rows(rows: list[RequestRow], explain: bool) -> list[dict[str, Any]]:
        summarizer = model.get_current()
        texts, queries, templates, controls = zip(*rows, strict=True) if rows else [()] * 4
        summaries = summarizer.summarize(texts, queries, templates, explain=explain, controls=controls)
        excerpts = (_find_excerpt(row, summarizer.settings.data.max_words) for row in rows)
        return [
            vars(summary)
            | {"summary": summary.text, "excerpt": excerpt, "alternatives": format_alternatives(summary)}
            for summary, excerpt in zip(summaries, excerpts, strict=True)
        ]

    def rank_templates(rows: list[RequestRow]) -> list[list[Template]]:
        return model.get_current().templates([row.text for row in rows], [row.query for row in rows])

    def parse_rows(body: schemas.TemplatesRequest) -> list[RequestRow]:
        limits.validate_text_count(len(rows := body.to_rows()))
        return rows

    summary_batchers = {
        explain: RequestBatcher(partial(summarize_rows, explain=explain), executor)
        for explain in (False, True)
    }
    template_batcher = RequestBatcher(rank_templates, executor)
    router = APIRouter()
    post_errors = schemas.describe_errors(
        {
            413: f"Over {limits.max_bytes:,} bytes or {limits.max_texts:,} texts.",
            422: "The request is not valid.",
            503: f"{limits.max_queue:,} requests are waiting already. Try again after `Retry-After` seconds.",
        }
    )
    examples_errors = schemas.describe_errors(
        {404: "There are no scored rows.", 422: "A parameter is not valid."}
    )

    # The routes' `name` sets their OpenAPI operation id, on which generated clients depend.
    @router.post("/summarize", name="summarize", responses=post_errors)
    async def summarize_texts(body: schemas.SummarizeRequest, request: Request) -> schemas.Summaries:
        """One summary for each text, with its confidence and the templates behind it."""
        summaries = await summary_batchers[body.explain].submit(parse_rows(body), request.is_disconnected)
        return schemas.Summaries.model_validate({"summaries": summaries})

    @router.post("/templates", name="templates", responses=post_errors)
    async def list_templates(body: schemas.TemplatesRequest, request: Request) -> schemas.TemplateLists:
        """Each text's ranked templates, with their sources and predicted ROUGE."""
        rankings = await template_batcher.submit(parse_rows(body), request.is_disconnected)
        return schemas.TemplateLists.model_validate({"templates": rankings})

    @router.get("/examples", name="scored_examples", responses=examples_errors)
    def list_examples(
        order: Annotated[Literal["best", "worst"], Query(description="By the summary's ROUGE-1.")] = "best",
        start: Annotated[int, Query(ge=0, description="Rows to skip.")] = 0,
        count: Annotated[int, Query(ge=1, le=100, description="Rows to return, up to 100.")] = 10,
    ) -> schemas.ExamplePage:
        """The last run's scored rows, with the First, Rerank, Max and Optimal templates."""
        if (scored := examples.get_current()) is None:
            raise HTTPException(
                404, "There are no scored rows here. `pipeline run` makes them, and an export has none."
            )
        rows = scored.get_page(order, start, count)
        return schemas.ExamplePage(split=scored.split, total=len(scored), invented=scored.invented, rows=rows)

    @router.get("/model", name="model_facts")
    async def get_model_info() -> schemas.ModelInfo:
        """The model that is being served."""

        def describe_model() -> schemas.ModelInfo:
            summarizer = model.get_current()
            template_count = summarizer.settings.rewrite.templates
            return schemas.ModelInfo(
                pairs=len(summarizer),
                templates_read=template_count,
                confidence_calibrated=summarizer.confidence_calibrated,
                read_only=read_only,
            )

        return await asyncio.wrap_future(executor.submit(describe_model))

    return router


def _find_excerpt(row: RequestRow, max_words: int) -> str | None:
    """The sentences that the model reads of `row.text`, or None if it reads the whole text."""
    if len(row.text) <= max_words:
        return None
    records = make_records([clean_text(row.text, "texts")], queries=[clean_text(row.query, "queries")])
    records, reduced_count = fit_sources(records, max_words)
    return records["source"][0].as_py() if reduced_count else None
