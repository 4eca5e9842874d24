"""One generation of 13 genes beside DEAP and vectorised NumPy, without the fitness function.

python benches/genetic.py   # needs the `bench` extra
"""

import random
from collections.abc import Callable

import numpy as np
from deap import base, creator, tools

from npcurr.genetic import GeneticAlgorithm
from timing import seconds_each

GENES, ELITE, RATE, SCALE = 13, 0.35, 0.2, 0.125
rng = np.random.default_rng(0)
creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Genome", list, fitness=creator.Fitness)


def deap(fitness: np.ndarray) -> Callable[[], None]:
    genomes = [creator.Genome(row) for row in rng.random((len(fitness), GENES)).tolist()]
    values, elites = fitness.tolist(), round(ELITE * len(fitness))

    def generation() -> None:
        for genome, value in zip(genomes, values, strict=True):
            genome.fitness.values = (value,)
        # DEAP's own roulette is quadratic; this is the same draw at its best.
        parents = random.choices(genomes, values, k=2 * (len(genomes) - elites))
        children = []
        for first, second in zip(parents[::2], parents[1::2], strict=True):
            child = tools.cxUniform(list(first), list(second), 0.5)[0]
            tools.mutGaussian(child, 0, SCALE, RATE)
            children.append(creator.Genome(min(max(gene, 0.0), 1.0) for gene in child))
        genomes[:] = tools.selBest(genomes, elites) + children

    return generation


def vectorised(fitness: np.ndarray) -> Callable[[], None]:
    genomes = rng.random((len(fitness), GENES))
    elites = round(ELITE * len(fitness))
    shape = (len(fitness) - elites, GENES)

    def generation() -> None:
        ends = np.cumsum(fitness)
        first, second = genomes[ends.searchsorted(rng.random((2, shape[0])) * ends[-1])]
        children = np.where(rng.random(shape) < 0.5, first, second)
        mutated = np.flatnonzero(rng.random(shape) < RATE)
        children.ravel()[mutated] += rng.normal(0, SCALE, len(mutated))
        genomes[:elites] = genomes[np.argsort(-fitness)[:elites]]
        genomes[elites:] = children.clip(0, 1)

    return generation


def ours(fitness: np.ndarray) -> Callable[[], object]:
    ga = GeneticAlgorithm(np.zeros(GENES), np.ones(GENES), population=len(fitness), seed=0)
    return lambda: (ga.ask(), ga.tell(fitness))


if __name__ == "__main__":
    for population in (75, 10_000):
        fitness = rng.random(population)
        cases = {"DEAP": deap(fitness), "NumPy": vectorised(fitness), "npcurr": ours(fitness)}
        times = seconds_each(cases)
        for name, seconds in times.items():
            print(
                f"{population:>7,} {name:<7} {seconds * 1e6:9.1f} µs "
                f"{seconds / times['npcurr']:6.1f}×"
            )
