"""A table, read for training."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from npcurr.errors import InputError
from npcurr.tables import format1, windows
from npcurr.tables.cells.keys import combine
from npcurr.tables.covariates import count_unknown
from npcurr.tables.folds import LEAST_GROUPS, MOST_POINTS, time_blocks
from npcurr.tables.options import Columns, Reading
from npcurr.tables.reader import RawTable
from npcurr.tables.results import check_names
from npcurr.tables.schema import Rows, Schema, required_keys
from npcurr.tables.series import Series
from npcurr.tables.suspects import name_suspects


class Dataset(NamedTuple):
    schema: Schema
    series: Series
    """Those that have a y."""
    keys: list[tuple]
    groups: np.ndarray | None
    """Each series' group, numbered from 0, if the user named groups."""
    fingerprint: str
    """Of the values read, so saving the file again with other line endings is no change."""

    def subset(self, which: np.ndarray) -> "Dataset":
        keys = [self.keys[index] for index in which.tolist()]
        groups = None if self.groups is None else self.groups[which]
        return self._replace(series=self.series.subset(which), keys=keys, groups=groups)


def read_dataset(data: Any, columns: Columns, reading: Reading) -> Dataset:
    """A table to train on."""
    check_names([*columns.id, *columns.x, *columns.covariates], columns.y, ["mean", "std"])
    raw = open_table(data, columns, reading)
    schema, rows = Schema.of(columns, raw)
    observed = rows.observed(raw.name)
    dataset = gather(raw, schema, rows, observed, columns.group)
    _check_enough(dataset, raw.name)
    name_suspects(raw, observed, schema)
    count_unknown(raw.name, schema.covariates, observed.covariates, "missing")
    return dataset


def read_by_schema(data: Any, columns: Columns, reading: Reading, schema: Schema) -> Dataset:
    """A run's table again, with x of the kinds and on the clock that the run recorded."""
    raw = open_table(data, columns, reading)
    rows = schema.rows(raw)
    return gather(raw, schema, rows, rows.observed(raw.name), columns.group)


def as_fingerprinted(dataset: Dataset, fingerprint: str) -> Dataset | None:
    """The dataset under a run's fingerprint, or None if that run's table is another."""
    own = dataset.fingerprint
    if format1.is_fingerprint(fingerprint) and len(dataset.keys) >= LEAST_GROUPS:
        own = format1.split(dataset.series, dataset.groups, dataset.schema.log_y).fingerprint
    return dataset._replace(fingerprint=fingerprint) if own == fingerprint else None


def open_table(data: Any, columns: Columns, reading: Reading) -> RawTable:
    names = [*columns.id, *columns.x, *columns.y, *columns.covariates, *columns.group]
    return RawTable(data, reading, names)


def gather(
    raw: RawTable, schema: Schema, rows: Rows, observed: Rows, group: Sequence[str]
) -> Dataset:
    """From all of a table's rows, and those of them that have an x and a y."""
    everything = Series.of(observed)
    present = np.flatnonzero(everything.lengths)
    if not len(present):
        raise InputError(f"{raw.name} has no row with both an x and a y")
    series = Series.of_lengths(everything.x, everything.y, everything.lengths[present])
    groups = (
        np.unique(_groups(raw, rows, group)[present], return_inverse=True)[1] if group else None
    )
    digest = hashlib.sha256(
        series.fingerprint().encode() + (b"" if groups is None else groups.tobytes())
    )
    keys = [rows.keys[index] for index in present.tolist()]
    return Dataset(schema, series, keys, groups, digest.hexdigest())


def fold_groups(dataset: Dataset) -> np.ndarray | None:
    """Which series are held out together, or None if they are too few to hold any out.

    The windows of one series go together; of a few series, those of one stretch of time.
    """
    keys = dataset.keys
    if dataset.groups is not None:
        return dataset.groups
    if not dataset.schema.window:
        return np.arange(len(keys)) if len(keys) >= LEAST_GROUPS else None
    ids = windows.whole_series(keys)
    return ids if ids[-1] + 1 >= LEAST_GROUPS else time_blocks(np.array([key[-1] for key in keys]))


def _check_enough(dataset: Dataset, name: str) -> None:
    schema, series, groups = dataset.schema, dataset.series, fold_groups(dataset)
    for column, values in zip(schema.y, series.y.T, strict=True):
        if np.isnan(values).all():
            raise InputError(f"{name}: column {column!r} has no value")
    for covariate, values in zip(schema.covariates, series.x.T[len(schema.x) :], strict=True):
        if np.isnan(values).all():
            raise InputError(f"{name}: column {covariate.name!r} has no value beside a y")
    count = len(series.lengths) if groups is None else groups.max() + 1
    if count >= LEAST_GROUPS:
        return
    if dataset.groups is not None:
        raise InputError(
            f"{name} has {count} groups; splitting by group needs at least {LEAST_GROUPS}"
        )
    if schema.window:
        raise InputError(
            f"{name} holds {count} windows of time, but {LEAST_GROUPS} are needed; shorten --window"
        )
    if series.lengths.max() <= MOST_POINTS or time_blocks(series.x[:, 0]).max() + 1 < LEAST_GROUPS:
        raise InputError(
            f"{name} holds {count} short series, but a Neural Process learns from many (at least "
            f"{LEAST_GROUPS}) or from long ones (over {MOST_POINTS} points); name the columns that "
            "tell series apart with --id, or cut them into windows with --window LENGTH"
        )


def _groups(raw: RawTable, rows: Rows, columns: Sequence[str]) -> np.ndarray:
    """Each series' group, given all of the table's rows."""
    _, codes = combine(required_keys(raw, columns, "is no group"))
    groups = np.zeros(len(rows.keys), np.int64)
    groups[rows.series] = codes
    if (mixed := rows.series[groups[rows.series] != codes]).size:
        raise InputError(f"{raw.name}: series {rows.keys[mixed[0]]} lies in more than one group")
    return groups
