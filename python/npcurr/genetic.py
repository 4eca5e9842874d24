"""Evolution of bounded real and integer genes. It needs NumPy alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from npcurr import _core
from npcurr._bridge import Persistent, as_count, as_seed, as_vector

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike, NDArray

Crossover = Literal["uniform", "blend"]


class GeneticAlgorithm(Persistent):
    """Ask for a generation, tell its fitness, and repeat. Higher is fitter.

    >>> ga = GeneticAlgorithm([-1, -1], [1, 1], seed=0)
    >>> for _ in range(50):
    ...     ga.tell(-((ga.ask() - 0.5) ** 2).sum(axis=1))
    >>> ga.ask()[0].round(1)
    array([0.5, 0.5])

    Args:
        low: Each gene's least value.
        high: Each gene's greatest value.
        integer: Whether genes are whole numbers: one flag for all, or one for each.
        population: Genomes in a generation. The first is uniform within the bounds.
        elite: The share of a generation that survives unchanged, rounded to whole genomes.
        selection: How parents are chosen. "roulette" goes in proportion to fitness; where some is
            negative or all lies within 1%, it is measured from just below the least. "rank" goes
            in proportion to rank, and "tournament" takes the fittest of `tournament_size`.
        crossover: "uniform" takes a gene from either parent, "blend" from anywhere between them.
            One for all genes, or one for each.
        mutation_rate: The chance that a child's gene takes a Gaussian step. An integer gene's
            step is at least 1. Steps reflect at the bounds.
        mutation_scale: The step's standard deviation, as a share of the gene's range.
    """

    _core_type = _core.GeneticAlgorithm
    _core: _core.GeneticAlgorithm

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        *,
        integer: bool | Sequence[bool] = False,
        population: int = 75,
        elite: float = 0.35,
        selection: Literal["roulette", "rank", "tournament"] = "roulette",
        tournament_size: int = 3,
        crossover: Crossover | Sequence[Crossover] = "uniform",
        mutation_rate: float = 0.2,
        mutation_scale: float = 0.125,
        seed: int | None = None,
    ) -> None:
        self._core = _core.GeneticAlgorithm(
            _genes(low, high, integer, crossover),
            as_count("population", population),
            elite,
            mutation_rate,
            mutation_scale,
            selection,
            as_count("tournament_size", tournament_size),
            as_seed(seed),
        )

    @property
    def generation(self) -> int:
        """How many times `tell` has bred."""
        return self._core.generation()

    def ask(self) -> NDArray[np.float64]:
        """A copy of the genomes, [population, genes]. The elite come first, fittest first."""
        return self._core.ask().reshape(len(self._core), -1)

    def tell(self, fitness: ArrayLike) -> None:
        """Breed the next generation from each genome's fitness. Ties are broken at random."""
        self._core.tell(as_vector("fitness", fitness))

    def select(self, fitness: ArrayLike, count: int) -> NDArray[np.int64]:
        """The indices of `count` genomes, drawn with replacement as parents are."""
        return self._core.select(as_vector("fitness", fitness), as_count("count", count))


class Archive(Persistent):
    """The fittest genome found so far in each niche of the genes' space, as in MAP-Elites.

    A niche is all that lies nearest to one of the first, random genomes. A genome competes only
    within its niche, so the archive stays spread out. It holds no fitness, which may drift.

    >>> archive = Archive([-1], [1], niches=20, seed=0)
    >>> fitness = abs(archive.genomes[:, 0])
    >>> for _ in range(50):
    ...     children = archive.breed(fitness, 20)
    ...     fitness = archive.admit(fitness, children, abs(children[:, 0]))
    >>> print(archive.genomes.min().round(1), archive.genomes.max().round(1))
    -1.0 1.0

    Args:
        low: Each gene's least value.
        high: Each gene's greatest value.
        integer: As in `GeneticAlgorithm`, like all the others but `niches`.
        niches: How many genomes it holds.
        selection: How parents are chosen.
        tournament_size: The entrants in a tournament.
        crossover: How a child's gene comes from its parents'.
        mutation_rate: The chance that a child's gene takes a Gaussian step.
        mutation_scale: The step's standard deviation, as a share of the gene's range.
        seed: Fixes every draw.
    """

    _core_type = _core.Archive
    _core: _core.Archive

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        *,
        integer: bool | Sequence[bool] = False,
        niches: int = 75,
        selection: Literal["roulette", "rank", "tournament"] = "roulette",
        tournament_size: int = 3,
        crossover: Crossover | Sequence[Crossover] = "uniform",
        mutation_rate: float = 0.2,
        mutation_scale: float = 0.125,
        seed: int | None = None,
    ) -> None:
        genes, counts = _genes(low, high, integer, crossover), as_count("niches", niches)
        entrants = as_count("tournament_size", tournament_size)
        self._core = _core.Archive(
            genes, counts, mutation_rate, mutation_scale, selection, entrants, as_seed(seed)
        )

    @property
    def genomes(self) -> NDArray[np.float64]:
        """A copy, [niches, genes]."""
        return self._core.genomes().reshape(len(self._core), -1)

    def breed(self, fitness: ArrayLike, count: int) -> NDArray[np.float64]:
        """`count` children, [count, genes], of parents chosen by the genomes' `fitness`."""
        children = self._core.breed(as_vector("fitness", fitness), as_count("count", count))
        return children.reshape(-1, self.genomes.shape[1])

    def admit(
        self, fitness: ArrayLike, candidates: ArrayLike, their_fitness: ArrayLike
    ) -> NDArray[np.float64]:
        """Each candidate takes over its niche if it is fitter. Returns the genomes' new fitness."""
        genes = self.genomes.shape[1]
        if np.ndim(candidates) > 1 and np.shape(candidates)[-1] != genes:
            raise ValueError(f"candidates must be [count, {genes}], got {np.shape(candidates)}")
        return self._core.admit(
            as_vector("fitness", fitness),
            as_vector("candidates", np.ravel(candidates)),
            as_vector("their_fitness", their_fitness),
        )


def _genes(
    low: ArrayLike, high: ArrayLike, integer: object, crossover: object
) -> list[tuple[float, float, bool, bool]]:
    low, high = as_vector("low", low), as_vector("high", high)
    if len(low) != len(high):
        raise ValueError(f"low has {len(low)} genes but high has {len(high)}")
    integers = _for_each_gene("integer", integer, len(low), (False, True))
    crossovers = _for_each_gene("crossover", crossover, len(low), ("uniform", "blend"))
    blends = [name == "blend" for name in crossovers]
    return list(zip(low, high, map(bool, integers), blends, strict=True))


def _for_each_gene(name: str, given: object, genes: int, choices: tuple[object, ...]) -> list:
    values = [given] * genes if np.ndim(given) == 0 else list(np.asarray(given))  # type: ignore[arg-type]
    if len(values) != genes or any(value not in choices for value in values):
        raise ValueError(
            f"{name} must be {choices[0]!r} or {choices[1]!r}, or one of those for each of the "
            f"{genes} genes; got {given!r}"
        )
    return values
