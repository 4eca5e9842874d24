"""Cells as numbers. A mark means what the column shows it to mean, or what the caller says."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npcurr.tables.cells.column import Column, mask, matches

_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_OTHER_MARK = {".": ",", ",": "."}
_MARKS_HINT = "say what its marks mean with --decimal and --thousands"


def _grouped(mark: str) -> str:
    """Digits in groups of three, or of two as in India."""
    return rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}"


def read_numbers(column: Column) -> np.ndarray:
    """The cells as float64, with NaN where they are missing. Any other text is refused."""
    values = _all_plain(column)
    if values is None:
        values, unread = try_numbers(column)
        if unread.any():
            column.refuse(unread, f"is not a finite number{_hint(column.shown(unread.argmax()))}")
    for code in column.reading.missing:
        # 9,999 may not be 9.999, so it stands only for cells that are spelt as it is.
        is_ambiguous = re.fullmatch(_grouped(","), code := code.strip())
        if not is_ambiguous and re.fullmatch(_PLAIN, code := code.replace(",", ".")):
            held = np.float32 if column.cells.type == pa.float32() else np.float64
            values = np.where(values == held(code), np.nan, values)
    column.refuse(np.isinf(values), "is not a finite number")
    return values


def _all_plain(column: Column) -> np.ndarray | None:
    """The quick way, for numbers and for text that needs no thought."""
    cells, reading = column.cells, column.reading
    if column.is_text:
        if reading.decimal == "," or reading.thousands == ".":
            return None
        if column.separator == ";" or column.beside_decimal_commas:
            return None
    elif pa.types.is_decimal(cells.type):
        # Arrow's own cast does not always give the nearest float.
        cells = cells.cast(pa.large_string())
    elif not (column.is_numeric or pa.types.is_boolean(cells.type)):
        return None
    try:
        # A failed cast is slow, and most columns that fail do so early.
        cells[:1000].cast(pa.float64(), safe=False)
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return None if reading.missing and np.isinf(values).any() else values


def try_numbers(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and which cells are neither a number nor missing."""
    column, places = column.distinct()
    written, missing = column.text(), column.is_missing()
    is_written = ~(missing | column.was_number)
    text = _tidied(pc.if_else(is_written, written, ""), column.name)

    decimal, thousands = _marks(text, column)
    for mark in filter(None, (thousands, " ", "'")):
        is_grouped = matches(text, rf"{_grouped(mark)}([{decimal}]\d*)?")
        if is_grouped.any():
            text = pc.if_else(is_grouped, pc.replace_substring(text, mark, ""), text)
    if decimal == ",":
        # A point that is left is no decimal mark here, so it must not be read as one.
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    text = pc.if_else(is_written, text, written)
    is_read = matches(text, _PLAIN) & ~missing
    values = pc.if_else(is_read, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values[places], (~is_read & ~missing)[places]


def _tidied(text: pa.Array, name: str) -> pa.Array:
    """Other spellings of a number that leave no doubt."""
    if matches(text, r"[-+]?[\d.,]*").all():
        return text
    # Full-width digits and no-break spaces become plain ones, but 10² must not become 102.
    text = pc.if_else(matches(text, r".*\p{No}.*"), text, pc.utf8_normalize(text, "NFKC"))
    changes = {"−": "-", "’": "'", r"^([\d., ']+)-$": r"-\1", "(?i)^true$": "1", "(?i)^false$": "0"}
    if len(words := re.findall(r"[^\W_]+|%", name)) > 1 and not words[-1][0].isdigit():
        # The unit that the column's name ends with, as in height_cm but not in PM2.5.
        changes = {rf"(\d) ?{words[-1]}$": r"\1"} | changes
    for currency in "$€£¥":
        if mask(pc.match_substring(text, currency)).any():
            changes = {rf"^(-?)[{currency}] ?| ?[{currency}]$": r"\1"} | changes
            break
    for pattern, replacement in changes.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _marks(text: pa.Array, column: Column) -> tuple[str, str | None]:
    """The decimal and thousands marks. Each counts only if some cell can be read no other way."""
    decimal, thousands = column.reading.decimal, column.reading.thousands
    for mark, other in _OTHER_MARK.items():
        proof = rf"{_grouped(mark)}([{other}]\d+|[{mark}]\d{{3}})"
        if not thousands and mark != decimal and matches(text, proof).any():
            thousands = mark
    if decimal or thousands in _OTHER_MARK:
        return decimal or _OTHER_MARK[thousands or ""], thousands

    with_comma = matches(text, r"[-+]?[\d ']*,\d+([eE][-+]?\d+)?")
    if (with_comma & ~matches(text, _grouped(","))).any():
        return ",", thousands
    doubt = with_comma
    if column.beside_decimal_commas or (
        column.separator == ";" and matches(text, r"[-+]?[1-9]\d{0,2}").any()
    ):
        # In such a file, a column with 987 and 1.234 may well count in thousands.
        with_point = mask(pc.match_substring(text, "."))
        if (with_point == matches(text, _grouped("."))).all():
            doubt = doubt | with_point
    column.refuse(doubt, f"could be read as more than one number; {_MARKS_HINT}")
    return ".", thousands


def _hint(cell: str) -> str:
    if re.fullmatch(r"[-+]?\d[\d,.' ]*(e[-+]?\d+)?", cell, re.IGNORECASE):
        return f"; {_MARKS_HINT}"
    if re.fullmatch(r"\w+[-/:]\d[\d:]*|\d+_\d+|[A-Z][a-z]+ \d+|\d{8}T.*", cell):
        return "; if it is a date or a time, set --date-format, such as %Y_%m, %b-%y or %H:%M"
    if re.fullmatch(r"\([\d,. ]+\)", cell):
        return "; if the brackets mean that it is negative, write a minus sign"
    return (
        f"; if it stands for a missing value, say so with --missing {cell[:60]!r}. Leaving out "
        "values that are below a detection limit biases predictions upward"
    )
