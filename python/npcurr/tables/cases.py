"""Fixed tasks from a table's series, on which a model is scored."""

from typing import NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.tables import pieces as cutting
from npcurr.tables.folds import Folds, ends_of
from npcurr.tables.model import routed
from npcurr.tables.neighbours import Timeline
from npcurr.tasks import Tasks
from npcurr.tasks.ragged import Ragged, places_within

_MOST_POINTS_IN_ALL = 24_000
_FEWEST_CASES, _MOST_CASES, _MOST_REPEATS = 500, 1500, 24
HORIZON = 32
"""How many steps ahead the end of a long series is forecast."""
_ORIGINS, _MOST_ENDS = 8, 300


class Cases(NamedTuple):
    """In the caller's units. With folds, each task is routed to a model that never saw it."""

    tasks: Tasks
    series: np.ndarray
    units: np.ndarray
    """Cases of different units are about independent."""

    def take(self, which: np.ndarray) -> "Cases":
        return Cases(self.tasks.take(which), self.series[which], self.units[which])


class Table:
    """Series, cut into pieces, each of which belongs to a fold.

    Args:
        series: In the caller's units, none of them empty.
        points: The most in a piece.
        periods: The seasons' lengths, or None with several x.
        folds: None for series that the model learns nothing from, or learns from without folds.
        groups: Without folds, each series' group. By default each is a group of its own.
    """

    def __init__(
        self,
        series: Ragged,
        points: int,
        periods: np.ndarray | None,
        folds: Folds | None = None,
        groups: np.ndarray | None = None,
    ) -> None:
        self.series, self.points, self.periods, self.folds = series, points, periods, folds
        pieces = cutting.cut(series, points, periods)
        self._groups = np.arange(len(series.lengths)) if groups is None else groups
        self.owners = pieces.series()
        self.units = self._groups[self.owners]
        if folds:
            # A piece goes with its middle target, and asks for nothing from another fold.
            in_run = np.flatnonzero(pieces.asked.any(1))
            first, past_last = np.searchsorted(
                in_run, [pieces.starts, pieces.starts + pieces.lengths]
            )
            middle = pieces.rows[in_run[(first + past_last) // 2]]
            self.fold, self.units = folds.fold[middle], folds.unit[middle]
            same = folds.fold[pieces.rows] == np.repeat(self.fold, pieces.lengths)
            pieces = pieces._replace(asked=pieces.asked & same[:, None])
        self.pieces = pieces

    def routes(self) -> np.ndarray:
        """[pieces, 2]: for training, each piece's population and the networks that learn from it.

        The first network also keeps away from the ends of long series, to be scored on them.
        """
        assert self.folds
        pieces = self.pieces
        has_end = np.logical_or.reduceat(
            self.folds.is_end[pieces.rows] & pieces.asked.any(1), pieces.starts
        )
        learners = (2**self.folds.parts - 1) & ~(1 << self.fold) & ~has_end.astype(int)
        # The errors to learn from are those on new series, but never those on an unseen time.
        return np.stack([(1 + self.fold) * (not self.folds.by_time), learners], 1)

    def cases(
        self, size: int | str | None = None, forecast: bool | None = None, share: float = 1.0
    ) -> Cases | None:
        """With `size` points of context, or with "half" of them, or else with any number.

        They are a piece's first, or not, or either. There is a `share` of the usual number, or
        None if no series is long enough.
        """
        pieces, rng = self.pieces, seeds.generator(0, "cases")
        counts = np.add.reduceat(pieces.asked.any(1).astype(int), pieces.starts)
        fewest = size if isinstance(size, int) else int(size is not None or forecast is not None)
        # Each output's pieces take turns, so that a sparse output has cases too.
        which = rng.permutation(np.flatnonzero(counts > fewest))
        if not len(which):
            return None
        has = np.logical_or.reduceat(pieces.asked, pieces.starts)[which]
        turns = np.where(has, has.cumsum(0), len(which)).min(1)
        which = which[np.argsort(turns, kind="stable")]
        wanted = int(
            share * np.clip(_MOST_POINTS_IN_ALL // self.points, _FEWEST_CASES, _MOST_CASES)
        )
        which = np.tile(which[:wanted], np.clip(wanted // len(which), 1, _MOST_REPEATS))
        uniform = rng.random((len(which), self.points + cutting.SPLIT_NUMBERS))
        sizes = counts[which, None] // 2 if size == "half" else size
        tasks = pieces.tasks(self.series.x, self.series.y, which, uniform, sizes, forecast)
        if self.folds:
            tasks = routed(tasks, 1 + self.fold[which], 1 << self.fold[which])
        return Cases(tasks, self.owners[which], self.units[which])

    def ends(self, neighbours: int) -> Cases | None:
        """Forecasts from a few origins near each long series' end, from all that came before."""
        is_end = ends_of(self.series)
        if self.periods is None or not is_end.any():
            return None
        found = [
            self._forecasts(own, outputs, is_end[rows], neighbours)
            for outputs, rows, own in cutting.output_patterns(self.series)
            if is_end[rows].any()
        ]
        tasks = Tasks(*map(np.concatenate, zip(*(cases.tasks for cases in found), strict=True)))
        series, origins = (np.concatenate([cases[part] for cases in found]) for part in (1, 2))
        if not self.folds:
            return Cases(tasks, series, self._groups[series])
        units = origins if self.folds.by_time else self.folds.unit[self.series.starts[series]]
        return Cases(routed(tasks, 1 + self.folds.parts, 1), series, units)

    def _forecasts(
        self, series: Ragged, outputs: np.ndarray, is_end: np.ndarray, neighbours: int
    ) -> Cases:
        assert self.periods is not None
        before = np.append(0, np.cumsum(is_end))
        past_last = series.starts + series.lengths
        held = before[past_last] - before[series.starts]
        which = seeds.generator(0, "cases").permutation(np.flatnonzero(held))[:_MOST_ENDS]
        origins = np.clip(held[which] // HORIZON, 1, np.clip(_MOST_ENDS // len(which), 1, _ORIGINS))
        origin = places_within(origins)
        which, origins = np.repeat(which, origins), np.repeat(origins, origins)
        first = past_last[which] - held[which] + origin * held[which] // origins

        targets = first[:, None] + np.arange(HORIZON)
        real = targets < past_last[which, None]
        targets = np.minimum(targets, past_last[which, None] - 1)
        timeline = Timeline(series, self.periods)
        rows = timeline.neighbours(which, series.x[targets, 0], neighbours, before=first)
        tasks = Tasks.join(
            *series.at(rows),
            series.x[targets],
            np.where(real[..., None] & outputs, series.y[targets], np.nan),
        )
        return Cases(tasks, which, origin)
