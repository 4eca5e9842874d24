"""The rows of many series as a few padded batches for the model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import jax
import numpy as np

from npcurr.arithmetic import ceil_divide
from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.inference.queries import MOST_CONTEXT_POINTS, Query, context_bucket, target_bucket
from npcurr.models.distributions import Distribution, concatenate
from npcurr.tables.model import TableModel
from npcurr.tables.neighbours import BLOCK, Timeline
from npcurr.tables.pieces import output_patterns, periods_of
from npcurr.tables.schema import Rows
from npcurr.tables.series import Series
from npcurr.tasks.ragged import Ragged, places_within

_POINTS_AT_ONCE = 500_000
_FEW_POINTS, _FEW_POINTS_OF_A_TABLE = 2000, 100_000
"""Optimising a program would take longer than it saves on so few."""

Answer = tuple[Distribution, np.ndarray]
"""Of some rows, [rows, y width] in the model's units, and their places in the caller's table."""


def predict_rows(model: Predictor, context: Series, match: np.ndarray, asked: Rows) -> Distribution:
    """[rows, y width]. `match` gives each asked series' place among those of the context."""
    if not len(asked.x):
        nothing = np.empty((0, model.scaling.widths[0]))
        return model.predict(nothing, [], nothing).distribution.take(0)
    # The y of these series carries each row's place in the caller's table.
    targets = Series.of(asked._replace(y=np.arange(len(asked.x), dtype=float)[:, None]))
    network, lengths = model.model, context.lengths[match]
    is_long = np.zeros(len(match), bool)
    if isinstance(network, TableModel) and network.layout.width == 1:
        is_long = (lengths > network.neighbours) & (targets.lengths > 0)
    short, long = np.flatnonzero(~is_long & (targets.lengths > 0)), np.flatnonzero(is_long)
    answers = list(_from_all_context(model, context, match[short], targets.subset(short)))
    if len(long):
        answers.append(_from_neighbours(model, context.subset(match[long]), targets.subset(long)))
    parts, places = zip(*answers, strict=True)
    return model.scaling.y.restore(concatenate(parts).take(np.argsort(np.concatenate(places))))


def _answer(
    model: Predictor, x_context: np.ndarray, y_context: np.ndarray, x: np.ndarray
) -> Distribution:
    x_scaling, y_scaling = model.scaling.x, model.scaling.y
    query = Query(
        x_scaling.to_model(x_context), y_scaling.to_model(y_context), x_scaling.to_model(x)
    )
    return model.answer(query, x.shape[1])


def _from_all_context(
    model: Predictor, context: Series, match: np.ndarray, targets: Series
) -> Iterator[Answer]:
    """Series go together by their context's size, and their targets in pieces."""
    lengths = context.lengths[match]
    if lengths.max(initial=0) > (most := getattr(model.model, "most_context", MOST_CONTEXT_POINTS)):
        raise InputError(
            f"this model takes at most {most:,} points of context for a series; thin them"
        )
    sizes = np.array([context_bucket(length) for length in lengths.tolist()], np.int64)
    pairs = zip(targets.lengths.tolist(), sizes.tolist(), strict=True)
    pieces = np.array([target_bucket(*pair) for pair in pairs], np.int64)
    few = _FEW_POINTS_OF_A_TABLE if isinstance(model.model, TableModel) else _FEW_POINTS
    if (ceil_divide(targets.lengths, pieces) * (sizes + pieces)).sum() <= few:
        model = replace(model, compile_quickly=True)
    for size, piece in sorted(set(zip(sizes.tolist(), pieces.tolist(), strict=True))):
        members = np.flatnonzero((sizes == size) & (pieces == piece))
        counts = ceil_divide(targets.lengths[members], piece)
        which, skips = np.repeat(members, counts), piece * places_within(counts)
        step = max(1, _POINTS_AT_ONCE // (size + piece))
        for part in (slice(start, start + step) for start in range(0, len(which), step)):
            x, places = targets.padded(which[part], piece, skips[part])
            real = ~np.isnan(places[..., 0])
            found = _answer(model, *context.padded(match[which[part]], size), x)
            yield found.take(real), places[real, 0]


def _from_neighbours(model: Predictor, context: Series, targets: Series) -> Answer:
    """Each output is predicted from the rows that have it, however few of the table's they are."""
    found = None
    for outputs, rows, own in output_patterns(context):
        if len(rows):
            latest = concatenate(list(_in_blocks(model, own, targets)))
            found = latest if found is None else jax.tree.map(partial(_for, outputs), latest, found)
    assert found is not None
    return found, targets.y[:, 0]


def _for(outputs: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(outputs.reshape(-1, *[1] * (own.ndim - 2)), own, other)


def _in_blocks(model: Predictor, context: Ragged, targets: Series) -> Iterator[Distribution]:
    """A block is a few targets with only a few rows of context among them."""
    assert isinstance(model.model, TableModel)
    timeline, size = Timeline(context, periods_of(model.scaling.x)), model.model.neighbours
    owner = targets.owners
    stretch = (timeline.place(owner, targets.x[:, 0]) - context.starts[owner]) // BLOCK
    is_first = (np.diff(owner, prepend=-1) != 0) | (np.diff(stretch, prepend=-1) != 0)
    runs = np.diff(np.flatnonzero(is_first), append=len(owner))
    starts = np.flatnonzero(places_within(runs) % BLOCK == 0)
    ends, step = np.append(starts[1:], len(owner)), max(1, _POINTS_AT_ONCE // (size + BLOCK))
    for part in (slice(start, start + step) for start in range(0, len(starts), step)):
        wanted = starts[part, None] + np.arange(BLOCK)
        x = targets.x[np.minimum(wanted, ends[part, None] - 1)]
        rows = timeline.neighbours(owner[starts[part]], x[..., 0], size)
        found = _answer(model, *context.at(rows), x)
        yield found.take(wanted < ends[part, None])
