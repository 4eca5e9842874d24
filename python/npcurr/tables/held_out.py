"""Scores a trained model on a table, by only those series that it may fairly be scored on."""

import contextlib
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.tables import format1, verdict
from npcurr.tables.cases import Table
from npcurr.tables.comparison import Comparison
from npcurr.tables.dataset import Dataset, as_fingerprinted, fold_groups, gather, read_by_schema
from npcurr.tables.folds import MOST_POINTS
from npcurr.tables.model import TableModel
from npcurr.tables.options import Columns, Reading, is_standard_input
from npcurr.tables.pieces import periods_of
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Schema
from npcurr.tables.seen import Seen
from npcurr.tables.source import TableTasks
from npcurr.tables.suspects import refuse_far_values
from npcurr.tasks import SourceOptions
from npcurr.tasks.transforms import Ranges

_log = logging.getLogger("npcurr")


def score_own(model: Predictor, dataset: Dataset) -> Comparison:
    """As when training ended: each series by the network that never learnt from it."""
    assert isinstance(model.model, TableModel)
    options = SourceOptions(scaling=model.scaling, constants=model.constants, resuming=True)
    return TableTasks(dataset, model.model.members).source(options).comparison(model)


def score(
    model: Predictor,
    metadata: Mapping[str, Any],
    ranges: Ranges,
    columns: Columns,
    given: tuple[Any, Reading],
    original: tuple[Any, Reading],
) -> Comparison:
    """On the `given` table, if it is the run's own, and otherwise on its new series."""
    schema = Schema.from_state(metadata["schema"])
    raw = RawTable(
        *given, [*columns.id, *columns.x, *columns.y, *columns.covariates], spare=columns.group
    )
    rows = schema.rows(raw)
    observed = rows.observed(raw.name)
    group = [name for name in columns.group if name in raw.header]
    dataset = gather(raw, schema, rows, observed, group)
    if own := as_fingerprinted(dataset, metadata["fingerprint"]):
        return score_own(model, own)
    refuse_far_values(
        raw, observed, schema, ranges._replace(x=ranges.x[:, : len(schema.x)]), only_huge=True
    )
    unseen = _unseen(dataset, _recall_seen(metadata, schema, columns, *original), raw.name)
    points = int(np.clip(unseen.series.lengths.max(), 2, MOST_POINTS))
    periods = periods_of(model.scaling.x) if len(schema.x) == 1 else None
    table = Table(unseen.series, points, periods, groups=fold_groups(unseen))
    return verdict.compare(model, table, schema.y)


def _unseen(dataset: Dataset, seen: Seen | None, name: str) -> Dataset:
    """The series that the model was not fitted to. The others are counted aloud."""
    if seen is None:
        _log.warning(
            "this run has no record of its training series, and its table is not at hand; "
            "any of them in %s will flatter the scores",
            name,
        )
        return dataset
    was_seen = seen.among(dataset.series, dataset.keys)
    if was_seen.all():
        raise InputError(
            f"the model was trained on every series of {name}; give it others, or its own table "
            "unchanged to repeat the scores of training"
        )
    if was_seen.any():
        _log.warning(
            "%s: left out %s series that the model was trained on, and scored %s",
            name,
            f"{was_seen.sum():,}",
            f"{(~was_seen).sum():,}",
        )
    return dataset.subset(np.flatnonzero(~was_seen))


def _recall_seen(
    metadata: Mapping[str, Any], schema: Schema, columns: Columns, data: Any, reading: Reading
) -> Seen | None:
    """What a run was fitted to. Format 1 kept no record, but its table may still be at `data`."""
    if "seen" in metadata:
        return Seen(**metadata["seen"])
    with contextlib.suppress(InputError):
        if not is_standard_input(data):
            found = read_by_schema(data, columns, reading, schema)
            if as_fingerprinted(found, metadata["fingerprint"]):
                fitted = format1.split(found.series, found.groups, schema.log_y).fitted
                return Seen.of(found.subset(fitted))
    return None
