"""Numbers as people read them."""

import math
from collections.abc import Sequence


def number(value: float | None, form: str = "#.4g") -> str:
    return "-" if value is None or math.isnan(value) else format(value, form)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def interval(found: Sequence[float], form: str = "+.3g") -> str:
    """Of an estimate and its bounds."""
    estimate, low, high = (number(part, form) for part in found)
    return estimate if math.isnan(found[1]) else f"{estimate} ({low} to {high})"
