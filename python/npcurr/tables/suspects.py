"""Values far from all the others. They are named and kept, unless no model could hold them."""

import logging

import numpy as np

from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Rows, Schema
from npcurr.tasks.transforms import Ranges

_log = logging.getLogger("npcurr")
WIDE_GAP = 5
_ROWS_NAMED = 5
_MOST_RANGES_AWAY = 1e6
_HUGE = 1e15
_ADVICE = "mend it, or name it with --missing if it stands for a missing value"


def usual_range(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """From the inner 90% outwards, up to the first gap several times as wide as all before it.

    A long tail has no such gap; a typing error, a code for "missing" or a real spike does.
    `values` are distinct and sorted.
    """
    low, high = np.searchsorted(np.cumsum(counts), np.array([0.05, 0.95]) * counts.sum())
    if low == high:
        low, high = max(low - 1, 0), min(high + 1, len(values) - 1)
    gaps = np.diff(values)
    above = gaps[high:] > WIDE_GAP * (values[high:-1] - values[low])
    below = gaps[:low] > WIDE_GAP * (values[high] - values[1 : low + 1])
    first, last = np.flatnonzero(below).max(initial=-1) + 1, high + np.append(above, True).argmax()
    return values[first], values[last]


def name_suspects(raw: RawTable, rows: Rows, schema: Schema) -> None:
    """Of a table to train on."""
    for name, column in zip(schema.x + schema.y, (*rows.x.T, *rows.y.T), strict=True):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        # A code may fill more than a twentieth of the rows, but it is only one distinct value.
        lows, highs = zip(
            *(usual_range(values, c) for c in (counts, np.ones_like(counts))), strict=True
        )
        low, high = max(lows), min(highs)
        if low > high or (low, high) == (values[0], values[-1]):
            continue
        suspects = np.flatnonzero((column < low) | (column > high))
        cells = raw.cells_at(name, rows.numbers[suspects])
        found = column[suspects]
        cells.refuse(
            _is_far(found, low, high) & (np.abs(found) >= _HUGE),
            f"is too far from the other values to model; {_ADVICE}",
        )
        named = [
            f"{cells.shown(place)} in data row {number}"
            for place, number in enumerate(cells.row_numbers[:_ROWS_NAMED])
        ]
        _log.warning(
            "%s: kept %s value(s) of %r far from all the others: %s. "
            "If one stands for a missing value, name it with --missing",
            raw.name,
            f"{len(suspects):,}",
            name,
            ", ".join(named + ["and more"] * (len(suspects) > _ROWS_NAMED)),
        )


def refuse_far_values(
    raw: RawTable, rows: Rows, schema: Schema, ranges: Ranges, only_huge: bool = False
) -> None:
    """Of a table for a trained model, whose arithmetic would overflow.

    With `only_huge`, whatever training would have kept in a test series passes.
    """
    bounds = (*ranges.x.T, *ranges.y.T)
    for name, column, ends in zip(
        schema.x + schema.y, (*rows.x.T, *rows.y.T), bounds, strict=False
    ):
        if (far := _is_far(column, *ends) & (np.abs(column) >= _HUGE * only_huge)).any():
            raw.cells_at(name, rows.numbers).refuse(
                far, f"is too far from the values of training; {_ADVICE}"
            )


def _is_far(values: np.ndarray, low: float, high: float) -> np.ndarray:
    reach = _MOST_RANGES_AWAY * (float(high - low) or max(abs(float(low)), 1.0))
    return (values < float(low) - reach) | (values > float(high) + reach)
