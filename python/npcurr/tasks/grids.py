"""Images and fields: many tasks on one grid of x, of which a visit draws some of the points."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.arithmetic import ceil_divide
from npcurr.tasks.batch import Tasks
from npcurr.tasks.ragged import LARGEST
from npcurr.tasks.source import Observed, Source, SourceOptions, in_chunks, with_spare_rows
from npcurr.tasks.splits import Split
from npcurr.tasks.transforms import Ranges, Standardise

_LEAST_SIDE = 4
_MOST_TARGETS = 128
_POINTS_IN_A_VISIT = (768, 2560)
"""The least, unless the grid has fewer, and the most. Between them it is a 16th of the grid."""
_TEST_CONTEXT_SHARE = 6
_SMALLEST_PILE = 0.005
"""If this share of the values equals the least or the greatest, that is a bound."""
_ORDERS = 16
_VALUES_FOR_STATISTICS = 2**20
_NEIGHBOURHOOD = 256


class Grid(NamedTuple):
    """Tasks that share their x, which has every pair of some rows' and some columns' values."""

    x: np.ndarray
    """[points, 2], row by row: in the caller's order if that was such."""
    y: np.ndarray
    """[tasks, points, y width], NaN where missing"""
    sides: tuple[int, int]

    @classmethod
    def find(cls, x: np.ndarray, y: np.ndarray) -> Grid | None:
        """From x of [1 or tasks, points, width], and y. None if x is no such grid, or if a value
        is one that `from_arrays` refuses."""
        if x.shape[-1] != 2 or not x.size or not np.isfinite(x[0]).all() or (x != x[0]).any():
            return None
        rows, columns = (len(np.unique(axis)) for axis in x[0].T)
        if min(rows, columns) < _LEAST_SIDE or not (
            rows * columns == x.shape[1] == len(np.unique(x[0], axis=0))
        ):
            return None
        if max(np.abs(x[0]).max(), np.fmax.reduce(y, None), -np.fmin.reduce(y, None)) >= LARGEST:
            return None
        for sides in [(rows, columns), (columns, rows)]:
            raster = x[0].reshape(*sides, 2)
            if (raster == raster[:, :1]).all((0, 1)).any() and (raster == raster[0]).all(
                (0, 1)
            ).any():
                return cls(x[0].copy(), y.copy(), sides)
        order = np.lexsort(x[0].T[::-1])
        return cls(x[0, order], y.take(order, axis=1), (rows, columns))

    @property
    def lengths(self) -> np.ndarray:
        return len(self.x) * ~np.isnan(self.y).all((1, 2))

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.x.tobytes())
        for some in in_chunks(np.arange(len(self.y)), len(self.x) // 64 + 1):
            digest.update(np.nan_to_num(self.y[some], nan=np.inf).data)
        return digest.hexdigest()

    def bounds(self) -> list[float]:
        """Those at which the values pile up, as black pixels do. The others are infinite."""
        ends = [np.nanmin(self.y), np.nanmax(self.y)]
        is_piled = [np.mean(self.y == end) >= _SMALLEST_PILE for end in ends]
        if ends[0] == ends[1] or not any(is_piled):
            return []
        return np.where(is_piled, ends, [-np.inf, np.inf]).tolist()

    def split(self, context: int | None, targets: int | None) -> Split:
        size = len(self.x)
        points = min(size, int(np.clip(size // 16, *_POINTS_IN_A_VISIT)))
        targets = targets or min(_MOST_TARGETS, points // 2)
        return Split(context or max(1, points - targets), targets)

    def cases(self, which: np.ndarray, context: int | None, targets: int | None) -> Tasks:
        """To score a model on. By default the context is a sixth of what a visit draws."""
        split = self.split(context, targets)
        split = Split(context or split.points // _TEST_CONTEXT_SHARE, split.targets)
        rng, count = seeds.generator(0, "points"), min(split.points, len(self.x))
        order = np.array([rng.choice(len(self.x), count, replace=False) for _ in which])
        return _cut(self.x, self.y, which, split, order, np.zeros((len(which), 2)))


def _cut(x: Any, y: Any, which: Any, split: Split, order: Any, uniform: Any) -> Tasks:
    """`order` has, for each task and rank, a point of the grid."""

    def points_at(ranks: Any) -> tuple[Any, Any]:
        points = order[np.arange(len(order))[:, None], ranks]
        return x[points], y[which[:, None], points]

    return split.tasks(uniform, np.array([order.shape[1]]), points_at)


@dataclass(frozen=True)
class GridVisit:
    split: Split
    resplit: bool

    def __call__(self, pool: tuple[Any, Any, Any], slots: Any, key: Any) -> Tasks:
        import jax

        x, y, orders = pool
        uniform = jax.random.uniform(key, (len(slots), 5))
        # Sorting is slow on a device. A stretch of a fixed shuffle, shifted, is as good a subset.
        picks = uniform[:, 2:] if self.resplit else slots[:, None] * np.sqrt([2, 3, 5]) % 1
        row, start, shift = (picks * np.array([_ORDERS, len(x), len(x)])).astype(np.int32).T
        places = (start[:, None] + np.arange(min(self.split.points, len(x)))) % len(x)
        order = (orders[row[:, None], places] + shift[:, None]) % len(x)
        return _cut(x, y, slots, self.split, order, uniform)


class GridSource(Source):
    def __init__(self, tasks: Any, options: SourceOptions) -> None:
        """`tasks` are `ArrayTasks` that lie on a grid."""
        self._tasks, self._options, self.grid = tasks, options, tasks.grid
        x, y, _ = self.grid
        train = tasks.train_indices
        self.size, self.kinds = len(train), np.zeros(len(train), np.int64)
        some = seeds.generator(0, "statistics").permutation(train)
        some = some[: ceil_divide(_VALUES_FOR_STATISTICS, len(x))]
        self.ranges = Ranges.of(x, y)
        self.scaling = options.scaling_for(x, y[some], self.ranges)
        scaled = np.empty((len(train), *y.shape[1:]), np.float32)
        for places in in_chunks(np.arange(len(train)), len(x) // 16 + 1):
            scaled[places] = self.scaling.y.to_model(y[train[places]])
        self.y_std = Standardise.fit(self.scaling.y.to_model(y[some])).scale
        axes = {str(axis): np.unique(one) for axis, one in enumerate(self.scaling.x.to_model(x).T)}
        self.constants = options.constants_for(self.scaling, self.ranges, x_values=axes)

        orders = np.tile(np.arange(len(x), dtype=np.int32), (_ORDERS, 1))
        orders = seeds.generator(0, "points").permuted(orders, axis=1)
        self._pool = (self.scaling.x.to_model(x), scaled, orders)
        split = self.grid.split(options.context, options.targets)
        self.visit = GridVisit(split.varied() if options.vary_context else split, options.resplit)
        self.metadata = {"fingerprint": tasks.fingerprint, "grid": x.reshape(*self.grid.sides, 2)}

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x, y, orders = self._pool
        return x, with_spare_rows(y), orders

    def observed(self, slots: np.ndarray) -> Iterator[Observed]:
        """Of a large grid, patches: it takes close neighbours to tell noise from detail."""
        x, y, _ = self._pool
        side = math.isqrt(_NEIGHBOURHOOD)
        axes = [
            np.arange(size) if size <= side else _in_runs(size, side) for size in self.grid.sides
        ]
        points = (axes[0][:, None] * self.grid.sides[1] + axes[1]).ravel()
        points = seeds.generator(0, "points").permutation(points)
        for places in in_chunks(np.arange(len(slots)), len(points)):
            own = y[slots[places, None], points]
            yield Observed(places, np.broadcast_to(x[points], (*own.shape[:2], 2)), own)

    def test_images(self, count: int) -> np.ndarray:
        """The whole of the first test tasks, [tasks, rows, columns, y width]."""
        y = self.grid.y[np.resize(self._tasks.test_indices, count)]
        return y.reshape(count, *self.grid.sides, -1)

    def ids(self) -> dict[str, Any]:
        return {"task": self._tasks.train_indices}

    def test_batches(self) -> Iterator[Tasks]:
        options = self._options
        return self._tasks.cases(self._tasks.test_indices, options.context, options.targets)


def _in_runs(size: int, count: int) -> np.ndarray:
    """`count` places out of `size`, in evenly spread runs of four."""
    starts = np.linspace(0, size - 4, count // 4 + 2)[1:-1].astype(int)
    return np.unique(starts[:, None] + np.arange(4))
