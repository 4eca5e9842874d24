"""A table, read and split for training."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.errors import InputError
from npcurr.tables import format1
from npcurr.tables.cells.keys import combine
from npcurr.tables.options import Columns, Reading
from npcurr.tables.reader import RawTable
from npcurr.tables.results import check_names
from npcurr.tables.schema import Rows, Schema, required_keys
from npcurr.tables.series import Series
from npcurr.tables.suspects import name_suspects

_LEAST_GROUPS = 8
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 1500


class Dataset(NamedTuple):
    schema: Schema
    train: Series
    validation: Series
    test: Series
    train_keys: list[tuple]
    validation_keys: list[tuple]
    fingerprint: str
    """Of the values read, so saving the file again with other line endings is no change."""
    unblanked: "Dataset | None" = None
    """The table as it is, where a run of format 1 saw less of it."""


def read_dataset(data: Any, columns: Columns, reading: Reading) -> Dataset:
    """A table to train on."""
    check_names([*columns.id, *columns.x], columns.y, ["mean", "std"])
    raw = open_table(data, columns, reading)
    schema, rows = Schema.of(columns, raw)
    observed = rows.observed(raw.name)
    dataset = _split(raw, schema, rows, observed, columns.group)
    name_suspects(raw, observed, schema)
    return dataset


def read_by_schema(data: Any, columns: Columns, reading: Reading, schema: Schema) -> Dataset:
    """A run's table again, with x of the kinds and on the clock that the run recorded."""
    raw = open_table(data, columns, reading)
    rows = schema.rows(raw)
    return _split(raw, schema, rows, rows.observed(raw.name), columns.group)


def as_fingerprinted(dataset: Dataset, fingerprint: str) -> Dataset | None:
    """The dataset as a run with this fingerprint saw it, or None if that run's table is another."""
    if dataset.fingerprint == fingerprint:
        return dataset
    train, validation = format1.without_far_values(dataset.train, dataset.validation)
    if _fingerprint(train, validation, dataset.test) == fingerprint:
        return dataset._replace(
            train=train, validation=validation, fingerprint=fingerprint, unblanked=dataset
        )
    return None


def open_table(data: Any, columns: Columns, reading: Reading) -> RawTable:
    return RawTable(data, reading, [*columns.id, *columns.x, *columns.y, *columns.group])


def _split(
    raw: RawTable, schema: Schema, rows: Rows, observed: Rows, group: Sequence[str]
) -> Dataset:
    """Series that agree in the `group` columns stay on one side."""
    everything = Series.of(observed)
    present = np.flatnonzero(everything.lengths)
    _check_enough(len(present), raw.name, schema)

    groups = _groups(raw, rows, group)[present] if group else present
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
    train_keys, validation_keys = (
        [rows.keys[index] for index in present[part == which].tolist()] for which in (2, 1)
    )
    fingerprint = _fingerprint(train, validation, test)
    return Dataset(schema, train, validation, test, train_keys, validation_keys, fingerprint)


def _fingerprint(*parts: Series) -> str:
    return "-".join(part.fingerprint()[:24] for part in parts)


def _check_enough(count: int, name: str, schema: Schema) -> None:
    if count == 0:
        raise InputError(f"{name} has no row with both an x and a y")
    if count < _LEAST_GROUPS:
        advice = (
            "shorten --window"
            if schema.window
            else "cut long ones into windows with --window LENGTH"
        )
        raise InputError(
            f"{name} holds {count} series, but a Neural Process learns from many (at least "
            f"{_LEAST_GROUPS}); name the columns that tell series apart with --id, or {advice}"
        )


def _groups(raw: RawTable, rows: Rows, columns: Sequence[str]) -> np.ndarray:
    """Each series' group, given all of the table's rows."""
    _, codes = combine(required_keys(raw, columns, "is no group"))
    groups = np.zeros(len(rows.keys), np.int64)
    groups[rows.series] = codes
    if (mixed := rows.series[groups[rows.series] != codes]).size:
        raise InputError(f"{raw.name}: series {rows.keys[mixed[0]]} lies in more than one group")
    return groups
