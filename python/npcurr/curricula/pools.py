"""Pools whose tasks change during a run.

A round depends on the seed, the step and the model alone, so these pools have no state to save.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from npcurr.arithmetic import ceil_divide
from npcurr.bounds import Checked, Generations, Population, PositiveCount, PositiveShare, Share
from npcurr.curricula.protocols import Budget, Fitness, Pool, Renewal, Setup
from npcurr.errors import InputError
from npcurr.genetic import GeneticAlgorithm


@dataclass(frozen=True)
class Fresh(Checked):
    """`fresh`: in each round, the oldest tasks make way for random ones.

    Args:
        round_every: Visits between two rounds, rounded up to whole blocks.
        round_share: The share of the pool that a round replaces.
    """

    round_every: PositiveCount = 4096
    round_share: PositiveShare = 0.06

    def round_steps(self, budget: Budget) -> int:
        """Steps between two rounds."""
        blocks = ceil_divide(self.round_every, budget.block_steps * budget.batch_size)
        return blocks * budget.block_steps

    def round_slots(self, size: int) -> int:
        """How many slots a round replaces."""
        return max(1, round(self.round_share * size))

    def make_pool(self, setup: Setup) -> Pool:
        return _FreshPool(self, setup)


@dataclass(frozen=True)
class Genetic(Fresh):
    """`genetic`: as `Fresh`, but some of the new tasks are evolved to be hard for the model.

    Args:
        evolved_share: The share of the new tasks that are evolved; the rest are random.
        population: Genomes in a generation.
        generations: Generations bred in a round.
        elite: The share of a generation that survives unchanged.
        mutation_rate: The chance that a child's gene mutates.
        selection: How parents are chosen.
    """

    evolved_share: Share = 0.3
    population: Population = 75
    generations: Generations = 10
    elite: Share = 0.35
    mutation_rate: Share = 0.2
    selection: Literal["roulette", "rank", "tournament"] = "roulette"

    @property
    def passes_in_a_round(self) -> int:
        return self.population * (self.generations + 1)

    def make_pool(self, setup: Setup) -> Pool:
        if not setup.renewable.task_set.genes:
            raise InputError(
                "genetic breeds the genes of a Family, which these tasks do not have; use fresh"
            )
        return _GeneticPool(self, setup)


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
    def __init__(self, options: Genetic, setup: Setup) -> None:
        super().__init__(options, setup)
        self._options = options

    def renew(self, step: int, fitness: Fitness) -> Renewal | None:
        renewal = super().renew(step, fitness)
        if renewal is None:
            return None
        ga = self._first_generation(step)
        history = [fitness(ga.ask())]
        for _ in range(self._options.generations):
            ga.tell(history[-1])
            history.append(fitness(ga.ask()))
        evolved = round(self._options.evolved_share * self._count)
        renewal.genomes[:evolved] = ga.ask()[ga.select(history[-1], evolved)]
        mean, best = np.mean(history, axis=1), np.max(history, axis=1)
        return renewal._replace(
            notes={"mean_fitness": mean.tolist(), "best_fitness": best.tolist()}
        )

    def _first_generation(self, step: int) -> GeneticAlgorithm:
        _, low, high, integer, blend = zip(*self._task_set.genes, strict=True)
        return GeneticAlgorithm(
            low,
            high,
            integer=integer,
            crossover=["blend" if between else "uniform" for between in blend],
            population=self._options.population,
            elite=self._options.elite,
            mutation_rate=self._options.mutation_rate,
            selection=self._options.selection,
            seed=self._setup.seed_for("genetic", step),
        )
