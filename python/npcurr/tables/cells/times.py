"""What kind of thing an x column holds, and its values as numbers on one axis."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npcurr.tables.cells import dates, zones
from npcurr.tables.cells.column import Column, matches
from npcurr.tables.cells.numbers import read_numbers, try_numbers

_DURATION = r"-?\d+ days?,?( \+?\d+:\d\d:\d\d(\.\d+)?)?|-?\d+:\d\d:\d\d(\.\d+)?"
_PERIODS = {
    "M": r"[12]\d{3}-(0[1-9]|1[0-2])",
    "Q": r"[12]\d{3}[- ]?Q[1-4]",
    "W": r"\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d",
}
_DATED = ("date", "time", "period")
_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "us")


@dataclass(frozen=True)
class Kind:
    """What an x column holds. All but numbers are measured in seconds; dates, since 1970.

    Args:
        name: A "date" is a time at midnight. "quantity" takes both numbers and durations, for a
            model that has no record of which it was trained on.
        zone: Of a date or a time: UTC, an offset, Area/City, `zones.OWN_OFFSETS`, or None.
        frequency: Of a period, as pandas writes it, such as "M" or "Q-DEC".
    """

    name: Literal["number", "duration", "quantity", "date", "time", "period"]
    zone: str | None = None
    frequency: str | None = None

    @property
    def is_dated(self) -> bool:
        return self.name in _DATED

    @property
    def single_zone(self) -> str | None:
        """Its zone, unless each time has an offset of its own."""
        return None if self.zone == zones.OWN_OFFSETS else self.zone


class Positions(NamedTuple):
    """An x column, read."""

    kind: Kind
    """Of this column itself, which need not be that of training."""
    values: np.ndarray
    """NaN where missing."""
    offsets: np.ndarray | float = 0.0
    """The seconds by which the data's clock is ahead of UTC."""


def to_seconds(times: np.ndarray) -> np.ndarray:
    return (times - _EPOCH) / _SECOND


def from_seconds(seconds: np.ndarray, unit: Literal["ms", "us"] = "ms") -> np.ndarray:
    """Rounded to the unit."""
    return _EPOCH + np.rint(seconds * (_SECOND / np.timedelta64(1, unit))).astype(f"m8[{unit}]")


def read_positions(column: Column, trained: Kind | None = None) -> Positions:
    """The column as it is, or as a column like that of training, on that column's clock."""
    name = _holds(column, trained)
    if name is None:
        return Positions(trained or Kind("number"), np.full(len(column.cells), np.nan))
    if trained and not _fits(name, trained):
        if name == "number":
            # Its own errors say more, if the text is no number either.
            read_numbers(column) if not trained.is_dated else _read_times(column, trained)
        expected = {"quantity": "number", "time": "date"}.get(trained.name, trained.name)
        column.refuse(~column.is_missing(), f"is not a {expected}, as the values of training were")
    if name == "number":
        return Positions(Kind("number"), read_numbers(column))
    if name == "duration":
        return Positions(Kind("duration"), _read_durations(column))
    return _read_periods(column, trained) if name == "period" else _read_times(column, trained)


def read_quantities(column: Column) -> np.ndarray:
    """Numbers, or durations in seconds."""
    return _read_durations(column) if _holds(column) == "duration" else read_numbers(column)


def _fits(name: str, trained: Kind) -> bool:
    if trained.name == "quantity":
        return name not in _DATED
    return name in _DATED if trained.is_dated else name == trained.name


def _first_given(column: Column) -> Column | None:
    for count in (100, len(column.cells)):
        head = column.take(np.arange(min(count, len(column.cells))))
        if (given := np.flatnonzero(~head.is_missing())).size:
            return head.take(given[:1])
    return None


def _holds(column: Column, trained: Kind | None = None) -> str | None:
    """By the column's type or its first value. Any value that differs is refused in reading."""
    kind, first = column.cells.type, _first_given(column)
    if first is None:
        return None
    if column.period_frequency:
        return "period"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "time"
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        return "duration"
    text, date_format = first.shown(0), column.reading.date_format
    if date_format and (trained is None or trained.is_dated):
        clock, _ = dates.split_zones(first.text(), date_format)
        if not np.isnat(dates.by_format(clock, date_format)[0]):
            return "time"
    is_year = trained and trained.name == "period" and re.fullmatch(r"\d{4}", text)
    if is_year or any(re.fullmatch(form, text) for form in _PERIODS.values()):
        return "period"
    if re.fullmatch(_DURATION, text):
        return "duration"
    return "time" if re.match(dates.LIKE_A_DATE, text) and try_numbers(first)[1][0] else "number"


def _read_durations(column: Column) -> np.ndarray:
    if pa.types.is_duration(column.cells.type):
        return column.cells.to_numpy(zero_copy_only=False) / _SECOND
    column, places = column.distinct()
    text, given = column.text(), ~column.is_missing()
    column.refuse(given & ~matches(text, _DURATION), "is not a duration, such as 1:30:00")
    found = pd.to_timedelta(pc.if_else(given, text, None).to_pylist(), errors="coerce")
    column.refuse(given & found.isna(), "is too long a duration")
    return (found.to_numpy() / _SECOND)[places]


def _read_periods(column: Column, trained: Kind | None) -> Positions:
    """A period stands at its start."""
    column, places = column.distinct()
    if column.period_frequency:
        periods = pd.PeriodIndex(column.cells.to_pandas())
    else:
        text, given = column.text(), ~column.is_missing()
        first = column.shown(given.argmax())
        unit = next((unit for unit, form in _PERIODS.items() if re.fullmatch(form, first)), "Y")
        problem = f"is not a period, as {first!r} is"
        column.refuse(given & ~matches(text, _PERIODS.get(unit, r"\d{4}")), problem)
        cells = [
            cell.replace(" ", "") if ok else None
            for cell, ok in zip(text.to_pylist(), given, strict=True)
        ]
        if unit == "W":
            # A week is named for its last day.
            cells = [cell and cell[-10:] for cell in cells]
            days = pd.to_datetime(cells, format="%Y-%m-%d", errors="coerce")
            column.refuse(given & days.isna(), problem)
            unit += f"-{days.dropna()[0].day_name()[:3].upper()}"
        # The quarters of training may be those of a financial year.
        frequency = (trained and trained.frequency) or ""
        periods = pd.PeriodIndex(cells, freq=frequency if frequency.startswith(unit) else unit)
    starts = periods.to_timestamp().as_unit("us").to_numpy()
    found = _on_clock(column, starts, np.full_like(starts, "NaT"), set(), trained)
    kind = Kind("period", frequency=periods.freqstr)
    return Positions(
        kind, found.values[places], np.broadcast_to(found.offsets, len(starts))[places]
    )


def _read_times(column: Column, trained: Kind | None) -> Positions:
    kind = column.cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        stamps = column.cells.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        clocks = stamps.to_numpy(zero_copy_only=False)
        if column.reading.missing:
            clocks = np.where(np.isin(clocks, _missing_dates(column)), dates.NO_TIME, clocks)
        if zone := stamps.type.tz:
            zone = zones.zone_name(zone) or zone
            return _on_clock(column, zones.to_clock(clocks, zone), clocks, {zone}, trained)
        return _on_clock(column, clocks, np.full_like(clocks, "NaT"), set(), trained)
    column, places = column.distinct()
    found = _on_clock(column, *_read_written(column), trained)
    offsets = found.offsets[places] if isinstance(found.offsets, np.ndarray) else found.offsets
    return Positions(found.kind, found.values[places], offsets)


def _missing_dates(column: Column) -> np.ndarray:
    codes = pd.to_datetime(
        list(column.reading.missing), format="ISO8601", errors="coerce", utc=True
    )
    return codes.tz_localize(None).as_unit("us").to_numpy()


def _read_written(column: Column) -> tuple[np.ndarray, np.ndarray, set[str]]:
    """The times on the clock, the instants of those that have a zone, and those zones."""
    given = ~column.is_missing()
    text, written = dates.split_zones(
        pc.if_else(given, column.text(), ""), column.reading.date_format
    )
    clocks = dates.read_clocks(column, text, given)
    instants, names = np.full_like(clocks, "NaT"), set()
    written = written.dictionary_encode()
    for code, spelling in enumerate(written.dictionary.to_pylist()):
        if not spelling:
            continue
        # In +01:00[Europe/London], the offset fixes the instant and the name gives the zone.
        parts = [zones.zone_name(part) for part in spelling.rstrip("]").split("[")]
        rows = written.indices.to_numpy() == code
        if parts[0] is None:
            column.refuse(
                rows,
                f"has the zone {spelling!r}, which may be more than one; write an offset such as "
                "+01:00, UTC, or a name such as Europe/London",
            )
        else:
            instants[rows] = _placed(column, clocks, rows, parts[0])
            names.add(parts[-1] or parts[0])
    return clocks, instants, names


def _placed(column: Column, clocks: np.ndarray, rows: np.ndarray, zone: str) -> np.ndarray:
    """The instants at which the clocks of `zone` show these `rows`."""
    instants, wrong = zones.to_instants(clocks[rows], zone), rows.copy()
    wrong[rows] = np.isnat(instants)
    column.refuse(wrong, f"comes twice or never on the clocks of {zone}; add its offset")
    return instants


def _on_clock(
    column: Column, clocks: np.ndarray, instants: np.ndarray, names: set[str], trained: Kind | None
) -> Positions:
    """A time without a zone is in that of its column, or else that of training, or else UTC."""
    own = zones.OWN_OFFSETS if len(names) > 1 else next(iter(names), None)
    at_midnight = (clocks == clocks.astype("datetime64[D]")) | np.isnat(clocks)
    kind = Kind("date" if at_midnight.all() else "time", own)
    clock_zone = trained.zone if trained else own
    if not own and not clock_zone:
        return Positions(kind, to_seconds(clocks))
    if (bare := np.isnat(instants) & ~np.isnat(clocks)).any():
        zone = own or clock_zone or "UTC"
        if zone == zones.OWN_OFFSETS:
            column.refuse(bare, "needs an offset, such as +01:00, since other times have several")
        instants[bare] = _placed(column, clocks, bare, zone)
    if clock_zone not in (own, zones.OWN_OFFSETS):
        clocks = zones.to_clock(instants, clock_zone or "UTC")
    return Positions(kind, to_seconds(instants), (clocks - instants) / _SECOND)
