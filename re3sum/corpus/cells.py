"""Conversion of table cells to text, and escaping against spreadsheet formula injection."""

import json
import math
import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

# A cell that already starts with apostrophes gets one more, so that reading can always remove one.
_FORMULA = re.compile(r"'*+(?![-+]?\d+(\.\d+)?\Z)([\t\r]|\s*[-=+@＝＋－＠])")
# A signed number, amount, percentage or telephone number, or a lone sign: no operator, name or reference.
_PLAIN_NUMBER = re.compile(r" *[-+](?:-*|[\d \xa0\u202f.,%()$€£¥]*|\d+(?:\.\d*)?[eE][-+]?\d+)")
# Error values of Excel and Google Sheets, with the commonest localized ones.
_ERROR_VALUES = """
#N/A #REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! #UNKNOWN!
#GETTING_DATA #ERROR! #NV #BEZUG! #WERT! #ZAHL! #VALEUR! #NOM? #N/D #N/B #¡REF! #¡VALOR! #¿NOMBRE?
"""
SPREADSHEET_ERRORS = frozenset(_ERROR_VALUES.split())


def escape_formula(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def format_cell(value: Any) -> str:
    """Return the cell's text: "" if it is missing, and JSON if it is nested."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | tuple | Mapping):
        return format_json(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def format_json(value: Any) -> str:
    """Strict JSON on one line, also for readers that break lines at U+2028."""
    text = json.dumps(_to_json_value(value), ensure_ascii=False)
    return text.replace("\u2028", r"\u2028").replace("\u2029", r"\u2029").replace("\x85", r"\u0085")


def _to_json_value(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return _to_json_value(value.tolist()) if hasattr(value, "tolist") else format_cell(value)
