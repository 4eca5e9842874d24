"""Simulators from standard models, under priors so wide that most draws are dull.

Both are solved in logarithms, in which a population that grows or dwindles is a straight line.
"""

from collections.abc import Callable

import numpy as np

from npcurr.tasks.families import Family, Gene
from npcurr.tasks.sets import Component, TaskSet

_LEAST_STEPS = 300
_LARGEST_CHANGE = 0.3
"""Of a logarithm, in one step."""
_POINTS_AT_ONCE = 2**17
_DAYS, _SEASONS = 100.0, 30.0
_EXTINCT, _CROWDED = -10.0, np.log(1e5)

Slopes = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From rates, [rates, tasks], and a state, [2, tasks], to the state's change with time."""


def _solve(
    slopes: Slopes, rates: np.ndarray, start: np.ndarray, end: float, x: np.ndarray
) -> np.ndarray:
    """The state at x, [tasks, points, 2], by the midpoint rule with each task's own steps."""
    found, order = np.empty((*x.shape[:2], 2)), x[..., 0].argsort(1)
    times = np.pad(
        np.take_along_axis(x[..., 0], order, 1), ((0, 0), (0, 1)), constant_values=np.inf
    )
    tasks, done, state = np.arange(len(x)), np.zeros(len(x), int), start
    now: np.ndarray = np.zeros(len(x))
    while len(tasks):
        slope, wanted = slopes(rates, state), times[tasks, done]
        step = _LARGEST_CHANGE / np.maximum(abs(slope).max(0), _LARGEST_CHANGE * _LEAST_STEPS / end)
        # A step ends at the next time that is wanted, so nothing is interpolated.
        arrived = step >= wanted - now
        step = np.where(arrived, wanted - now, step)
        now, state = now + step, state + step * slopes(rates, state + step / 2 * slope)
        found[tasks[arrived], order[tasks[arrived], done[arrived]]] = state.T[arrived]
        done += arrived
        if not (left := done < x.shape[1]).all():
            tasks, done, now, state, rates = (
                a[..., left] for a in (tasks, done, now, state, rates)
            )
    return found


def _epidemic_slopes(rates: np.ndarray, state: np.ndarray) -> np.ndarray:
    (infection, recovery), (susceptible, infected) = rates, np.exp(state)
    return np.array([-infection * infected, infection * susceptible - recovery])


def _epidemic(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    *rates, first = 10**genes.T
    start = np.log([1 - first, first])
    return np.exp(_solve(_epidemic_slopes, np.array(rates), start, _DAYS, x)[..., 1:])


def _hunt_slopes(rates: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Below one animal, a species dies out for good."""
    (feeding, death, birth, predation), (predators, prey) = rates, np.exp(state) * (state >= 0)
    slopes = np.array([feeding * prey - death, birth - predation * predators])
    slopes = np.where(state < 0, -1.0 * (state > _EXTINCT), slopes)
    return np.where(state > _CROWDED, np.minimum(slopes, 0), slopes)


def _hunt(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    start = np.log([[50], [100]]).repeat(len(genes), 1)
    return _solve(_hunt_slopes, np.exp(genes.T), start, _SEASONS, x).clip(0, _CROWDED) / np.log(10)


def _task_set(
    name: str, genes: list[Gene], function: Callable, end: float, noise: float
) -> TaskSet:
    family = Family(name, genes, function, points_at_once=_POINTS_AT_ONCE)
    return TaskSet([Component(family, noise=noise)], context=24, targets=24, x_range=(0.0, end))


SIR = _task_set(
    "epidemic",
    [
        Gene("log10 infection rate", -2, 0),
        Gene("log10 recovery rate", -np.log10(14), 0),
        Gene("log10 first share", -4, -2),
    ],
    _epidemic,
    _DAYS,
    noise=0.001,
)
"""The infected share of a population, in the model of Kermack and McKendrick."""
LOTKA_VOLTERRA = _task_set(
    "predators and prey",
    [Gene(f"ln {name} rate", -5, 2) for name in ("feeding", "death", "birth", "predation")],
    _hunt,
    _SEASONS,
    noise=0.02,
)
"""log10 of the two populations, with the start and priors of Papamakarios and Murray (2016)."""
