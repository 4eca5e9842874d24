"""Tasks that the caller holds in arrays."""

from __future__ import annotations

import itertools
import logging
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from npcurr import seeds
from npcurr.arithmetic import ceil_divide
from npcurr.errors import InputError
from npcurr.tasks.batch import Tasks
from npcurr.tasks.grids import Grid, GridSource
from npcurr.tasks.ragged import Ragged, even_readings, from_arrays
from npcurr.tasks.source import Observed, Source, SourceOptions, with_spare_rows
from npcurr.tasks.splits import Split
from npcurr.tasks.transforms import Ranges, Standardise

_log = logging.getLogger("npcurr")
_MOST_HELD_OUT = 1280
_LEAST_TEST_CASES = 256


class ArrayTasks:
    """A fixed collection of tasks. The arrays are copied.

    >>> x = np.linspace(0, 1, 20)
    >>> ArrayTasks(x, np.sin(x + np.arange(50)[:, None]))
    ArrayTasks(50 tasks of 20 points, x width 1, y width 1, 5 held out)

    Args:
        x: [tasks, points, width], or a list of [points, width] of unequal lengths. One x of
            [points, width] may serve all tasks. The points may span several axes, as an image's
            pixels do, and a width of 1 may be left out. A shared grid of width 2 is recognised.
        y: Likewise, with an entry for each task. NaN marks a missing value.
        held_out: The share of the tasks that is kept from training to give the test scores; at
            most 1,280 tasks. They are the same for every seed.
    """

    def __init__(self, x: Any, y: Any, *, held_out: float = 0.1) -> None:
        if not (isinstance(held_out, int | float) and 0 <= held_out < 1):
            raise InputError(f"held_out must be at least 0 and below 1, got {held_out!r}")
        # N fields of N by N could also be N tasks of N points, each with N outputs.
        even = even_readings(x, y)
        self.grid = next(filter(None, itertools.starmap(Grid.find, even)), None)
        self._tasks: Any = self.grid or from_arrays(*even[0] if even else (x, y))
        self._lengths = self._tasks.lengths
        present = np.flatnonzero(self._lengths)
        if empty := len(self) - len(present):
            _log.warning("left out %s tasks that have no y", f"{empty:,}")
        if len(present) < 2 or self._lengths.max() < 2:
            raise InputError(
                f"got {len(present)} tasks of at most {self._lengths.max()} points, but a "
                "Neural Process learns from many tasks of several points each"
            )
        count = int(np.clip(round(held_out * len(present)), held_out > 0, _MOST_HELD_OUT))
        order = seeds.generator(0, "split").permutation(present)
        self.test_indices, self.train_indices = map(
            np.sort, np.split(order, [min(count, len(order) - 1)])
        )

    @classmethod
    def load(cls, path: str | PathLike, *, held_out: float = 0.1) -> ArrayTasks:
        """From a file that `np.savez(path, x=x, y=y)` wrote."""
        try:
            with np.load(Path(path).expanduser()) as file:
                x, y = file["x"], file["y"]
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"cannot read the arrays x and y from {path}: {error}. Write them with "
                "np.savez(path, x=x, y=y), and pad tasks of unequal length with NaN in y"
            ) from error
        return cls(x, y, held_out=held_out)

    @property
    def widths(self) -> tuple[int, int]:
        """Of x and of y."""
        return self._tasks.x.shape[-1], self._tasks.y.shape[-1]

    @cached_property
    def fingerprint(self) -> str:
        return f"{self._tasks.fingerprint()[:32]}-{len(self.test_indices)}"

    def has_fingerprint(self, stored: str) -> bool:
        return stored == self.fingerprint

    def __len__(self) -> int:
        return len(self._lengths)

    def __repr__(self) -> str:
        least, most = self._lengths.min(), self._lengths.max()
        return (
            f"ArrayTasks({len(self):,} tasks of {least if least == most else f'{least} to {most}'} "
            "points, x width {}, y width {}, ".format(*self.widths)
            + f"{len(self.test_indices):,} held out)"
        )

    def split(self, context: int | None, targets: int | None) -> Split:
        return Split.for_tasks_of(int(self._lengths.max()), context, targets)

    def in_random_order(self, which: np.ndarray) -> Ragged:
        """These tasks, each with its points shuffled."""
        return self._tasks.subset(which).shuffled(seeds.generator(0, "points"))

    def cases(self, which: np.ndarray, context: int | None, targets: int | None) -> Iterator[Tasks]:
        """Tasks to score a model on. Where they are few, each is split in several ways."""
        if not len(which):
            raise InputError("no task is held out, so there is nothing to score; raise held_out")
        which = np.tile(which, ceil_divide(_LEAST_TEST_CASES, len(which)))
        for start in range(0, len(which), _MOST_HELD_OUT):
            some = which[start : start + _MOST_HELD_OUT]
            if self.grid:
                yield self.grid.cases(some, context, targets)
            else:
                tasks, split = self.in_random_order(some), self.split(context, targets)
                yield _cut(tasks, np.arange(len(some)), split, np.arange(split.points)[None])

    def source(self, options: SourceOptions) -> Source:
        return (GridSource if self.grid else ArraySource)(self, options)


def _cut(tasks: Ragged, which: Any, split: Split, order: Any, uniform: Any = None) -> Tasks:
    """`order` has, for each rank, the place of its point in the task."""
    uniform = np.zeros((len(which), 2)) if uniform is None else uniform
    xp = uniform.__array_namespace__()

    def points_at(ranks: Any) -> tuple[Any, Any]:
        rows = tasks.starts[which][:, None] + xp.take_along_axis(order, ranks, axis=1)
        return tasks.x[rows], tasks.y[rows]

    return split.tasks(uniform, tasks.lengths[which], points_at)


@dataclass(frozen=True)
class ArrayVisit:
    split: Split
    resplit: bool

    def __call__(self, pool: Ragged, slots: Any, key: Any) -> Tasks:
        # Making and checking `ArrayTasks` should not wait for JAX to load.
        import jax

        place, length = np.arange(self.split.points), pool.lengths[slots][:, None]
        uniform = jax.random.uniform(key, (len(slots), 3 + len(place)))
        order = place[None]
        if self.resplit:
            # The points are in random order, so any stretch of a long task is a random subset.
            shuffled = (uniform[:, 3:] + (place >= length)).argsort(axis=1)
            order = (shuffled + (uniform[:, 2:3] * length).astype(np.int32)) % length
        return _cut(pool, slots, self.split, order, uniform)


class ArraySource(Source):
    def __init__(self, tasks: ArrayTasks, options: SourceOptions) -> None:
        self._tasks, self._split = tasks, tasks.split(options.context, options.targets)
        x, y, starts, lengths = tasks.in_random_order(tasks.train_indices)
        if (unseen := np.isnan(y).all(0)).any():
            raise InputError(f"output {unseen.argmax()} of y has no value in the training tasks")
        self.size, self.kinds = len(lengths), np.zeros(len(lengths), np.int64)
        self.ranges = Ranges.of(x, y)
        self.scaling = options.scaling_for(x, y, self.ranges)
        self.constants = options.constants_for(self.scaling, self.ranges)
        self._pool = Ragged(
            self.scaling.x.to_model(x),
            self.scaling.y.to_model(y),
            starts.astype(np.int32),
            lengths.astype(np.int32),
        )
        self.y_std = Standardise.fit(self._pool.y).scale
        split = self._split.varied() if options.vary_context else self._split
        self.visit = ArrayVisit(split, options.resplit)
        self.metadata = {"fingerprint": tasks.fingerprint}

    def arrays(self) -> Ragged:
        return Ragged(*map(with_spare_rows, self._pool))

    def observed(self, slots: np.ndarray) -> Iterator[Observed]:
        return self._pool.observed(slots)

    def ids(self) -> dict[str, Any]:
        return {"task": self._tasks.train_indices}

    def test_batches(self) -> Iterator[Tasks]:
        return self._tasks.cases(self._tasks.test_indices, self._split.context, self._split.targets)
