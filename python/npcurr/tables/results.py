"""The names of the columns that a table of predictions adds to the caller's."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from npcurr.errors import InputError

EXTRAPOLATED = "extrapolated"


def _as_list(values: Any) -> list[Any]:
    is_list = isinstance(values, Iterable) and getattr(values, "ndim", 1) == 1
    return list(values) if is_list else [None]


def threshold_labels(above: Any) -> dict[str, float]:
    """From a label such as above_2.5 to its value."""
    values = [above] if isinstance(above, numbers.Real) else _as_list(above)
    if not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values):
        raise InputError(f"above must be finite numbers, such as [100]; got {above!r}")
    return {f"above_{value:.15g}": float(value) for value in values}


def quantile_labels(quantiles: Any) -> dict[str, float]:
    """From a label such as q05 to its level."""
    levels = _as_list(quantiles)
    if not all(isinstance(level, numbers.Real) and 0 < float(level) < 1 for level in levels):
        raise InputError(
            f"quantiles must be a list of levels between 0 and 1, such as [0.5]; got {quantiles!r}"
        )
    return {f"q{100 * level:02g}": level for level in levels}


def check_names(given: Sequence[str], outputs: Sequence[str], suffixes: Sequence[str]) -> None:
    """No result may take the place of one of the `given` columns."""
    added = {f"{name}_{suffix}".casefold() for name in outputs for suffix in suffixes}
    for name in given:
        if name.strip().casefold() in added | {EXTRAPOLATED}:
            raise InputError(f"column {name!r} has the name of a column of predictions; rename it")
