"""Tasks that the caller's own function draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from npcurr import seeds
from npcurr.errors import InputError
from npcurr.tasks.families import Family
from npcurr.tasks.ragged import Ragged, from_arrays
from npcurr.tasks.sets import Component, TaskSet
from npcurr.tasks.source import Source, SourceOptions
from npcurr.tasks.splits import Split

_TASKS_AT_ONCE = 1024
_TASKS_TO_SEE_SHAPES = 64


@dataclass(frozen=True)
class Simulator:
    """As many tasks as a run wants, from a function.

    Args:
        draw: `draw(rng, count)` returns x and y for `count` tasks, in any form that `ArrayTasks`
            takes. With all its randomness from `rng`, a NumPy generator, runs repeat exactly.
        test_tasks: How many further tasks give the test scores.
    """

    draw: Callable[[np.random.Generator, int], tuple[Any, Any]]
    test_tasks: int = 1280

    def __post_init__(self) -> None:
        if not callable(self.draw):
            raise InputError("a Simulator takes a function draw(rng, count) that returns (x, y)")
        if not (isinstance(self.test_tasks, int) and self.test_tasks >= 1):
            raise InputError(f"test_tasks must be at least 1, got {self.test_tasks!r}")

    def sized(self, context: int | None, targets: int | None) -> TaskSet:
        """As a task set without genes, whose size of task follows from a first few draws."""
        first = self.tasks(_TASKS_TO_SEE_SHAPES, seeds.generator(0, "shapes"))
        split = Split.for_tasks_of(int(first.lengths.max()), context, targets)
        return _SimulatedSet(
            [Component(Family("simulated", [], self.draw))],  # type: ignore[arg-type]
            split.context,
            split.targets,
            test_tasks=self.test_tasks,
            simulator=self,
            simulated_widths=(first.x.shape[1], first.y.shape[1]),
        )

    @property
    def widths(self) -> tuple[int, int]:
        """Of x and of y."""
        return self.sized(None, None).widths

    def tasks(self, count: int, rng: np.random.Generator) -> Ragged:
        drawn = self.draw(rng, count)
        if not (isinstance(drawn, tuple | list) and len(drawn) == 2):
            raise InputError("the simulator's draw(rng, count) must return a pair (x, y)")
        tasks = from_arrays(*drawn)
        if len(tasks.lengths) != count:
            raise InputError(
                f"the simulator gave {len(tasks.lengths)} tasks when asked for {count}"
            )
        if not tasks.lengths.all():
            raise InputError("the simulator gave a task whose every y is NaN")
        return tasks

    def source(self, options: SourceOptions) -> Source:
        return self.sized(options.context, options.targets).source(options)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _SimulatedSet(TaskSet):
    simulator: Simulator
    simulated_widths: tuple[int, int]
    ragged: ClassVar[bool] = True

    @property
    def widths(self) -> tuple[int, int]:
        return self.simulated_widths

    def draw_points(
        self, genomes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A longer task gives a random subset of its points, and a shorter is padded with NaN."""
        parts = []
        for start in range(0, len(genomes), _TASKS_AT_ONCE):
            count = min(_TASKS_AT_ONCE, len(genomes) - start)
            tasks = self.simulator.tasks(count, rng)
            if (widths := (tasks.x.shape[1], tasks.y.shape[1])) != self.widths:
                raise InputError(
                    f"the simulator gave x and y of widths {self.widths}, and then {widths}"
                )
            parts.append(tasks.shuffled(rng).padded(np.arange(count), self.points))
        x, y = map(np.concatenate, zip(*parts, strict=True))
        return x, y
