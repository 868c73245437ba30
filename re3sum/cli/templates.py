"""`pipeline templates`."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from re3sum.cli.options import json_option, overwrite_option, trust_option, work_option
from re3sum.errors import InputError
from re3sum.reporting.tables import align_columns, replace_control_characters

if TYPE_CHECKING:
    from re3sum.reporting.browsing import Listing

_SPLITS = ("train", "dev", "test")
_DEFAULT_TEXT_COUNT = 3
_DEFAULT_TEMPLATE_COUNT = 10


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--split", type=click.Choice(_SPLITS), help="Default: test; with --trec, all three.")
@click.option("--text", "texts", multiple=True, help="A new text, in place of the rows of a split.")
@click.option("--query", default="", help="The query for --text.")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help=f"Templates for each text. Default: {_DEFAULT_TEMPLATE_COUNT}; all in JSON.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help=f"Texts, without ids. Default: {_DEFAULT_TEXT_COUNT}; all in JSON.",
)
@click.option("--sources", is_flag=True, help="Show each template's own text.")
@click.option(
    "--trec", metavar="FILE", type=click.Path(path_type=Path), help="Write the lists as a TREC run."
)
@click.option("--retrieved", is_flag=True, help="With --trec: the lists and scores before reranking.")
@overwrite_option
@json_option
@trust_option
@work_option
def templates(
    ids: tuple[str, ...],
    split: str | None,
    texts: tuple[str, ...],
    query: str,
    top: int | None,
    limit: int | None,
    sources: bool,
    trec: Path | None,
    retrieved: bool,
    overwrite: bool,
    as_json: bool,
    trusted_components: tuple[str, ...],
    work: Path,
) -> None:
    """The ranked templates of some texts, with their predicted ROUGE and the words that they share."""
    from re3sum.pipeline.results import Results
    from re3sum.reporting.browsing import Listing, iterate_listings, write_trec
    from re3sum.storage.output_files import protect_output

    listings: Iterable[Listing]
    if texts and ids:
        raise InputError("Give either ids or --text.")
    if (query and not texts) or (retrieved and not trec):
        raise InputError("--query goes with --text, and --retrieved with --trec FILE. Add that, or omit it.")
    if trec:
        if texts or ids or limit or as_json or sources:
            raise InputError("--trec writes whole splits. Give it only --split, --top and --retrieved.")
        stage = "retrieve" if retrieved else "rerank"
        with protect_output(trec, "templates --trec", work, overwrite):
            text_count = write_trec(Results.open(work), [split] if split else _SPLITS, stage, top, trec)
        click.echo(f"Wrote the lists of {text_count:,} texts to {trec}.")
        return
    if texts:
        from re3sum.summarizer.api import Summarizer

        summarizer = Summarizer.load(work, trusted_components=trusted_components)
        results = zip(texts, summarizer.templates(texts, query), strict=True)
        listings = [
            Listing(str(number), text, query, "", ranked_templates)
            for number, (text, ranked_templates) in enumerate(results, 1)
        ]
    else:
        listings = iterate_listings(
            Results.open(work), split or "test", ids, limit or (None if as_json else _DEFAULT_TEXT_COUNT)
        )
    for listing in listings:
        if as_json:
            keys = ["id", "summary", "retrieval_rank", "score", *["source"] * sources]
            candidates = [
                {key: getattr(template, key) for key in keys} for template in listing.templates[:top]
            ]
            click.echo(json.dumps({"id": listing.id, "candidates": candidates}, ensure_ascii=False))
        else:
            click.echo(_format_listing(listing, top or _DEFAULT_TEMPLATE_COUNT, sources))
    if not as_json:
        style = "bold" if sys.stdout.isatty() else "between *stars*"
        click.echo(f"Score is the predicted ROUGE, Found the retrieval rank. Words of the text are {style}.")


def _format_listing(listing: "Listing", top: int, sources: bool) -> str:
    from re3sum.reporting.browsing import mark_shared_spans

    def highlight_shared_words(summary: str) -> str:
        spans = mark_shared_spans(replace_control_characters(summary), f"{listing.query} {listing.source}")
        highlight = (
            (lambda span: click.style(span, bold=True, fg="green")) if sys.stdout.isatty() else "*{}*".format
        )
        return "".join(highlight(span) if is_shared else span for span, is_shared in spans)

    fields = {
        "Id": listing.id,
        "Query": listing.query,
        "Text": listing.source,
        "Reference": listing.reference,
    }
    rows = [["#", "Score", "Found", "Id", "Template"]]
    for rank, template in enumerate(listing.templates[:top], 1):
        rows.append(
            [
                str(rank),
                f"{template.score:.3f}",
                str(template.retrieval_rank),
                replace_control_characters(template.id),
                highlight_shared_words(template.summary),
            ]
        )
        rows += [["", "", "", "", f"  from: {replace_control_characters(template.source)}"]] * sources
    table = (
        align_columns(rows, (0, 1, 2))
        if listing.templates
        else "No archived text has a word in common with it."
    )
    return (
        align_columns([[name, replace_control_characters(value)] for name, value in fields.items() if value])
        + f"\n\n{table}\n"
    )
