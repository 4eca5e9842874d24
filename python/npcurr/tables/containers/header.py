"""Finding the wanted columns among a table's names, and the row that holds those names."""

import difflib
import logging
import re
import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from npcurr.errors import InputError

_log = logging.getLogger("npcurr")
MOST_ROWS_ABOVE = 200
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*\s*")


class Contents(NamedTuple):
    """The wanted columns of a table, with one row for each row under its header."""

    name: str
    """What messages call the table."""
    header: dict[str, str]
    """From each name asked for to its spelling in the table."""
    cells: pa.Table | pd.DataFrame
    """Its columns have the table's spellings."""
    is_file: bool = True
    separator: str | None = None
    has_decimal_commas: bool = False
    """Whether some cell near the top, in any column, can only be a number such as 2,5."""


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\ufeff", "").strip().casefold()


def _words(name: str) -> str:
    return re.sub(r"[\s_]+", " ", _caseless(name))


def places_of(name: str, names: Sequence[str]) -> list[int]:
    """Where `name` stands as it is; failing that, in another case, or with spaces for _."""
    for spelling in (str.strip, _caseless, _words):
        sought = spelling(name)
        if found := [place for place, other in enumerate(names) if spelling(other) == sought]:
            return found
    return []


def named_width(names: Sequence[str]) -> int:
    """The number of columns, less those without a name at the end."""
    return max((place + 1 for place, name in enumerate(names) if name.strip()), default=0)


class Wanted(NamedTuple):
    required: Sequence[str]
    optional: Sequence[str] = ()
    """These may be absent only from a table that has nothing but the required columns.

    Any other column could be one of them under another name.
    """
    spare: Sequence[str] = ()
    """These may be absent from any table that has no other column of nearly their name."""

    def count_in(self, names: Sequence[str]) -> int:
        """How many of the wanted columns are among `names`."""
        words = set(map(_words, names))
        return sum(_words(name) in words for name in (*self.optional, *self.required, *self.spare))

    def are_in(self, names: Sequence[str]) -> bool:
        return all(places_of(name, names) for name in self._sought(names))

    def places(self, names: Sequence[str], table: str, hint: str = "") -> dict[str, int]:
        """Each wanted column's place among `names`."""
        return {name: _place(name, names, table, hint) for name in self._sought(names)}

    def _sought(self, names: Sequence[str]) -> list[str]:
        taken = {place for name in chain(*self) for place in places_of(name, names)}
        others = [name for place, name in enumerate(names) if place not in taken]
        spare = [
            name
            for name in self.spare
            if name not in self.optional
            and (places_of(name, names) or difflib.get_close_matches(name, others, cutoff=0.8))
        ]
        alone = named_width(names) == len(self.required) + len(spare)
        return [*([] if alone else self.optional), *self.required, *spare]

    def header_row(self, rows: Sequence[Sequence[str]]) -> int:
        """The first row that holds the most of the wanted columns; with none, the widest."""
        counts = [self.count_in(row) for row in rows]
        if not any(counts):
            counts = [named_width(row) for row in rows]
        return counts.index(max(counts))


def _place(name: str, names: Sequence[str], table: str, hint: str) -> int:
    found = places_of(name, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{table} has more than one column called {name!r}")
    if near := difflib.get_close_matches(name, names):
        raise InputError(
            f"{table} has no column {name!r}; did you mean {' or '.join(map(repr, near))}?"
        )
    listed = ", ".join(map(repr, names[:20]))[:300]
    raise InputError(f"{table} has no column {name!r}; its columns are {listed}{hint}")


def check_rows_above(rows: Sequence[Sequence[str]], places: Sequence[int], table: str) -> None:
    """A title may stand above the header, but data must not be lost there."""
    for number, row in enumerate(rows, 1):
        cells = [row[place].strip() for place in places if place < len(row)]
        if len(cells) == len(places) and all(cells) and any(map(_NUMBER.fullmatch, cells)):
            raise InputError(
                f"{table}: line {number} looks like data, but the header is on line "
                f"{len(rows) + 1}; move the header up, or set --skip-rows {len(rows)}"
            )
    if count := sum(named_width(row) > 0 for row in rows):
        _log.warning("%s: skipped %d line(s) above the header", table, count)
