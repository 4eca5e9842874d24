"""Dates that are written as text: the time on the clock, and the zone that follows it."""

import re

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npcurr.errors import InputError
from npcurr.tables.cells.column import Column, matches

NO_TIME = np.datetime64("NaT", "us")
LIKE_A_DATE = r"\w+[-/. ]\w+(?:[-/.]|,? )\d+"
_TIME = r"(?:\d:\d\d|T\d{4,6})(?::\d\d)?(?:\.\d+)?(?: ?[AaPp][Mm]\b)?"
_ZONE = r"(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?(?:\[[^\]]+\])?|[A-Za-z]+(?:/[\w+-]+)*"
_ZONED = rf"^(?P<clock>.*?{_TIME})(?: ?(?P<zone>{_ZONE})(?P<year> \d{{4}})?)?$"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?([T ][\d:.]+)?"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.]([12]\d{3})\b"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_NAMED_MONTHS = [
    form.replace("%b", month)
    for form in ("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%b %d %Y", "%b %d, %Y")
    for month in ("%b", "%B")
]
_FORMS_WITH_LETTERS = [
    date + time for date in ("%Y-%m-%d", "%Y/%m/%d", *_NAMED_MONTHS) for time in _TIMES
]


def split_zones(text: pa.Array, date_format: str | None) -> tuple[pa.Array, pa.Array]:
    """Each text without its zone, and the zone or ""."""
    parts = pc.extract_regex(text, _ZONED)
    clock, zone, year = (pc.struct_field(parts, name) for name in ("clock", "zone", "year"))
    clock = pc.coalesce(pc.binary_join_element_wise(clock, year, pa.scalar("", text.type)), text)
    zone = zone.fill_null("")
    if date_format:
        # Letters that the format spells out are the caller's to explain.
        letters = re.findall("[A-Za-y]+", re.sub("%-?.", " ", date_format).replace("Z", "Z "))
        is_spelt = pc.is_in(zone, pa.array(set(letters) - {"Z", "UTC", "GMT"}, text.type))
        return pc.if_else(is_spelt, text, clock), pc.if_else(is_spelt, "", zone)
    return clock, zone


def by_format(text: pa.Array, date_format: str) -> np.ndarray:
    """The texts, without their zones, read by the caller's format; NaT where it does not fit."""
    bare = re.sub(r" ?%[zZ]|(?<!%)Z$| (UTC|GMT)$", "", date_format)
    # A column may hold years of both lengths.
    formats = [bare, bare.replace("%y", "%Y"), date_format]
    # DuckDB's %Z would take BST for the time of Bangladesh.
    return _by_formats(text, [form for form in dict.fromkeys(formats) if "%Z" not in form])


def read_clocks(column: Column, text: pa.Array, given: np.ndarray) -> np.ndarray:
    """The time on the clock for each of the `given` texts, which have no zones."""
    found = _year_first(text)
    if date_format := column.reading.date_format:
        found = _either(by_format(text, date_format), found)
    elif (rest := given & np.isnat(found)).any():
        found[rest] = _without_format(column.take(np.flatnonzero(rest)), text.filter(rest))
    if (unread := given & np.isnat(found)).any():
        column.refuse(unread, _problem(text[int(unread.argmax())].as_py(), date_format))
    return np.where(given, found, NO_TIME)


def _year_first(text: pa.Array) -> np.ndarray:
    if matches(text, r"\d{4}\..*").any():
        text = pc.replace_substring_regex(text, r"^(\d+)\.(\d+)\.", r"\1-\2-")
    # The cast would take 01-02-03 for the year 1.
    return _parsed(_those(text, _YEAR_FIRST), "try_cast(cell AS TIMESTAMP)")


def _without_format(column: Column, text: pa.Array) -> np.ndarray:
    """Whether the day or the month comes first, the column as a whole must show."""

    def in_order(order: str) -> np.ndarray:
        turned = pc.replace_substring_regex(text, _YEAR_LAST, order)
        in_words = _by_formats(_those(turned, ".*[A-Za-z].*"), _FORMS_WITH_LETTERS)
        return _either(_year_first(turned), in_words)

    day_first, month_first = in_order(r"\3-\2-\1"), in_order(r"\3-\1-\2")
    misses = np.isnat(day_first).sum(), np.isnat(month_first).sum()
    if (
        misses[0] == misses[1]
        and (differ := (day_first < month_first) | (day_first > month_first)).any()
    ):
        form = _format_like(text[int(differ.argmax())].as_py())
        column.refuse(
            differ, f"could be read as more than one date; set --date-format, such as {form}"
        )
    return month_first if misses[1] < misses[0] else day_first


def _those(text: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(matches(text, pattern), text, None)


def _format_like(text: str) -> str:
    """A format that reads `text`, with the day first where that is possible."""
    found = re.fullmatch(
        r"(\d\d?)([-/. ])(\d\d?|[A-Za-z]{3})\2(\d+)( \d+:\d+(:\d+)?)?( ?[AP]M)?", text
    )
    if not found:
        return "%d/%m/%Y"
    _, mark, second, year, time, seconds, half = found.groups()
    order = ["%d", "%b"] if second.isalpha() else ["%m", "%d"] if int(second) > 12 else ["%d", "%m"]
    form = mark.join([*order, "%y" if len(year) == 2 else "%Y"])
    if not time:
        return form
    ending = (":%S" if seconds else "") + (half[:-2] + "%p" if half else "")
    return f"'{form} {'%I' if half else '%H'}:%M{ending}'"


def _problem(text: str, date_format: str | None) -> str:
    if "%y" in (form := _format_like(text)) and form.strip("'") != date_format:
        return (
            f"has a year of two digits; set --date-format, such as {form}, "
            "which reads 69 to 99 as 1969 to 1999 and the rest as 2000 to 2068"
        )
    return f"is not a date of the expected form; set --date-format, such as {form}"


def _either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.isnat(first), second, first)


def _by_formats(text: pa.Array, formats: list[str]) -> np.ndarray:
    try:
        found = _parsed(text, "try_strptime(cell, $1)::TIMESTAMP", formats)
    except duckdb.Error as error:
        raise InputError(f"cannot use the date format: {str(error).splitlines()[0]}") from error
    # DuckDB's %Y would take 30/12/99 for the year 99.
    return np.where(found < np.datetime64("1000"), NO_TIME, found)


def _parsed(text: pa.Array, expression: str, *parameters: list[str]) -> np.ndarray:
    if text.null_count == len(text) or [] in parameters:
        return np.full(len(text), "NaT", "datetime64[us]")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as sql:
        sql.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        sql.register("cells", pa.table({"cell": text}))
        # The word "infinity" is a timestamp to DuckDB.
        query = f"SELECT if(isfinite(t), t, NULL) FROM (SELECT {expression} AS t FROM cells)"
        return np.array(sql.sql(query, params=parameters).to_arrow_table()[0], "datetime64[us]")
