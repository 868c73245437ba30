"""Parsing a column of dates with one order of day and month, so that 01/02/2024 is never guessed."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from re3sum.errors import InputError
from re3sum.progress import log

MAX_DATE_FORMATS = 50  # Each distinct format costs one pass over the column.

# Numeric dates, by their digits: (seconds per unit, epoch).
_NUMERIC_FORMATS = {
    r"[0-9]{5}(?:\.[0-9]+)?": (86_400, "1899-12-30"),  # A spreadsheet's serial days.
    r"(?:[0-9]{9}|[0-3][0-9]{9})(?:\.[0-9]+)?": (1, "1970-01-01"),
    r"(?:[3-9][0-9]{11}|[0-3][0-9]{12})": (0.001, "1970-01-01"),  # As pandas writes JSON.
}
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_BEFORE_SHORT_YEAR = r"^([0-9]{1,2}[-/.][0-9]{1,2}[-/.]|[0-9]{1,2}[- ][A-Za-z]+[- ]|[A-Za-z]+ [0-9]{1,2}, )"
# (pattern, replacement), in order: spellings that strptime does not accept.
_NORMALIZATIONS = (
    (rf"(?i)\b({_MONTHS})(?:t|[a-z]*ary|ch|il|e|y|ust|[a-z]*ber)?\b\.?", r"\1"),
    (r"([0-9])(?:st|nd|rd|th)\b", r"\1"),
    (_BEFORE_SHORT_YEAR + r"(69|[7-9][0-9])($|[ ,T])", r"\1~19\2\3"),  # The POSIX century rule.
    (_BEFORE_SHORT_YEAR + r"([0-9]{2})($|[ ,T])", r"\1~20\2\3"),
    ("~", ""),  # It separated the group reference from the century's digits.
)
_REMEDY = "Write dates as 2024-01-31, or split at random with --set data.date=none."


def parse_dates(column: pa.ChunkedArray, get_location: Callable[[int], str]) -> np.ndarray:
    """(rows,) datetime64 in UTC, with NaT for an empty cell."""
    texts = column.to_pandas()
    dates = _parse_format(texts, "ISO8601").copy()
    for pattern, (unit, epoch) in _NUMERIC_FORMATS.items():
        if len(numeric_texts := texts[texts.str.fullmatch(pattern)]):
            dates[numeric_texts.index] = pd.Timestamp(epoch) + pd.to_timedelta(
                numeric_texts.astype(float) * unit // 1, "s"
            )
    local_texts = texts[dates.isna() & (texts != "")]
    if len(local_texts):
        dates[local_texts.index] = _parse_local(local_texts, get_location)
    if (undated_rows := dates.index[dates.isna()]).size:
        log.warning(
            "%d rows have no date and count as the oldest (first: %s).",
            undated_rows.size,
            get_location(undated_rows[0]),
        )
    return dates.to_numpy()


def _parse_format(texts: pd.Series, format: str) -> pd.Series:
    # pandas parses "today" and "now" as the current time under every format.
    dates = pd.to_datetime(texts.where(texts.str.contains("[0-9]")), format=format, utc=True, errors="coerce")
    return dates.dt.tz_localize(None).dt.as_unit("us")


def _parse_local(texts: pd.Series, get_location: Callable[[int], str]) -> pd.Series:
    """Use the order of day and month that parses every row."""
    normalized = texts.str.slice(0, 100)
    for pattern, replacement in _NORMALIZATIONS:
        normalized = normalized.str.replace(pattern, replacement, regex=True)
    results = [_parse_in_order(normalized, day_first) for day_first in (False, True)]
    complete = [dates for dates in results if dates.notna().all()]
    if not complete:
        row = texts.index[max(int(dates.isna().argmax()) for dates in results)]
        raise InputError(
            f"{get_location(row)}: cannot read {texts[row][:60]!r} as a date in the day and month order "
            f"of the other rows. {_REMEDY}"
        )
    if (is_ambiguous := complete[-1] != complete[0]).any():
        row = texts.index[int(is_ambiguous.argmax())]
        raise InputError(f"{get_location(row)}: {texts[row]!r} could be day or month first. {_REMEDY}")
    if _may_be_year_first(texts):
        row = texts.index[0]
        raise InputError(f"{get_location(row)}: {texts[row]!r} could be day or year first. {_REMEDY}")
    return complete[0]


def _parse_in_order(texts: pd.Series, day_first: bool) -> pd.Series:
    """Apply the format of the first unparsed row to all unparsed rows, until a row has no valid format."""
    dates = pd.Series(pd.NaT, texts.index, "datetime64[us]")
    for _ in range(MAX_DATE_FORMATS):
        if not len(texts) or not (format := _infer_format(texts.iloc[0], day_first)):
            break
        parsed = _parse_format(texts, format)
        dates[parsed.index] = parsed
        if pd.isna(parsed.iloc[0]):
            break
        texts = texts[parsed.isna()]
    return dates


def _infer_format(text: str, day_first: bool) -> str | None:
    # A leading year is followed by the month, and dots follow the day, in every locale.
    if has_fixed_order := re.match(r"[0-9]{4}|[0-9]{1,2}\.", text):
        day_first = has_fixed_order[0].endswith(".")
    # pandas infers a format only from title-case month names, and from a 12-hour time only before noon.
    text = re.sub(f"(?i){_MONTHS}", lambda match: match[0].title(), text)
    text = re.sub(r"(?i)[0-9]{1,2}((?::[0-9]{2})+ ?)[ap]m\b", r"11\1AM", text)
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it overrides `dayfirst`.
        try:
            format = guess_datetime_format(text, dayfirst=day_first)
        except (ArithmeticError, ValueError):
            return None
    if not format or "%Y" not in format:
        return None
    is_numeric = "%m" in format and "%d" in format
    return None if is_numeric and (format.index("%d") < format.index("%m")) != day_first else format


def _may_be_year_first(texts: pd.Series) -> bool:
    """Whether dates such as 24/01/13 vary less in their first number than in their last, as years do."""
    if not texts.str.match(r"[0-9]{2}[-/.](?:0[1-9]|1[0-2])[-/.](?:[0-2][0-9]|3[01])\b").all():
        return False
    return texts.str.slice(0, 2).nunique() < texts.str.slice(6, 8).nunique()
