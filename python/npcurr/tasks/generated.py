"""A source whose tasks are drawn from a task set or a simulator, as many as are wanted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from npcurr import machine, seeds
from npcurr.errors import InputError
from npcurr.tasks.batch import Tasks
from npcurr.tasks.source import Observed, RenewableSource, SourceOptions, in_chunks
from npcurr.tasks.splits import Split, present_points, rows_at
from npcurr.tasks.transforms import Ranges, Standardise

if TYPE_CHECKING:
    from npcurr.tasks.sets import TaskSet

_BYTES_FOR_A_VALUE = 28
"""Points are drawn and scaled in float64, and the host and the devices keep float32 copies."""


@dataclass(frozen=True)
class GeneratedVisit:
    split: Split
    resplit: bool
    ragged: bool

    def __call__(
        self, pool: tuple[jax.Array, jax.Array], slots: jax.Array, key: jax.Array
    ) -> Tasks:
        x, y = (part[slots] for part in pool)
        uniform = jax.random.uniform(key, (len(slots), 3))
        length = present_points(y) if self.ragged else np.array([x.shape[1]])
        # The points are in random order, so a rotation splits them as well as a shuffle.
        turn = (uniform[:, 2] * length).astype(np.int32)[:, None] if self.resplit else 0
        return self.split.tasks(
            uniform, length, lambda ranks: rows_at(x, y, (ranks + turn) % length[:, None])
        )


class GeneratedSource(RenewableSource):
    def __init__(self, task_set: TaskSet, options: SourceOptions) -> None:
        self.task_set, self.size, self._seed = task_set, options.size, options.seed
        machine.check_memory(
            self.size * task_set.points * sum(task_set.widths) * _BYTES_FOR_A_VALUE,
            machine.free_memory(),
            "pool_size, context or targets",
        )
        self.visit = GeneratedVisit(
            task_set.training_split(options.vary_context),
            options.resplit and not task_set.gap,
            task_set.ragged,
        )
        self.labels = task_set.labels

        rng = seeds.generator(options.seed, "tasks")
        genomes = task_set.random_genomes(self.size, rng)
        x, y = task_set.draw_points(genomes, rng)
        self.ranges = Ranges.of(x, y)
        self.scaling = options.scaling_for(x, y, self.ranges)
        self.constants = options.constants_for(self.scaling, self.ranges)
        self.kinds = task_set.component_of(genomes)
        self._x, self._y = self.scaling.x.to_model(x), self.scaling.y.to_model(y)
        self.y_std = Standardise.fit(self._y).scale

    def arrays(self, slots: Any = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        # JAX on the CPU may keep NumPy's memory, which `renew` writes to.
        return self._x[slots].copy(), self._y[slots].copy()

    def renew(self, slots: np.ndarray, genomes: np.ndarray, step: int) -> None:
        expected = (len(slots), len(self.task_set.genes))
        if genomes.shape != expected:
            raise InputError(f"the pool gave genomes of shape {genomes.shape}, not {expected}")
        x, y = self.task_set.draw_points(genomes, seeds.generator(self._seed, "points", step))
        self._x[slots], self._y[slots] = self.scaling.x.to_model(x), self.scaling.y.to_model(y)
        self.kinds[slots] = self.task_set.component_of(genomes)

    def observed(self, slots: np.ndarray) -> Iterator[Observed]:
        for places in in_chunks(np.arange(len(slots)), self.task_set.points):
            yield Observed(places, *self.arrays(slots[places]))

    @cached_property
    def _first_test_batch(self) -> Tasks:
        """A run's curve, scores and picture all use it, and a simulator may be slow."""
        return next(self.task_set.test_batches())[1]

    def test_batches(self) -> Iterator[Tasks]:
        yield self._first_test_batch
        yield from (tasks for _, tasks in self.task_set.test_batches(skip=1))

    def state_dict(self, with_points: bool) -> dict[str, Any]:
        """The points themselves, since another machine or NumPy might not draw the same again."""
        return {"kinds": self.kinds} | ({"x": self._x, "y": self._y} if with_points else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.kinds = np.array(state.get("kinds", self.kinds))
        if "x" in state:
            self._x, self._y = np.array(state["x"]), np.array(state["y"])
