"""Time zones: their names, and the step between a clock and UTC. Times are datetime64[us]."""

import datetime
import re
import zoneinfo

import numpy as np
import pandas as pd

OWN_OFFSETS = "own offsets"
"""In place of a zone: each time brings its offset, as those of London do in a CSV file."""


def zone_name(written: str) -> str | None:
    """UTC, an offset such as +05:30, or Area/City. None for the rest: BST is several zones."""
    if written.upper() in ("Z", "UTC", "GMT"):
        return "UTC"
    if found := re.fullmatch(r"(?:UTC|GMT)?([-+])([01]?\d):?([0-5]\d)?", written):
        name = f"{found[1]}{int(found[2]):02}:{found[3] or '00'}"
        return "UTC" if name[1:] == "00:00" else name
    try:
        return zoneinfo.ZoneInfo(written).key if "/" in written else None
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return None


def fixed_zone(seconds: float) -> datetime.timezone:
    return datetime.timezone(datetime.timedelta(seconds=seconds))


def in_zone(instants: np.ndarray, zone: str | datetime.timezone) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone)


def to_clock(instants: np.ndarray, zone: str) -> np.ndarray:
    return in_zone(instants, zone).tz_localize(None).to_numpy()


def to_instants(clocks: np.ndarray, zone: str, lenient: bool = False) -> np.ndarray:
    """A time that the clock skips or repeats is NaT, or if `lenient` the nearest or the first."""
    local = pd.DatetimeIndex(clocks).tz_localize(
        zone,
        ambiguous=np.ones(len(clocks), bool) if lenient else "NaT",
        nonexistent="shift_forward" if lenient else "NaT",
    )
    return local.tz_convert(None).to_numpy()
