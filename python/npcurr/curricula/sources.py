"""The tasks in a pool's slots, and how a visit turns slots into a batch on the device."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from npcurr import seeds
from npcurr.config.settings import Settings
from npcurr.curricula.protocols import Renewal, Saved
from npcurr.errors import InputError
from npcurr.tasks import Tasks, TaskSet
from npcurr.tasks.scaling import Axis, Ranges, Scaling

_POINTS_AT_ONCE = 2**14


def in_chunks(places: np.ndarray, points: int) -> list[np.ndarray]:
    """Small enough to stay in cache."""
    return np.array_split(places, min(len(places), -(-len(places) * points // _POINTS_AT_ONCE)))


class Source(Saved, Protocol):
    size: int
    scaling: Scaling
    ranges: Ranges
    validation: Tasks | None
    """In the caller's units. With these, a run keeps the weights that do best on them."""
    axis_names: tuple[str, str]
    labels: list[str]
    """The kinds of task, by which a curriculum's doings are recorded."""
    kinds: np.ndarray
    """Each slot's index into `labels`."""
    y_spread: np.ndarray
    """Of each output over the first pool, in the model's units."""

    @property
    def visit(self) -> Callable[[Any, jax.Array, jax.Array], Tasks]:
        """A hashable, pure function from `arrays()`, slots and a key to a batch."""

    def arrays(self) -> Any:
        """The pool in the model's units, as arrays that nothing will write to."""

    def observed(self, slots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Places in `slots`, a few at a time, with their x and y in the model's units.

        Each is [places, points, width], and a NaN y is absent.
        """

    def ids(self) -> dict[str, Any]:
        """Columns by which the user knows each slot's task."""

    def test_batches(self) -> Iterator[Tasks]:
        """In the caller's units."""

    def table_facts(self) -> dict[str, Any] | None:
        """What a checkpoint keeps of a table, so that its model can stand alone."""


@dataclass(frozen=True)
class SyntheticVisit:
    task_set: TaskSet
    resplit: bool

    def __call__(
        self, pool: tuple[jax.Array, jax.Array], slots: jax.Array, key: jax.Array
    ) -> Tasks:
        x, y = (part[slots] for part in pool)
        uniform = jax.random.uniform(key, (len(slots), 3))
        if self.resplit:
            # The points are independent draws, so a rotation splits them as well as a shuffle.
            points = x.shape[1]
            order = (jnp.arange(points) + (uniform[:, 2:] * points).astype(jnp.int32)) % points
            x, y = (jnp.take_along_axis(part, order[..., None], 1, mode="clip") for part in (x, y))
        return Tasks(x, y, *self.task_set.masks(uniform, y.shape[-1]))  # type: ignore[arg-type]


def pool_size(settings: Settings) -> int:
    return settings.block_steps * settings.batch_size if settings.stream else settings.pool_size


class SyntheticSource:
    """Slots that hold points drawn from a task set's functions."""

    def __init__(self, task_set: TaskSet, settings: Settings) -> None:
        self.task_set = task_set
        self.size = pool_size(settings)
        self.visit = SyntheticVisit(task_set, settings.resplit and not task_set.gap)
        self.labels = [component.label for component in task_set.components]
        self.axis_names = ("x", "y")
        self._seed = settings.seed

        rng = seeds.generator(settings.seed, "tasks")
        genomes = task_set.random_genomes(self.size, rng)
        x, y = task_set.draw_points(genomes, rng)
        axes = (Axis.fit(v) if settings.scale else Axis.identity(v.shape[-1]) for v in (x, y))
        self.scaling, self.ranges = Scaling(*axes), Ranges.of(x, y)
        self.validation: Tasks | None = None
        self.kinds = task_set.component_of(genomes)
        self._x, self._y = self.scaling.x.to_model(x), self.scaling.y.to_model(y)
        self.y_spread = np.ones(y.shape[-1]) if settings.scale else Axis.fit(y).scale

    def arrays(self, slots: Any = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        # JAX on the CPU may keep NumPy's memory, which `renew` writes to.
        return self._x[slots].copy(), self._y[slots].copy()

    def renew(self, renewal: Renewal, step: int) -> None:
        genomes, expected = (
            np.asarray(renewal.genomes),
            (len(renewal.slots), len(self.task_set.genes)),
        )
        if genomes.shape != expected:
            raise InputError(f"the pool gave genomes of shape {genomes.shape}, not {expected}")
        x, y = self.task_set.draw_points(genomes, seeds.generator(self._seed, "points", step))
        self._x[renewal.slots] = self.scaling.x.to_model(x)
        self._y[renewal.slots] = self.scaling.y.to_model(y)
        self.kinds[renewal.slots] = self.task_set.component_of(genomes)

    def observed(self, slots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for places in in_chunks(np.arange(len(slots)), self.task_set.points):
            yield places, *self.arrays(slots[places])

    def ids(self) -> dict[str, Any]:
        return {"slot": np.arange(self.size), "kind": np.array(self.labels)[self.kinds]}

    def test_batches(self) -> Iterator[Tasks]:
        return (tasks for _, tasks in self.task_set.test_batches())

    def table_facts(self) -> None:
        return None

    def state_dict(self) -> dict[str, Any]:
        """The points themselves, since another machine or NumPy might not draw the same again."""
        return {
            "x": self._x,
            "y": self._y,
            "kinds": self.kinds,
            "scaling": self.scaling.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._x, self._y, self.kinds = (np.array(state[name]) for name in ("x", "y", "kinds"))
        self.scaling = Scaling.from_state(state["scaling"])
