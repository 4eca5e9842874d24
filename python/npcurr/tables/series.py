"""A table's series, and the tasks that are cut from them."""

from typing import Any

import numpy as np

from npcurr import seeds
from npcurr.tables.schema import Rows
from npcurr.tasks import Tasks
from npcurr.tasks.ragged import Ragged

MOST_POINTS = 32
"""A visit sees at most this many of a series' points."""
_FORECAST_SHARE = 0.25
_EMPTY_SHARE = 0.03
_CASES = 1500


class Series(Ragged):
    """Each series' rows are sorted by x."""

    @classmethod
    def of(cls, rows: Rows) -> "Series":
        """One series for each key, some perhaps empty. The order of the rows does not matter."""
        order = _sorting(rows)
        lengths = np.bincount(rows.series, minlength=len(rows.keys))
        return cls.of_lengths(rows.x[order], rows.y[order], lengths)

    @property
    def points(self) -> int:
        return int(np.clip(self.lengths.max(), 2, MOST_POINTS))

    def tasks(
        self, which: Any, uniform: Any, points: int, context: Any = None, forecast: Any = None
    ) -> Tasks:
        """One task from each series, given `uniform` numbers of shape [series, 2·points + 2].

        Unless given, the context's size is log-uniform and it is sometimes the series' beginning.
        """
        xp = uniform.__array_namespace__()
        place, length = xp.arange(points), self.lengths[which][:, None]
        count = xp.minimum(length, points)

        # A long series gives one point from each of `points` equal stretches.
        edges = xp.arange(points + 1)
        edges = length // points * edges + length % points * edges // points
        within = (uniform[:, :points] * (edges[:, 1:] - edges[:, :-1])).astype(length.dtype)
        rows = xp.minimum(xp.where(length > points, edges[:, :-1] + within, place), length - 1)

        if forecast is None:
            forecast = uniform[:, -1:] < _FORECAST_SHARE
        if context is None:
            size = (uniform[:, -2:-1] - _EMPTY_SHARE) / (1 - _EMPTY_SHARE)
            context = xp.where(size < 0, 0, xp.minimum(xp.floor(count**size), count - 1))
        turn = xp.where(forecast | (place >= count), 1.0 + place, uniform[:, points:-2])
        rows = self.starts[which][:, None] + xp.take_along_axis(
            rows, xp.argsort(turn, axis=1), axis=1
        )
        y = self.y[rows]
        known = ~xp.isnan(y) & (place < count)[..., None]
        given = (place < context)[..., None]
        return Tasks(self.x[rows], y, (known & given)[:, :-1], known & ~given)

    def cases(
        self, points: int, context: int | None = None, forecast: bool = False
    ) -> Tasks | None:
        """Fixed tasks to score a model on, or None if no series is long enough.

        They have `context` scattered points, or the first half as context, or else a mixture.
        """
        which = np.flatnonzero(np.minimum(self.lengths, points) > (context or int(forecast)))
        if not len(which):
            return None
        rng = seeds.generator(0, "cases")
        which = np.tile(rng.permutation(which)[:_CASES], max(1, min(_CASES // len(which), 30)))
        uniform = rng.random((len(which), 2 * points + 2))
        if forecast:
            return self.tasks(
                which, uniform, points, np.minimum(self.lengths[which, None], points) // 2, True
            )
        return self.tasks(which, uniform, points, context, None if context is None else False)


def _sorting(rows: Rows) -> np.ndarray:
    # Most tables are already in order within each series, and a full sort is several times slower.
    order = np.argsort(rows.series, kind="stable")
    if ((np.diff(rows.x[order, 0]) > 0) | (np.diff(rows.series[order]) > 0)).all():
        return order
    return np.lexsort([*rows.y.T, *rows.x.T[::-1], rows.series])
