"""A curriculum answers three separate questions, and any answers combine.

- Which tasks exist? A `Pool`, on the host.
- Which are drawn? A `Sampler`, on the host.
- How much does each loss count? A `Weighter`, inside the compiled step.

The training loop carries and saves each part's state without looking inside.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from npcurr.tasks import Tasks


class Saved(Protocol):
    """State is a flat or nested dict of NumPy arrays and of values that JSON can hold."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any], /) -> None: ...


class Sampler(Saved, Protocol):
    """A user's own is built as `Class(size, seed=seed)`."""

    def sample(self, count: int, /) -> np.ndarray:
        """`count` slots, each from 0 to size - 1."""

    def update(self, slots: np.ndarray, losses: np.ndarray, /) -> None:
        """Each visit's unweighted loss, in order. All are finite."""

    def reset(self, slots: np.ndarray, /) -> None:
        """These slots now hold new tasks."""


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


Fitness = Callable[[np.ndarray], np.ndarray]
"""From genomes to the current model's RMSE on fresh points of each. Its passes are counted."""


class Pool(Saved, Protocol):
    """A user's own is built as `Class(task_set, size, seed=seed)`."""

    def renew(self, step: int, fitness: Fitness, /) -> Renewal | None:
        """Called before each block of steps."""


class Outcome(NamedTuple):
    """What the training step's forward pass made of a batch, in the model's units."""

    losses: jax.Array
    """[tasks]"""
    mean: jax.Array
    """[tasks, T, y width]"""
    std: jax.Array
    """[tasks, T, y width]"""


class Weighter(Protocol):
    """Pure JAX functions over a state, which is any pytree. A user's own is built as `Class()`."""

    def init(self, key: jax.Array, tasks: Tasks, /) -> Any:
        """The first state. `tasks` shows the shapes."""

    def weigh(self, state: Any, tasks: Tasks, progress: jax.Array, /) -> jax.Array:
        """A weight of at least 0 for each task; `progress` runs from 0 to 1.

        The step scales the weights to a mean of 1, and makes them all 1 if all are 0.
        """

    def learn(self, state: Any, tasks: Tasks, outcome: Outcome, /) -> Any:
        """The next state."""
