"""Inline markup for the HTML templates."""

from markupsafe import Markup


def format_inline_code(text: str) -> Markup:
    """Escape `text`, and wrap each span between backticks in a `code` element."""
    return Markup().join(
        Markup("<code>{}</code>").format(span) if index % 2 else span
        for index, span in enumerate(text.split("`"))
    )
