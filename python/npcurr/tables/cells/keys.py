"""Ids and categories, as text that is equal for equal values however a table holds them."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from npcurr.tables.cells.column import Column, matches

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?")
_WHOLE = r"-?(0|[1-9]\d*)\.0+"
_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*"
_TRUTH = "TRUE|True|FALSE|False"


def as_number(key: str) -> str:
    """The shortest spelling of a number. Other text, `007` included, stays as it is."""
    if not _NUMBER.fullmatch(key):
        return key
    text = format(Decimal(key), "f")
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text


def _as_key(text: str) -> str:
    """The texts 1.1 and 1.10 stay apart, since they may number plots or sections."""
    if re.fullmatch(_WHOLE, text):
        return as_number(text)
    if re.fullmatch(_TRUTH, text):
        return text.lower()
    if not re.fullmatch(_STAMP, text):
        return unicodedata.normalize("NFC", text)
    try:
        stamp = datetime.datetime.fromisoformat(text.partition("[")[0])
    except ValueError:
        return text
    if re.search(r"\.\d{6}0*[1-9]", text):
        stamp = pd.Timestamp(text.partition("[")[0])
    stamp = stamp.astimezone(datetime.UTC) if stamp.tzinfo else stamp
    return str(stamp).replace("+00:00", "").removesuffix(" 00:00:00")


def read_keys(column: Column) -> tuple[list[str], np.ndarray]:
    """The sorted keys, with "" for an empty cell, and each cell's place among them."""
    column, places = column.distinct()
    text = pc.if_else(column.is_empty(), "", column.text())
    keys = np.array(text.to_pylist(), object)
    special = matches(text, rf"{_WHOLE}|{_STAMP}|{_TRUTH}|(?s:.*[^\x00-\x7f].*)")
    keys[special] = [_as_key(key) for key in keys[special]]
    typed = column.was_number & ~matches(text, r"\d*")
    keys[typed] = [as_number(key) for key in keys[typed]]
    found = sorted(set(keys))
    return found, pd.Index(found, object).get_indexer(keys)[places]


def combine(parts: Sequence[tuple[Sequence, np.ndarray]]) -> tuple[list[tuple], np.ndarray]:
    """From several columns' sorted keys and places, the sorted tuples and each row's place."""
    (first, codes), *others = parts
    keys = [(key,) for key in first]
    for more, places in others:
        codes, pairs = pd.factorize(codes * len(more) + places, sort=True)
        keys = [(*keys[pair // len(more)], more[pair % len(more)]) for pair in pairs.tolist()]
    return keys, codes


def look_alikes(keys: Sequence[str]) -> tuple[str, str] | None:
    """Two keys that differ only in case, in the width of letters, in spaces or by a last point."""
    seen: dict[str, str] = {}
    for key in keys:
        plain = " ".join(unicodedata.normalize("NFKC", key).casefold().rstrip(".").split())
        if seen.setdefault(plain, key) != key:
            return seen[plain], key
    return None
