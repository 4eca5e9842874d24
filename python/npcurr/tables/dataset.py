"""A table, read and split for training."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.errors import InputError
from npcurr.tables.options import Columns, Reading
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Rows, Schema, by_key
from npcurr.tables.series import Series

_log = logging.getLogger("npcurr")
_LEAST_GROUPS = 8
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 1500
_WILD_GAP = 5


class Dataset(NamedTuple):
    schema: Schema
    train: Series
    validation: Series
    test: Series
    train_keys: list[tuple]
    fingerprint: str
    """Of the values read, so saving the file again with other line endings is no change."""


def read_dataset(data: Any, columns: Columns, reading: Reading) -> Dataset:
    raw = RawTable(data, reading, [*columns.id, *columns.x, *columns.y, *columns.group])
    schema = Schema.of(columns, raw)
    rows = schema.rows(raw)
    everything = Series.of(rows.observed(raw.name))
    present = np.flatnonzero(everything.lengths)
    _check_enough(len(present), raw.name, columns)

    groups = _groups(raw, rows, columns.group)[present] if columns.group else present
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
    _leave_out_wild_values(train, validation, schema, raw.name)
    return Dataset(
        schema,
        train,
        validation,
        test,
        [rows.keys[index] for index in present[part == 2]],
        "-".join(p.fingerprint()[:24] for p in (train, validation, test)),
    )


def _check_enough(count: int, name: str, columns: Columns) -> None:
    if count == 0:
        raise InputError(f"{name} has no row with both an x and a y")
    if count < _LEAST_GROUPS:
        advice = (
            "shorten --window"
            if columns.window
            else "cut long ones into windows with --window LENGTH"
        )
        raise InputError(
            f"{name} holds {count} series, but a Neural Process learns from many (at least "
            f"{_LEAST_GROUPS}); name the columns that tell series apart with --id, or {advice}"
        )


def _groups(raw: RawTable, rows: Rows, columns: Sequence[str]) -> np.ndarray:
    """Each series' group, given all of the table's rows."""
    for name in columns:
        raw.refuse(f"{raw.is_empty(name)} AND ({raw.filled})", name, "is no group")
    _, codes, _ = by_key(raw, columns, [])
    groups = np.zeros(len(rows.keys), np.int64)
    groups[rows.series] = codes
    if (mixed := rows.series[groups[rows.series] != codes]).size:
        raise InputError(f"{raw.name}: series {rows.keys[mixed[0]]} lies in more than one group")
    return groups


def _tame_range(column: np.ndarray) -> tuple[float, float]:
    """From the inner 90% outwards, up to the first gap several times as wide as all before it.

    A long tail has no such gap; a typing error or a code for "missing" does.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    low, high = np.searchsorted(np.cumsum(counts), np.array([0.05, 0.95]) * counts.sum())
    if low == high:
        low, high = max(low - 1, 0), min(high + 1, len(values) - 1)
    gaps = np.diff(values)
    above = gaps[high:] > _WILD_GAP * (values[high:-1] - values[low])
    below = gaps[:low] > _WILD_GAP * (values[high] - values[1 : low + 1])
    return values[np.flatnonzero(below).max(initial=-1) + 1], values[
        high + np.append(above, True).argmax()
    ]


def _leave_out_wild_values(train: Series, validation: Series, schema: Schema, name: str) -> None:
    """One would rule the scaling and the loss, and so any curriculum. Test series keep theirs."""
    columns = [
        (part, place, column)
        for part, names in enumerate([schema.x, schema.y])
        for place, column in enumerate(names)
    ]
    for part, place, column in columns:
        low, high = _tame_range(train[part][:, place])
        count = 0
        # Validation may go somewhat beyond what training has seen.
        for series, margin in ((train, 0), (validation, _WILD_GAP * (high - low) or np.inf)):
            values = series[part][:, place]
            wild = (values < low - margin) | (values > high + margin)
            values[wild] = values[wild].clip(low, high)
            series.y[wild, place if part else slice(None)] = np.nan
            count += wild.sum()
        if count:
            _log.warning(
                "%s: left out of training %d values of %r that lie far from all the others",
                name,
                count,
                column,
            )
