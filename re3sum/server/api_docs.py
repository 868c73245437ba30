"""The OpenAPI document rendered as HTML."""

from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from re3sum.reporting.markup import format_inline_code


def render_docs_page(openapi_document: dict[str, Any]) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    environment.filters |= {
        "format_content": _format_content,
        "format_type": _format_type,
        "format_description": format_inline_code,
    }
    return environment.get_template("api_docs.html").render(api=openapi_document)


def _format_content(body: dict[str, Any]) -> Markup:
    """Of a request body or a response."""
    if json_content := body.get("content", {}).get("application/json"):
        return _format_type(json_content["schema"])
    return Markup("file" if "content" in body else "empty")


def _format_type(schema: dict[str, Any]) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return Markup(" or ").join(map(_format_type, schema["anyOf"]))
    if "enum" in schema:
        return Markup(" or ").join(f'"{value}"' for value in schema["enum"])
    if "prefixItems" in schema:
        return Markup("[{}]").format(Markup(", ").join(map(_format_type, schema["prefixItems"])))
    if "items" in schema:
        return Markup("list of {}").format(_format_type(schema["items"]))
    return escape(schema.get("type", "any"))
