import bz2
import json
import logging
import tracemalloc
from xml.sax.saxutils import escape

import pytest
from click.testing import CliRunner

pytest.importorskip("mwparserfromhell", reason="the wikipedia extra is not installed")

from re3sum.cli.data import data
from re3sum.corpus.wikipedia import read_articles
from re3sum.corpus.wikitext import extract_sections
from re3sum.errors import InputError

SIMPLE_SHARK = """A '''lemon shark''' is a fish.
== Life ==
=== Food ===
It eats crabs.
=== Young ===
They hide.
== Habitat ==
Warm water.
== Other websites ==
* [https://example.org Sharks]
"""


def make_page(title, *texts, namespace=0, extra=""):
    revisions = "".join(f"<revision><text>{escape(text)}</text></revision>" for text in texts)
    return f"<page><title>{title}</title><ns>{namespace}</ns>{extra}{revisions}</page>"


def make_dump(*pages):
    return (
        f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">{"".join(pages)}</mediawiki>'.encode()
    )


@pytest.fixture
def extract_triples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shark = make_page("Lemon shark", "An old text.", "The shark is stocky.\n== Range ==\nIt keeps to coasts.")
    other_pages = [make_page("Talk:Oil", "Hello.", namespace=1), make_page("Stub", "{{stub}}")]
    redirect = make_page("Oil", "#REDIRECT [[Fat]]", extra='<redirect title="Fat"/>')
    (tmp_path / "en.xml.bz2").write_bytes(
        bz2.compress(make_dump(*other_pages, redirect, shark, shark, make_page("Gold", "Au.")))
    )
    (tmp_path / "simple.xml").write_bytes(
        make_dump(
            make_page("Lemon shark", SIMPLE_SHARK),
            other_pages[0],
            make_page("Oil", "It burns."),
            make_page("Stub", "Short."),
        )
    )

    def extract_triples(*options, dumps=("en.xml.bz2", "simple.xml")):
        result = CliRunner().invoke(data, ["wikipedia", *dumps, *options], catch_exceptions=False)
        return [json.loads(line) for line in result.stdout.splitlines()]

    return extract_triples


def test_each_simple_section_is_a_triple(extract_triples, tmp_path):
    rows = extract_triples()
    assert [(row["id"], row["query"], row["summary"]) for row in rows] == [
        ("Lemon shark#0", "Lemon shark", "A lemon shark is a fish."),
        ("Lemon shark#2", "Lemon shark Life Food", "It eats crabs."),
        ("Lemon shark#3", "Lemon shark Life Young", "They hide."),
        ("Lemon shark#4", "Lemon shark Habitat", "Warm water."),
    ]
    assert {row["source"] for row in rows} == {"The shark is stocky.\nIt keeps to coasts."}
    assert extract_triples("-o", "out.jsonl") == []
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == rows


def test_word_limits_drop_triples_and_log_the_counts(extract_triples, caplog):
    caplog.set_level(logging.INFO, "re3sum")
    assert [
        row["summary"] for row in extract_triples("--max-query=3", "--max-summary=2", "--max-source=8")
    ] == ["Warm water."]
    assert "1 with a longer summary, 2 with a longer query" in caplog.text
    assert len(extract_triples("--max-query=0")) == 4
    with pytest.raises(InputError, match=r"4 with a longer source\. Raise --max-source"):
        extract_triples("--max-source=7")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_dump(make_page("Lemon shark", "A fish."))[:-5], "not well-formed XML"),
        (b"", "not well-formed XML"),
        (b'<?xml version="1.0" encoding="none"?><mediawiki/>', "not well-formed XML"),
        (b"<html></html>", "not <mediawiki>"),
        (make_dump(make_page("Tin", "A metal.")), "share titles"),
    ],
)
def test_invalid_dump_raises_and_preserves_the_output(extract_triples, tmp_path, content, message):
    (tmp_path / "bad.xml").write_bytes(content)
    (tmp_path / "out.jsonl").write_text("earlier")
    with pytest.raises(InputError, match=f"bad.xml.*{message}"):
        extract_triples("-o", "out.jsonl", "--overwrite", dumps=("bad.xml", "simple.xml"))
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


def test_a_dump_is_never_overwritten(extract_triples):
    with pytest.raises(InputError, match="would overwrite"):
        extract_triples("-o", "simple.xml")


def test_dump_is_read_in_bounded_memory(tmp_path):
    (tmp_path / "dump.xml").write_bytes(
        make_dump(*(make_page(f"P{number}", "word " * 2_000) for number in range(1_000)))
    )
    tracemalloc.start()
    count = sum(1 for _ in read_articles(tmp_path / "dump.xml"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1_000 and peak < 1_000_000


@pytest.mark.parametrize(
    ("markup", "prose"),
    [
        ("[[Fish|Sharks]] eat [[crab]]s.<ref>''A book</ref><!-- why -->", "Sharks eat crabs."),
        ("[[File:A.jpg|thumb|A [[shark]]]]Text[[category:Fish]][[de:Hai]]", "Text"),
        ("[[:Category:Fish]] and [[wikt:fin|fins]]", "Category:Fish and fins"),
        ("Ann ({{IPA|an}}; born 1950) of Ys ({{lang|x}}).", "Ann (born 1950) of Ys."),
        ("__NOTOC__\n{| class=x\n| cell\n|}\n* one\n* two<br>three", "one\ntwo three"),
        ("5&nbsp;km &amp; [https://example.org more]&#xD800;", "5 km & more"),
    ],
)
def test_only_prose_is_kept(markup, prose):
    assert list(extract_sections(markup)) == [((), prose)]
