"""The series of a table on which a trained model may fairly be scored."""

import contextlib
import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from npcurr.errors import InputError
from npcurr.tables.dataset import as_fingerprinted, open_table, read_by_schema
from npcurr.tables.options import Columns, Reading
from npcurr.tables.schema import Schema
from npcurr.tables.seen import Seen
from npcurr.tables.series import Series
from npcurr.tables.suspects import refuse_far_values
from npcurr.tasks.transforms import Ranges

_log = logging.getLogger("npcurr")


def unseen_series(
    data: Any,
    columns: Columns,
    reading: Reading,
    schema: Schema,
    ranges: Ranges,
    seen: Seen | None,
) -> Series:
    """The series of `data` that the model was not fitted to. The others are counted aloud."""
    raw = open_table(data, replace(columns, group=()), reading)
    rows = schema.rows(raw).observed(raw.name)
    if not len(rows.x):
        raise InputError(f"{raw.name} has no row with both an x and a y")
    refuse_far_values(raw, rows, schema, ranges, only_huge=True)
    everything = Series.of(rows)
    present = np.flatnonzero(everything.lengths)
    series = everything.subset(present)
    if seen is None:
        _log.warning(
            "this run has no record of its training series, and its table is not at hand; "
            "any of them in %s will flatter the scores",
            raw.name,
        )
        return series
    was_seen = seen.among(series, [rows.keys[index] for index in present.tolist()])
    if was_seen.all():
        raise InputError(f"the model was trained on every series of {raw.name}; give it others")
    if was_seen.any():
        _log.warning(
            "%s: left out %s series that the model was trained or validated on, and scored %s",
            raw.name,
            f"{was_seen.sum():,}",
            f"{(~was_seen).sum():,}",
        )
    return series.subset(np.flatnonzero(~was_seen))


def recall_seen(
    metadata: Mapping[str, Any], columns: Columns, tables: list[tuple[Any, Reading]]
) -> Seen | None:
    """What a run was fitted to. Format 1 kept no record, but its table may be in `tables`."""
    if "seen" in metadata:
        return Seen(**metadata["seen"])
    schema = Schema.from_state(metadata["schema"])
    for data, reading in tables:
        with contextlib.suppress(InputError):
            found = read_by_schema(data, columns, reading, schema)
            if as_fingerprinted(found, metadata["fingerprint"]):
                return Seen.of(found)
    return None
