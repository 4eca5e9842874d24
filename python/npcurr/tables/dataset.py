"""A table, read and split for training."""

import logging
from typing import Any, NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.config.settings import Settings
from npcurr.errors import InputError
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Schema
from npcurr.tables.series import Series
from npcurr.tasks.scaling import inner_range

_log = logging.getLogger("npcurr")
_LEAST_GROUPS = 8
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 1500
_WILD = 5
"""A y is wild when it lies this many times the span of the inner 99% beyond that span."""


class Dataset(NamedTuple):
    schema: Schema
    train: Series
    validation: Series
    test: Series
    fingerprint: str
    """Of the values read, so saving the file again with other line endings is no change."""


def read_dataset(data: Any, settings: Settings) -> Dataset:
    raw = RawTable(
        data, settings.reading(), [*settings.id, *settings.x, *settings.y, *settings.group]
    )
    schema = Schema.of(settings, raw)
    rows = schema.observed(raw)
    everything = Series.of(rows)
    present = np.flatnonzero(everything.lengths)
    _check_enough(len(present), raw.name, settings)

    groups = _groups(raw, schema, settings)[present] if settings.group else present
    _, groups = np.unique(groups, return_inverse=True)
    count = groups.max() + 1
    if count < _LEAST_GROUPS:
        raise InputError(
            f"{raw.name} has {count} groups; splitting by group needs at least {_LEAST_GROUPS}"
        )
    held_out = int(np.clip(round(_HELD_OUT_SHARE * count), 2, _MOST_HELD_OUT))
    # Like the synthetic test tasks, the split is the same for every seed and strategy.
    part = np.minimum(seeds.generator(0, "split").permutation(count)[groups] // held_out, 2)
    test, validation, train = (everything.subset(present[part == index]) for index in range(3))
    for name, column in zip(schema.y, train.y.T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"{raw.name}: column {name!r} has no value in the training series")
    _leave_out_wild_values(train, validation, raw.name)
    return Dataset(
        schema,
        train,
        validation,
        test,
        "-".join(p.fingerprint()[:24] for p in (train, validation, test)),
    )


def _check_enough(count: int, name: str, settings: Settings) -> None:
    if count == 0:
        raise InputError(f"{name} has no row with both an x and a y")
    if count < _LEAST_GROUPS:
        advice = (
            "shorten --window"
            if settings.window
            else "cut long ones into windows with --window LENGTH"
        )
        raise InputError(
            f"{name} holds {count} series, but a Neural Process learns from many (at least "
            f"{_LEAST_GROUPS}); name the columns that tell series apart with --id, or {advice}"
        )


def _groups(raw: RawTable, schema: Schema, settings: Settings) -> np.ndarray:
    """Each series' group. `Schema.rows` has left the view `parsed` and the table `series`."""
    for name in settings.group:
        raw.refuse(f"{raw.text(name)} IS NULL AND ({raw.filled})", name, "is no group")
    group = ", ".join(map(raw.text, settings.group))
    least, most = raw.arrays(
        f"SELECT min(code), max(code) "
        "FROM (SELECT series, dense_rank() OVER (ORDER BY label) AS code "
        f"FROM (SELECT DISTINCT series, [{group}] AS label FROM parsed NATURAL JOIN series "
        "JOIN raw ON raw.rowid = place)) GROUP BY series ORDER BY series"
    )
    if (mixed := np.flatnonzero(least != most)).size:
        key = raw.sql.sql(
            f"SELECT * EXCLUDE series FROM series WHERE series = {mixed[0]}"
        ).fetchall()[0]
        raise InputError(
            f"{raw.name}: series {key} lies in more than one group; each must lie in one"
        )
    return least


def _leave_out_wild_values(train: Series, validation: Series, name: str) -> None:
    """One such value would rule the loss, and with it any curriculum. Test series keep theirs."""
    low, high = inner_range(train.y)
    margin = np.where(high > low, _WILD * (high - low), np.inf)
    count = 0
    for part in (train, validation):
        wild = (part.y < low - margin) | (part.y > high + margin)
        part.y[wild] = np.nan
        count += wild.sum()
    if count:
        _log.warning(
            "%s: left out of training %d values of y far outside all the others", name, count
        )
