"""What the training loop asks of its tasks.

A source has a fixed number of slots, each holding one task. A visit turns slots into a batch.
Anything with a method `source(options)` that returns a `Source` can be given as `tasks=`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from npcurr.arithmetic import ceil_divide, next_power_of_two
from npcurr.errors import InputError
from npcurr.tasks.batch import Tasks
from npcurr.tasks.transforms import Ranges, Scaling, Standardise

if TYPE_CHECKING:
    from npcurr.tasks.sets import TaskSet

_POINTS_IN_CACHE = 2**14
_GRID_MARGIN = 0.02
_LEAST_PADDED_VALUES, _MOST_PADDED_VALUES = 2**19, 2**23


@dataclass(frozen=True)
class SourceOptions:
    """How a run wants its tasks.

    Args:
        size: The number of slots, for a source that can make any number of tasks.
        seed: The run's seed.
        context: Context points in a task, if not the source's own number.
        targets: Target points in a task, if not the source's own number.
        vary_context: Whether each visit draws the size of its context.
        resplit: Whether each visit chooses anew which points are context.
        scale: Whether to standardise x and y.
        y_range: The least and the greatest possible y, if it has bounds.
        scaling: That of a model which goes on training.
        constants: Those of a model which goes on training, if it must keep them.
        resuming: Whether `scaling` comes from this very run, and so must stay as it is.
    """

    size: int = 12_800
    seed: int = 0
    context: int | None = None
    targets: int | None = None
    vary_context: bool = True
    resplit: bool = True
    scale: bool = True
    y_range: Sequence[float] = ()
    scaling: Scaling | None = None
    constants: Mapping[str, Any] = field(default_factory=dict)
    resuming: bool = False

    def scaling_for(self, x: np.ndarray, y: np.ndarray, ranges: Ranges) -> Scaling:
        """Given the training values, or enough of them, and the ranges of all."""
        scaling = self._unbounded_scaling(x, y)
        if not np.isfinite(self.y_range).any():
            return scaling._replace(y_bounds=None if self.y_range else self._kept_bounds(ranges))
        if ranges.y.min() < self.y_range[0] or ranges.y.max() > self.y_range[1]:
            raise InputError(
                f"y runs from {ranges.y.min():g} to {ranges.y.max():g}, outside the y_range of "
                f"{self.y_range[0]:g} to {self.y_range[1]:g}"
            )
        return scaling._replace(y_bounds=np.outer(self.y_range, np.ones(y.shape[-1])))

    def constants_for(self, scaling: Scaling, ranges: Ranges, **others: Any) -> Mapping[str, Any]:
        """The range of x in the model's units, over which a model may lay a grid."""
        own = scaling.x.to_model(ranges.x)
        if not self.constants:
            return {"x_range": own, **others}
        # A model that goes on keeps its grid, unless the new tasks reach well past it.
        low, high = self.constants.get("x_range", own)
        margin = _GRID_MARGIN * (high - low)
        if self.resuming or ((own[0] >= low - margin) & (own[1] <= high + margin)).all():
            return self.constants
        return {**self.constants, "x_range": own}

    def _kept_bounds(self, ranges: Ranges) -> np.ndarray | None:
        """Those of the model that goes on, if the new values lie within them."""
        bounds = self.scaling and self.scaling.y_bounds
        holds = bounds is not None and ((ranges.y >= bounds[0]) & (ranges.y <= bounds[1])).all()
        return bounds if holds else None

    def _unbounded_scaling(self, x: np.ndarray, y: np.ndarray) -> Scaling:
        widths = (x.shape[-1], y.shape[-1])
        if self.scaling is None:
            plain = Scaling(Standardise.identity(widths[0]), Standardise.identity(widths[1]))
            return Scaling.fit(x, y) if self.scale else plain
        if self.scaling.widths != widths:
            raise InputError(
                f"the tasks have x and y of widths {widths}, but the trained model takes "
                f"{self.scaling.widths}"
            )
        return self.scaling if self.resuming or not self.scale else self.scaling.adapted_to(x, y)


class Observed(NamedTuple):
    """Some tasks' points in the model's units, [tasks, points, width]. A NaN y is absent."""

    places: np.ndarray
    """Where these tasks are among the slots that were asked for."""
    x: np.ndarray
    y: np.ndarray


class Source(ABC):
    """A run's training tasks, and the test tasks that it is scored on."""

    size: int
    """The number of slots."""
    scaling: Scaling
    ranges: Ranges
    y_std: np.ndarray
    """Of each output over the first tasks, in the model's units."""
    visit: Callable[[Any, Any, Any], Tasks]
    """A hashable, pure JAX function from `arrays()`, slots and a key to a batch."""
    labels: Sequence[str] = ("tasks",)
    """The kinds of task, by which a curriculum's doings are recorded."""
    kinds: np.ndarray
    """Each slot's index into `labels`."""
    validation: Tasks | None = None
    """In the caller's units. With these, a run keeps the weights that do best on them."""
    patience: int | None = None
    """Training stops when this many checks in a row on `validation` bring no gain."""
    few_visits: int = 0
    """A run of at most so many is compiled quickly: optimising would take longer than it saves."""
    constants: Mapping[str, Any] = {}
    """Arrays fitted to the tasks, which the model reads from its `constants` collection."""
    metadata: Mapping[str, Any] = {}
    """What a saved model should remember of its tasks."""

    @abstractmethod
    def arrays(self) -> Any:
        """The tasks in the model's units, as a pytree of arrays that nothing will write to."""

    @abstractmethod
    def observed(self, slots: np.ndarray) -> Iterator[Observed]:
        """The points of these slots' tasks, a few tasks at a time."""

    @abstractmethod
    def test_batches(self) -> Iterator[Tasks]:
        """In the caller's units. They depend on neither the seed nor the curriculum."""

    def ids(self) -> dict[str, Any]:
        """Columns by which the user knows each slot's task."""
        return {"slot": np.arange(self.size), "kind": np.array(self.labels)[self.kinds]}

    def model_around(self, network: Any) -> Any:
        """The model to train, given the one that the user chose."""
        return network

    def comparison(self, predictor: Any) -> Any:
        """The trained model's scores beside those of baselines, if the source has any."""
        return None

    def state_dict(self, with_points: bool) -> dict[str, Any]:
        """What has changed since the source was built. Only further steps need the points."""
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        return


class RenewableSource(Source):
    """A source whose slots can take new tasks, which is what a pool needs."""

    task_set: TaskSet
    """Its genes, and how genomes become tasks. A simulator's genomes are empty."""

    @abstractmethod
    def renew(self, slots: np.ndarray, genomes: np.ndarray, step: int) -> None:
        """Puts the genomes' tasks into the slots."""

    @abstractmethod
    def arrays(self, slots: Any = slice(None)) -> Any:
        """As in `Source`, with a row for each slot in every array."""


def in_chunks(places: np.ndarray, points: int) -> list[np.ndarray]:
    """Groups of tasks of `points` each, small enough to stay in cache."""
    chunks = ceil_divide(len(places) * points, _POINTS_IN_CACHE)
    return np.array_split(places, min(len(places), chunks))


def with_spare_rows(rows: np.ndarray) -> np.ndarray:
    """With its last row repeated up to one of a few lengths, so that pools of similar size share a
    compiled step. A large pool stays as it is: there the memory matters more."""
    if not 0 < rows.size <= _MOST_PADDED_VALUES:
        return rows
    length = next_power_of_two(max(len(rows), _LEAST_PADDED_VALUES // rows[0].size))
    return rows[np.arange(length).clip(max=len(rows) - 1)]
