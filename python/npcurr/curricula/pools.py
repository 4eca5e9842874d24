"""Pools whose tasks change during a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from npcurr.arithmetic import ceil_divide
from npcurr.bounds import Checked, Generations, Population, PositiveCount, PositiveShare, Share
from npcurr.curricula.hardness import Regrets
from npcurr.curricula.protocols import Budget, Fitness, Pool, Renewal, Setup
from npcurr.errors import InputError
from npcurr.genetic import Archive, GeneticAlgorithm

Measure = Callable[[np.ndarray], np.ndarray]
"""From genomes to their fitness."""


@dataclass(frozen=True)
class Fresh(Checked):
    """`fresh`: in each round, the oldest tasks make way for random ones.

    Args:
        round_every: Visits between two rounds, rounded up to whole blocks.
        round_share: The share of the pool that a round replaces. By default a task for each
            visit, or 6% beside a sampler that needs time to learn about each task.
    """

    round_every: PositiveCount = 4096
    round_share: PositiveShare | None = None

    def round_steps(self, budget: Budget) -> int:
        """Steps between two rounds."""
        blocks = ceil_divide(self.round_every, budget.block_steps * budget.batch_size)
        return blocks * budget.block_steps

    def round_slots(self, size: int) -> int:
        """How many slots a round replaces."""
        if self.round_share is None:
            return min(size, self.round_every)
        return max(1, round(self.round_share * size))

    def make_pool(self, setup: Setup) -> Pool:
        return _FreshPool(self, setup)


@dataclass(frozen=True)
class Genetic(Fresh):
    """`genetic`: as `Fresh`, but some of the new tasks are evolved to be hard for the model.

    Args:
        round_every: As in `Fresh`, like `round_share`.
        evolved_share: The share of the new tasks that are evolved. Under "regret" it is less,
            down to none, unless most random tasks are dull.
        archive: Keep the hardest genome of each niche from round to round, and take children of
            those. If not, as in Yoner's thesis, each round evolves a new population and takes it.
        fitness: "regret" goes by how far the model's NLL lies above that on the easy tasks of the
            same family and noise. "rmse" is the thesis's.
        population: Genomes in a generation, and niches in the archive.
        generations: Generations bred in a round.
        elite: Without an archive, the share of a generation that survives unchanged.
        mutation_rate: The chance that a child's gene mutates.
        selection: How parents are chosen.
    """

    evolved_share: Share = 0.8
    archive: bool = True
    fitness: Literal["regret", "rmse"] = "regret"
    population: Population = 96
    generations: Generations = 1
    elite: Share = 0.35
    mutation_rate: Share = 0.5
    selection: Literal["roulette", "rank", "tournament"] = "roulette"

    @property
    def passes_in_a_round(self) -> int:
        return self.population * (self.generations + 1 + (self.fitness == "regret"))

    def make_pool(self, setup: Setup) -> Pool:
        if not setup.renewable.task_set.genes:
            raise InputError(
                "genetic breeds the genes of a Family, which these tasks do not have; use fresh"
            )
        return (_ArchivePool if self.archive else _GeneticPool)(self, setup)


class _FreshPool:
    def __init__(self, options: Fresh, setup: Setup) -> None:
        self._setup, self._task_set = setup, setup.renewable.task_set
        self._interval = options.round_steps(setup.budget)
        self._count = options.round_slots(setup.source.size)

    def renew(self, step: int, fitness: Fitness) -> Renewal | None:
        if step % self._interval:
            return None
        first = step // self._interval * self._count
        slots = (first + np.arange(self._count)) % self._setup.source.size
        rng = self._setup.rng_for("renewal", step)
        return Renewal(slots, self._task_set.random_genomes(self._count, rng))

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass


class _GeneticPool(_FreshPool):
    """A round depends on the seed, the step and the model alone, so there is no state to save."""

    def __init__(self, options: Genetic, setup: Setup) -> None:
        super().__init__(options, setup)
        self._options = options
        _, low, high, integer, blend = zip(*self._task_set.genes, strict=True)
        self._breeding: dict[str, Any] = {
            "low": low,
            "high": high,
            "integer": integer,
            "crossover": ["blend" if between else "uniform" for between in blend],
            "mutation_rate": options.mutation_rate,
            "selection": options.selection,
        }

    def renew(self, step: int, fitness: Fitness) -> Renewal | None:
        renewal = super().renew(step, fitness)
        if renewal is None:
            return None
        measure: Measure = fitness
        share = self._options.evolved_share
        if self._options.fitness == "regret":
            rng = self._setup.rng_for("probes", step)
            probes = self._task_set.random_genomes(self._options.population, rng)
            measure = Regrets(fitness, self._task_set, probes)
            share *= measure.need
        evolved = round(share * self._count)
        renewal.genomes[:evolved], history = self._evolve(step, measure, evolved)
        mean, best = np.mean(history, axis=1), np.max(history, axis=1)
        return renewal._replace(
            notes={"mean_fitness": mean.tolist(), "best_fitness": best.tolist()}
        )

    def _evolve(self, step: int, measure: Measure, count: int) -> tuple[np.ndarray, list]:
        """`count` genomes, and each generation's fitness."""
        options, seed = self._options, self._setup.seed_for("genetic", step)
        ga = GeneticAlgorithm(
            **self._breeding, population=options.population, elite=options.elite, seed=seed
        )
        history = [measure(ga.ask())]
        for _ in range(options.generations):
            ga.tell(history[-1])
            history.append(measure(ga.ask()))
        return ga.ask()[ga.select(history[-1], count)], history


class _ArchivePool(_GeneticPool):
    def __init__(self, options: Genetic, setup: Setup) -> None:
        super().__init__(options, setup)
        seed = setup.seed_for("genetic")
        self._archive = Archive(**self._breeding, niches=options.population, seed=seed)

    def _evolve(self, step: int, measure: Measure, count: int) -> tuple[np.ndarray, list]:
        # The model has learnt since the last round, so the archive is scored anew.
        archive, history = self._archive, [measure(self._archive.genomes)]
        for _ in range(self._options.generations):
            children = archive.breed(history[-1], self._options.population)
            history.append(archive.admit(history[-1], children, measure(children)))
        return archive.breed(history[-1], count), history

    def hardest(self) -> np.ndarray:
        return self._archive.genomes

    def state_dict(self) -> dict[str, Any]:
        return self._archive.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._archive.load_state_dict(state)
