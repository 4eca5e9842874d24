"""Each series' next few steps, written as the caller writes x."""

from typing import Any

import numpy as np
import pandas as pd

from npcurr.errors import InputError
from npcurr.tables.cells import zones
from npcurr.tables.cells.times import from_seconds, read_positions, to_seconds
from npcurr.tables.grid import MOST_ROWS, check_count, in_kind
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Rows, Schema
from npcurr.tables.seasons import DAY, YEAR

_HOUR = 3600
_A_DAY, _A_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_LEAST_WEEKDAYS = 15
_LATEST = 2.5e11
"""In seconds since 1970: the year 9892."""


def horizon_rows(
    schema: Schema, raw: RawTable, given: Rows, step: float, count: Any
) -> pd.DataFrame:
    """The ids and x of `count` steps after each series' last y. `given` has only rows with a y."""
    check_count("horizon", count, schema)
    if not (len(given.x) and step):
        raise InputError(f"{raw.name} has too few rows with a y to go on from; use --at")
    own, places = read_positions(raw[schema.x[0]], schema.kinds[0]), raw.places(given.numbers)
    series = (given.uncut() if schema.window else given).series
    order = np.lexsort([own.values[places], series])
    last = places[order[np.diff(series[order], append=-1) != 0]]
    if int(count) * len(last) > MOST_ROWS:
        raise InputError(f"a horizon may have at most {MOST_ROWS:,} rows")

    frame = raw.frame(schema.ids_in(raw), np.repeat(last, count)).reset_index(drop=True)
    ahead, trained = np.arange(1, count + 1), schema.kinds[0]
    # Times are held to the microsecond, and the difference of two has some rounding.
    step = (round(step, 6) or step) if trained.is_dated else step
    x = own.values[last, None] + step * ahead
    if own.kind.name == "duration":
        shown: Any = pd.to_timedelta(np.rint(x.ravel() * 1e6), "us")
    elif not trained.is_dated:
        shown = _tidy(x.ravel(), step)
    else:
        if x.max() > _LATEST:
            raise InputError(f"a horizon of {count:,} steps goes past the calendar's end")
        offsets = np.broadcast_to(own.offsets, own.values.shape)
        if step >= DAY - _HOUR:
            # Days and months follow the clock, whatever summer time does.
            clocks = _on_the_calendar(
                from_seconds((own.values + offsets)[places[order]]),
                series[order],
                from_seconds((own.values + offsets)[last]),
                step,
                ahead,
            )
            x = (
                to_seconds(zones.to_instants(clocks.ravel(), zone, lenient=True))
                if (zone := trained.single_zone)
                else to_seconds(clocks) - offsets[last, None]
            )
        instants = from_seconds(x.ravel(), "us")
        shown = in_kind(instants, own.kind, trained, np.repeat(offsets[last], count))
    frame[raw.header[schema.x[0]]] = shown
    return frame


def _tidy(x: np.ndarray, step: float) -> np.ndarray:
    """Whole numbers stay whole, and three steps of 0.1 make 0.3."""
    rounded = x.round(int(np.clip(8 - np.log10(step), -300, 300)))
    is_whole = (rounded % 1 == 0).all() and abs(rounded).max() < 2**53
    return rounded.astype(np.int64) if is_whole else rounded


def _on_the_calendar(
    known: np.ndarray, series: np.ndarray, last: np.ndarray, step: float, ahead: np.ndarray
) -> np.ndarray:
    """[series, steps]: by months where the step is about some, and else by days."""
    days, known_days = last.astype("datetime64[D]")[:, None], known.astype("datetime64[D]")
    time_of_day, months = last[:, None] - days, round(12 * step / YEAR)
    are_ends = _are_firsts(known_days + _A_DAY)
    is_monthly = are_ends or _are_firsts(known_days) or not _is_weekly(known_days, series, step)
    if months and abs(step - months * YEAR / 12) < 2.5 * DAY and is_monthly:
        month = days.astype("datetime64[M]")
        firsts = month + months * ahead * _A_MONTH
        ends = (firsts + _A_MONTH).astype("datetime64[D]") - _A_DAY
        return (ends if are_ends else np.minimum(firsts + (days - month), ends)) + time_of_day
    whole_days = round(step / DAY)
    if abs(step - whole_days * DAY) > _HOUR:
        return from_seconds(to_seconds(last)[:, None] + step * ahead)
    known_days = np.unique(known_days)
    if whole_days == 1 and len(known_days) >= _LEAST_WEEKDAYS and np.is_busday(known_days).all():
        return np.busday_offset(days, ahead) + time_of_day
    return days + whole_days * ahead * _A_DAY + time_of_day


def _are_firsts(days: np.ndarray) -> bool:
    return bool((days == days.astype("datetime64[M]")).all())


def _is_weekly(days: np.ndarray, series: np.ndarray, step: float) -> bool:
    """Four, 13 or 52 weeks are nearly whole months, but keep a series to one day of the week."""
    gaps = np.diff(days.astype(int))[np.diff(series) == 0]
    return round(step / DAY) % 7 == 0 and not (gaps % 7).any()
