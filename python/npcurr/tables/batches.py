"""The rows of many series as a few padded batches for the model."""

from dataclasses import replace

import numpy as np

from npcurr.arithmetic import ceil_divide
from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.inference.queries import MOST_CONTEXT_POINTS, Query, context_bucket, target_bucket
from npcurr.models.distributions import Distribution, concatenate
from npcurr.tables.schema import Rows
from npcurr.tables.series import Series

_POINTS_AT_ONCE = 500_000
_FEW_POINTS = 2000


def predict_rows(model: Predictor, context: Series, match: np.ndarray, asked: Rows) -> Distribution:
    """[rows, y width]. Series go together by their context's size, and their targets in pieces."""
    if context.lengths.max() > MOST_CONTEXT_POINTS:
        raise InputError(
            f"a series has at most {MOST_CONTEXT_POINTS:,} points of context; "
            "thin it or train with --window"
        )
    if not len(asked.x):
        return model.predict([], [], []).distribution.take(0)
    # The y of these series carries each row's place in the caller's table.
    targets = Series.of(asked._replace(y=np.arange(len(asked.x), dtype=float)[:, None]))
    sizes = np.array(
        [context_bucket(length) for length in context.lengths[match].tolist()], np.int64
    )
    pieces = np.array(
        [
            target_bucket(*pair)
            for pair in zip(targets.lengths.tolist(), sizes.tolist(), strict=True)
        ],
        np.int64,
    )
    if (ceil_divide(targets.lengths, pieces) * (sizes + pieces)).sum() <= _FEW_POINTS:
        model = replace(model, compile_quickly=True)
    x_scaling, y_scaling = model.scaling
    parts, rows = [], []
    for size, piece in sorted(set(zip(sizes.tolist(), pieces.tolist(), strict=True))):
        members = np.flatnonzero((sizes == size) & (pieces == piece))
        counts = ceil_divide(targets.lengths[members], piece)
        which = np.repeat(members, counts)
        skips = piece * (np.arange(len(which)) - np.repeat(np.cumsum(counts) - counts, counts))
        step = max(1, _POINTS_AT_ONCE // (size + piece))
        for part in (slice(start, start + step) for start in range(0, len(which), step)):
            x, places = targets.padded(which[part], piece, skips[part])
            x_context, y_context = context.padded(match[which[part]], size)
            query = Query(
                x_scaling.to_model(x_context), y_scaling.to_model(y_context), x_scaling.to_model(x)
            )
            real = ~np.isnan(places[..., 0])
            parts.append(model.answer(query, piece).take(real))
            rows.append(places[real, 0])
    return y_scaling.restore(concatenate(parts).take(np.argsort(np.concatenate(rows))))
