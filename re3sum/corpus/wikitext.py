"""The prose of a MediaWiki article, by section."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from re3sum.errors import InputError

try:
    import mwparserfromhell
    from mwparserfromhell import nodes
    from mwparserfromhell.wikicode import Wikicode
except ModuleNotFoundError as error:
    raise InputError(
        'Reading Wikipedia dumps needs the wikipedia extra. Run pip install ".[wikipedia]" in the re3sum '
        "checkout."
    ) from error

_APPENDIX = re.compile(
    "references|notes|footnotes|citations|sources|bibliography|notes and references|further reading|"
    "external links|other websites|see also|related pages|other pages|gallery",
    re.IGNORECASE,
)
_NOT_PROSE = re.compile(
    "ref|references|table|gallery|imagemap|timeline|graph|math|chem|score|hiero|mapframe|templatestyles|"
    "syntaxhighlight|source|includeonly|inputbox|categorytree"
)
# Files, categories and other languages' editions. A leading colon makes any of them an ordinary link.
_HIDDEN_LINK = re.compile(r"\s*(?i:file|image|category)\s*:")
_LANGUAGE_LINK = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]+)*|simple):")
_STYLE = re.compile(r"''+|__[A-Z]+__")
# What a dropped pronunciation or date leaves behind: "( ; )" and "(; born".
_EMPTY_BRACKETS = re.compile(r" \([ ,;]*+\)|(?<=\()[ ,;]++")


class Section(NamedTuple):
    headings: tuple[str, ...]  # From the top level down to this one; none for the lead.
    text: str  # A paragraph or list item a line, without the subsections.


def extract_sections(wikitext: str) -> Iterator[Section]:
    """Every section in order, the lead first. References, links and the like count as empty."""
    headings: dict[int, str] = {}
    fragments: list[str] = []

    def build_section() -> Section:
        is_appendix = any(map(_APPENDIX.fullmatch, headings.values()))
        return Section(
            tuple(filter(None, headings.values())), "" if is_appendix else _clean_lines("".join(fragments))
        )

    # Unbalanced quote marks are common, and would make the parser treat the surrounding markup as text.
    for node in mwparserfromhell.parse(wikitext, skip_style_tags=True).nodes:
        if isinstance(node, nodes.Heading):
            yield build_section()
            headings = {level: heading for level, heading in headings.items() if level < node.level}
            headings[node.level], fragments = " ".join(_clean_lines(_render_wikicode(node.title)).split()), []
        else:
            fragments.append(_render_node(node))
    yield build_section()


def _render_wikicode(code: Wikicode | None) -> str:
    return "".join(map(_render_node, code.nodes)) if code else ""


def _render_node(node: nodes.Node) -> str:
    if isinstance(node, nodes.Text):
        return _STYLE.sub("", node.value)
    if isinstance(node, nodes.HTMLEntity):
        character = node.normalize()
        return "" if "\ud800" <= character <= "\udfff" else character
    if isinstance(node, nodes.Wikilink):
        target = str(node.title)
        if _HIDDEN_LINK.match(target) or (node.text is None and _LANGUAGE_LINK.match(target)):
            return ""
        return _render_wikicode(node.text) or _render_wikicode(node.title).lstrip(":")
    if isinstance(node, nodes.ExternalLink):
        return _render_wikicode(node.title if node.brackets else node.url)
    if isinstance(node, nodes.Tag):
        name = str(node.tag).strip().lower()
        if _NOT_PROSE.fullmatch(name):
            return ""
        return " " * (name in ("br", "li", "dd")) + _render_wikicode(node.contents)
    if isinstance(node, nodes.Heading):
        return _render_wikicode(node.title)
    return ""  # Comments, and templates, which only the wiki itself can expand.


def _clean_lines(text: str) -> str:
    lines = (_EMPTY_BRACKETS.sub("", " ".join(line.split())) for line in text.split("\n"))
    return "\n".join(line for line in lines if any(map(str.isalnum, line)))
