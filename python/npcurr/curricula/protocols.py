"""A curriculum answers three separate questions, and any answers combine.

- Which tasks exist? A `Pool`, on the host.
- Which are drawn? A `Sampler`, on the host.
- How much does each loss count? A `Weighter`, inside the compiled step.

A sampler or a pool is given as a frozen dataclass of options, which makes the working part from a
`Setup`. The training loop carries and saves each part's state without looking inside.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from npcurr import seeds
from npcurr.errors import InputError
from npcurr.tasks import RenewableSource, Source, Tasks

if TYPE_CHECKING:
    import jax

    from npcurr.models import Distribution


@dataclass(frozen=True)
class Budget:
    """How long a run is, and how it is cut up.

    Args:
        steps: Optimiser steps.
        batch_size: Tasks in a step.
        block_steps: Steps that the device runs between two turns of the curriculum.
        draw_ahead: Draw each block while the last one runs, so losses come one block late.
    """

    steps: int = 2000
    batch_size: int = 32
    block_steps: int = 16
    draw_ahead: bool = True

    @property
    def visits(self) -> int:
        return self.steps * self.batch_size


@dataclass(frozen=True)
class Setup:
    """All that a part may know of its run. The built-in parts get no more than yours.

    Args:
        source: The run's tasks.
        budget: Its length.
        seed: Its seed.
    """

    source: Source
    budget: Budget
    seed: int

    def seed_for(self, purpose: str, step: int = 0) -> int:
        """A 64-bit seed that follows from the run's, and disturbs no other stream."""
        return seeds.integer(self.seed, purpose, step)

    def rng_for(self, purpose: str, step: int = 0) -> np.random.Generator:
        """A NumPy generator with a seed as in `seed_for`."""
        return seeds.generator(self.seed, purpose, step)

    @property
    def renewable(self) -> RenewableSource:
        """The source, for a pool."""
        if not isinstance(self.source, RenewableSource):
            raise InputError(
                "a pool makes new tasks, which needs a task set or a simulator; on these tasks, "
                "use a sampler or a weighter"
            )
        return self.source


class Saved(Protocol):
    """State is a flat or nested dict of NumPy arrays and of values that JSON can hold."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any], /) -> None: ...


class Sampler(Saved, Protocol):
    """Made by `make_sampler(setup)`, or if given as a class, as `Class(size, seed=seed)`."""

    def sample(self, count: int, /) -> np.ndarray:
        """`count` slots, each from 0 to size - 1."""

    def update(self, slots: np.ndarray, losses: np.ndarray, /) -> None:
        """Each visit's unweighted loss, in order. All are finite."""

    def reset(self, slots: np.ndarray, /) -> None:
        """These slots now hold new tasks."""


@runtime_checkable
class Reweighting(Protocol):
    """A sampler may also say how much the losses of its draws count."""

    def visit_weights(self, slots: np.ndarray, /) -> np.ndarray:
        """For the slots just drawn. They multiply the weighter's, and are not rescaled."""


@runtime_checkable
class Judge(Protocol):
    """A sampler may also say what it made of each task. The run saves that as tasks.csv."""

    def judge(self) -> Mapping[str, np.ndarray]:
        """Columns with a value for each slot. One is `verdict`, in words."""


class Renewal(NamedTuple):
    slots: np.ndarray
    genomes: np.ndarray
    """[slots, genes], for the tasks that take those slots"""
    notes: Mapping[str, Any] | None = None
    """Values that JSON can hold, recorded with the run."""


class Fitness(Protocol):
    """A pool's view of the current model. Its forward passes are counted."""

    def __call__(self, genomes: np.ndarray, /) -> np.ndarray:
        """The model's RMSE on fresh points of each genome's task."""

    def predict(self, genomes: np.ndarray, /) -> tuple[Tasks, Distribution]:
        """Fresh points of each genome's task, and the model's prediction of their targets."""


class Pool(Saved, Protocol):
    """Made by `make_pool(setup)`, or if given as a class, as `Class(task_set, size, seed=seed)`."""

    def renew(self, step: int, fitness: Fitness, /) -> Renewal | None:
        """Called before each block of steps."""


@runtime_checkable
class Explorer(Protocol):
    """A pool may also say which tasks it found hardest. The run's report shows the worst."""

    def hardest(self) -> np.ndarray:
        """Genomes, [count, genes]."""


class Outcome(NamedTuple):
    """What the training step's forward pass made of a batch, in the model's units."""

    losses: jax.Array
    """[tasks]"""
    distribution: Distribution
    """[tasks, T, y width]"""

    @property
    def mean(self) -> jax.Array:
        return self.distribution.mean

    @property
    def std(self) -> jax.Array:
        return self.distribution.std


class Weighter(Protocol):
    """Pure JAX functions over a state, which is any pytree. A class is made as `Class()`."""

    def init(self, key: jax.Array, tasks: Tasks, /) -> Any:
        """The first state. `tasks` shows the shapes."""

    def weigh(self, state: Any, tasks: Tasks, progress: jax.Array, /) -> jax.Array:
        """A weight of at least 0 for each task; `progress` runs from 0 to 1.

        The step scales the weights to a mean of 1, and makes them all 1 if all are 0.
        """

    def learn(self, state: Any, tasks: Tasks, outcome: Outcome, /) -> Any:
        """The next state."""
