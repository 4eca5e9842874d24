"""The rows of many series as a few padded batches for the model."""

import numpy as np

from npcurr.errors import InputError
from npcurr.evaluation.prediction import Prediction
from npcurr.evaluation.predictor import Predictor
from npcurr.evaluation.queries import MOST_CONTEXT_POINTS, Query, context_bucket, target_bucket
from npcurr.tables.schema import Rows
from npcurr.tables.series import Series

_POINTS_AT_ONCE = 500_000
_FEW_POINTS = 2000


def predict_rows(model: Predictor, context: Series, match: np.ndarray, asked: Rows) -> Prediction:
    """Series go together by the size of their context, and their targets a piece at a time."""
    if context.lengths.max() > MOST_CONTEXT_POINTS:
        raise InputError(
            f"a series has at most {MOST_CONTEXT_POINTS:,} points of context; "
            "thin it or train with --window"
        )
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
    if (-(-targets.lengths // pieces) * (sizes + pieces)).sum() <= _FEW_POINTS:
        model = model.for_little_work()
    means, stds = np.empty((2, model.latent_samples, len(asked.x), context.y.shape[1]))
    for size, piece in sorted(set(zip(sizes.tolist(), pieces.tolist(), strict=True))):
        members = np.flatnonzero((sizes == size) & (pieces == piece))
        counts = -(-targets.lengths[members] // piece)
        which = np.repeat(members, counts)
        skips = piece * (np.arange(len(which)) - np.repeat(np.cumsum(counts) - counts, counts))
        step = max(1, _POINTS_AT_ONCE // (size + piece))
        for part in (slice(start, start + step) for start in range(0, len(which), step)):
            x, places = targets.padded(which[part], piece, skips[part])
            found = model.answer(Query(*context.padded(match[which[part]], size), x, ()), piece)
            real = ~np.isnan(places[..., 0])
            rows = places[real, 0].astype(np.int64)
            means[:, rows], stds[:, rows] = found.means[:, real], found.stds[:, real]
    return Prediction(means, stds)
