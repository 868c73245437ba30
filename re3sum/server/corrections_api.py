"""The routes that list, add, remove and restore corrections: the pairs in the journal."""

import asyncio
from collections.abc import Collection
from concurrent.futures import Executor
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query

from re3sum.corpus.rows import PlainTextRow
from re3sum.errors import InputError
from re3sum.server import review_schemas as schemas
from re3sum.server.limits import ServerLimits
from re3sum.server.reloading import ModelReloader
from re3sum.server.schemas import WRITE_ERRORS, describe_errors
from re3sum.storage.journal import Pair
from re3sum.storage.journal_file import JournalFile
from re3sum.storage.review_store import NotFoundError
from re3sum.text.cleaning import clean_text

_ID_ERRORS = WRITE_ERRORS | describe_errors({404: "An id is unknown, and nothing was changed."})


def create_corrections_router(
    work: Path, model: ModelReloader, limits: ServerLimits, executor: Executor
) -> APIRouter:
    router = APIRouter()

    @router.get("/corrections", responses=describe_errors({422: "A parameter is not valid."}))
    def list_corrections(page: Annotated[schemas.CorrectionQuery, Query()]) -> schemas.CorrectionPage:
        """The added pairs, or the removed ones that can still be restored."""
        journal = JournalFile(work).read_journal()
        pairs = journal.added if page.status == "active" else journal.restorable
        terms = set(clean_text(page.search, "search").casefold().split())
        matches = [pair for pair in reversed(pairs.values()) if _contains_terms(pair, terms)]
        corrections = [
            schemas.StoredCorrection(**pair._asdict()) for pair in matches[page.start :][: page.count]
        ]
        return schemas.CorrectionPage(total=len(matches), corrections=corrections)

    @router.post(
        "/corrections", responses=WRITE_ERRORS | describe_errors({413: f"Over {limits.max_texts:,} pairs."})
    )
    async def add_corrections(body: schemas.NewCorrections) -> schemas.CorrectionIds:
        """Add pairs to the archive, as `pipeline add` does."""
        limits.validate_text_count(len(body.corrections))
        pairs = [PlainTextRow(correction) for correction in body.corrections]
        for index, pair in enumerate(pairs):
            for field in ("source", "summary"):
                if not clean_text(pair[field], f"corrections[{index}]"):
                    raise InputError(f"corrections[{index}]: the {field} is empty, so nothing was added.")
        ids = await asyncio.wrap_future(executor.submit(lambda: model.get_current().add(pairs)))
        return schemas.CorrectionIds(ids=ids)

    @router.post("/corrections/remove", status_code=204, responses=_ID_ERRORS)
    async def remove_corrections(body: schemas.CorrectionIds) -> None:
        """Take corrections out of the archive. A training pair needs `pipeline remove`."""

        def remove_pairs() -> None:
            _validate_ids(body.ids, JournalFile(work).read_journal().added, "It may be removed already.")
            model.get_current().remove(body.ids)

        await asyncio.wrap_future(executor.submit(remove_pairs))

    @router.post("/corrections/restore", status_code=204, responses=_ID_ERRORS)
    def restore_corrections(body: schemas.CorrectionIds) -> None:
        """Put removed corrections back. `pipeline clean` erases them for good."""
        journal_file = JournalFile(work)
        with journal_file.lock_journal() as journal:
            _validate_ids(body.ids, journal.restorable, "It may be restored already, or erased by `clean`.")
            journal_file.append_change([journal.restorable[pair_id] for pair_id in body.ids], [])

    @router.get("/style-rules")
    async def list_style_rules() -> schemas.StyleRuleList:
        """The style rules that were learnt from the corrections."""
        rules = await asyncio.wrap_future(executor.submit(lambda: model.get_current().list_style_rules()))
        return schemas.StyleRuleList.model_validate({"rules": rules})

    return router


def _contains_terms(pair: Pair, terms: Collection[str]) -> bool:
    text = f"{pair.id} {pair.source} {pair.query} {pair.summary}".casefold() if terms else ""
    return all(term in text for term in terms)


def _validate_ids(ids: list[str], known_ids: Collection[str], explanation: str) -> None:
    if unknown_ids := [pair_id for pair_id in ids if pair_id not in known_ids]:
        raise NotFoundError(f"There is no such correction: {unknown_ids[0][:100]!r}. {explanation}")
