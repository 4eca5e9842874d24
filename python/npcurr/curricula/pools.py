"""Pools whose tasks change during a run.

A round depends on the seed, the step and the model alone, so these pools have no state to save.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from npcurr import seeds
from npcurr.config.settings import Settings
from npcurr.curricula.protocols import Fitness, Renewal
from npcurr.genetic import GeneticAlgorithm
from npcurr.tasks import TaskSet


@dataclass
class FreshPool:
    """Every `interval` steps, the `count` oldest tasks make way for random ones."""

    task_set: TaskSet
    size: int
    seed: int
    interval: int
    count: int

    def renew(self, step: int, fitness: Fitness) -> Renewal | None:
        if step % self.interval:
            return None
        slots = (step // self.interval * self.count + np.arange(self.count)) % self.size
        rng = seeds.generator(self.seed, "renewal", step)
        return Renewal(slots, self.task_set.random_genomes(self.count, rng))

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass


@dataclass
class GeneticPool(FreshPool):
    """As `FreshPool`, but some of the new tasks are evolved to be hard for the current model."""

    settings: Settings

    def renew(self, step: int, fitness: Fitness) -> Renewal | None:
        renewal = super().renew(step, fitness)
        if renewal is None:
            return None
        ga = self._first_generation(step)
        history = [fitness(ga.ask())]
        for _ in range(self.settings.generations):
            ga.tell(history[-1])
            history.append(fitness(ga.ask()))
        evolved = round(self.settings.evolved_share * self.count)
        renewal.genomes[:evolved] = ga.ask()[ga.select(history[-1], evolved)]
        mean, best = np.mean(history, axis=1), np.max(history, axis=1)
        return renewal._replace(
            notes={"mean_fitness": mean.tolist(), "best_fitness": best.tolist()}
        )

    def _first_generation(self, step: int) -> GeneticAlgorithm:
        _, low, high, integer, blend = zip(*self.task_set.genes, strict=True)
        return GeneticAlgorithm(
            low,
            high,
            integer=integer,
            crossover=["blend" if between else "uniform" for between in blend],
            population=self.settings.population,
            elite=self.settings.elite,
            mutation_rate=self.settings.mutation_rate,
            selection=self.settings.selection,
            seed=seeds.integer(self.seed, "genetic", step),
        )
