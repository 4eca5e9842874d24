"""Task sets: mixtures of families, with their noise and the shape of a task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.errors import InputError
from npcurr.tasks.batch import Tasks
from npcurr.tasks.families import Family, Gene
from npcurr.tasks.source import Source, SourceOptions
from npcurr.tasks.splits import Split, present_points, rows_at

_TEST_BATCH = 1280


class Component(NamedTuple):
    """A family, its share of a task set, and the spread of the Gaussian noise on its points."""

    family: Family
    share: float = 1.0
    noise: float = 0.0

    @property
    def label(self) -> str:
        return self.family.name + (f", noise {self.noise:g}" if self.noise else "")


@dataclass(frozen=True, eq=False, repr=False)
class TaskSet:
    """A distribution of tasks.

    A genome is every component's genes side by side, of which one component's are active. In a
    mixture a first gene in [0, 1] chooses it, so uniform genomes follow the components' shares.

    Args:
        components: The families, each with its share and noise.
        context: Context points in a test task.
        targets: Target points in a task.
        x_range: Each x is uniform between these.
        gap: The width of a random interval of x that holds no context.
        test_tasks: How many tasks give the test scores.
        test_components: What the test tasks are drawn from, if not `components`.
    """

    components: Sequence[Component]
    context: int = 64
    targets: int = 32
    x_range: tuple[float, float] = (-1.0, 1.0)
    gap: float = 0.0
    test_tasks: int = 1280
    test_components: Sequence[Component] = ()
    ragged: ClassVar[bool] = False
    """Whether tasks may be padded with NaN."""

    def __repr__(self) -> str:
        labels = "; ".join(self.labels)
        return f"TaskSet({labels}: {self.context} context and {self.targets} target points)"

    @property
    def labels(self) -> list[str]:
        """The components', numbered where they would be the same."""
        own = [component.label for component in self.components]
        return [
            f"{label} ({own[: place + 1].count(label)})" if own.count(label) > 1 else label
            for place, label in enumerate(own)
        ]

    @property
    def tested(self) -> "TaskSet":
        """What the test tasks are drawn from."""
        return replace(self, components=self.test_components or self.components)

    @property
    def split(self) -> Split:
        """Of the test tasks."""
        return Split(self.context, self.targets)

    def training_split(self, vary_context: bool) -> Split:
        if not vary_context:
            return self.split
        # Only the first `context` points avoid the gap.
        return (
            replace(self.split, largest_context=self.context) if self.gap else self.split.varied()
        )

    @property
    def points(self) -> int:
        return self.split.points

    def sized(self, context: int | None, targets: int | None) -> "TaskSet":
        """With these numbers of points, where they are given."""
        return replace(self, context=context or self.context, targets=targets or self.targets)

    def source(self, options: SourceOptions) -> Source:
        # This loads JAX, which defining a task set should not wait for.
        from npcurr.tasks.generated import GeneratedSource

        return GeneratedSource(self.sized(options.context, options.targets), options)

    @cached_property
    def widths(self) -> tuple[int, int]:
        """Of x and of y."""
        rng = seeds.generator(0, "widths")
        x, y = self.draw_points(self.random_genomes(1, rng), rng)
        return x.shape[-1], y.shape[-1]

    @cached_property
    def genes(self) -> list[Gene]:
        choice = [Gene("component", 0, 1)] if len(self.components) > 1 else []
        return choice + [gene for part in self.components for gene in part.family.genes]

    def random_genomes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[count, genes], uniform within the genes' bounds."""
        genomes = np.empty((count, len(self.genes)))
        for column, gene in zip(genomes.T, self.genes, strict=True):
            if gene.integer:
                column[:] = rng.integers(int(gene.low), int(gene.high), count, endpoint=True)
            else:
                column[:] = rng.uniform(gene.low, gene.high, count)
        return genomes

    def component_of(self, genomes: np.ndarray) -> np.ndarray:
        """The index of each genome's active component."""
        if len(self.components) == 1:
            return np.zeros(len(genomes), np.int64)
        edges = np.cumsum([part.share for part in self.components])
        return np.searchsorted(edges[:-1] / edges[-1], genomes[:, 0], side="right")

    def genes_by_component(self, genomes: np.ndarray) -> Iterator[tuple[Component, np.ndarray]]:
        """Each component with its own columns of the genomes."""
        first = int(len(self.components) > 1)
        for component in self.components:
            yield component, genomes[:, first : first + len(component.family.genes)]
            first += len(component.family.genes)

    def draw_points(
        self, genomes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fresh x and y, each [tasks, points, width], from the genomes' functions."""
        x = self._draw_x(len(genomes), rng)
        return x, self.draw_y(genomes, x, rng)

    def draw_y(self, genomes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The genomes' functions at x, [tasks, points, width], with their noise."""
        active = self.component_of(genomes)
        y = None
        for index, ((family, _, noise), genes) in enumerate(self.genes_by_component(genomes)):
            members = np.flatnonzero(active == index)
            chunk = max(1, family.points_at_once // self.points)
            for start in range(0, len(members), chunk):
                rows = members[start : start + chunk]
                values = _checked(family, family.function(genes[rows], x[rows], rng), x[rows])
                y = np.empty((len(x), *values.shape[1:])) if y is None else y
                y[rows] = values + rng.normal(0, noise, values.shape) if noise else values
        assert y is not None
        return y

    def draw_tasks(self, genomes: np.ndarray, rng: np.random.Generator) -> Tasks:
        """Fresh points of the genomes' functions, split as test tasks are."""
        x, y = self.draw_points(genomes, rng)
        return self.split.tasks(
            rng.random((len(x), 2)), present_points(y), lambda ranks: rows_at(x, y, ranks)
        )

    def test_batches(self, skip: int = 0) -> Iterator[tuple[np.ndarray, Tasks]]:
        """The test genomes and tasks, a part at a time. They depend on the task set alone."""
        clean = self.tested
        for start in range(skip * _TEST_BATCH, self.test_tasks, _TEST_BATCH):
            rng = seeds.generator(0, "test", start)
            genomes = clean.random_genomes(min(_TEST_BATCH, self.test_tasks - start), rng)
            yield genomes, clean.draw_tasks(genomes, rng)

    def _draw_x(self, count: int, rng: np.random.Generator) -> np.ndarray:
        low, high = self.x_range
        x = rng.uniform(low, high, (count, self.points, self.components[0].family.x_width))
        if self.gap:
            start = rng.uniform(low, high - self.gap, (count, 1, 1))
            squeezed = rng.uniform(low, high - self.gap, x[:, : self.context].shape)
            x[:, : self.context] = squeezed + self.gap * (squeezed >= start)
        return x


def _checked(family: Family, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    y = np.asarray(y)
    if y.ndim != 3 or y.shape[:2] != x.shape[:2]:
        raise InputError(
            f"family {family.name!r} gave y of shape {y.shape} for x of shape {x.shape}; "
            "y must be [tasks, points, y width]"
        )
    if not np.isfinite(y).all():
        raise InputError(f"family {family.name!r} gave a y that is NaN or infinite")
    return y
