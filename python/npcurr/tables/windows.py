"""Cutting long series into windows, on the data's own clock."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from npcurr.errors import InputError
from npcurr.tables.cells.times import Kind, Positions

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def length(text: str, kind: Kind) -> float:
    """A window such as "24" or "7d", in the units of an x of this kind."""
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz ")
    units = ({} if kind.is_dated else {"": 1}) | ({} if kind.name == "number" else _SECONDS)
    try:
        found = float(number) * units[text[len(number) :].strip()]
    except (ValueError, KeyError):
        found = np.nan
    if not 0 < found < np.inf:
        form = (
            "a positive number"
            if kind.name == "number"
            else f"a number and a unit ({', '.join(_SECONDS)}), such as 7d"
        )
        raise InputError(f"window must be {form}, in the units of the first x; got {text!r}")
    return found


def shift(offsets: np.ndarray | float, window: float) -> np.ndarray | float:
    """What to add to UTC before cutting. An hour that the clock repeats gets windows of its own."""
    return offsets % window if window <= _SECONDS["h"] else offsets


def cut(x: Positions, window: float) -> tuple[np.ndarray, tuple[list[float], np.ndarray]]:
    """x from the start of its window; the windows' sorted numbers, and each row's among them."""
    on_clock = x.values + shift(x.offsets, window)
    # Without the allowance, 0.3 would fall just short of the fourth window of 0.1.
    numbers = np.nan_to_num(np.floor(on_clock / window + 1e-9))
    places, distinct = pd.factorize(numbers, sort=True)
    return on_clock - numbers * window, (distinct.tolist(), places)


def whole_series(keys: Sequence[tuple]) -> np.ndarray:
    """For the sorted keys of some windows, the number of the series that each was cut from."""
    changes = (key[:-1] != before[:-1] for before, key in pairwise(keys))
    return np.cumsum([False, *changes])[: len(keys)]
