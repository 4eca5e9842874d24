"""The GP regression benchmark of Lee and others (2020) and Nguyen and Grover (2022)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from npcurr.errors import InputError
from npcurr.tasks.families import Family, Gene, columns
from npcurr.tasks.sets import Component, TaskSet

NOISE = 0.02
_LEAST_POINTS = 3
_GENES = [Gene("length", 0.1, 0.6), Gene("scale", 0.1, 1.0)]

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From genes [tasks, genes] and distances [tasks, n, m] to covariances [tasks, n, m]."""


def rbf(genes: np.ndarray, distance: np.ndarray) -> np.ndarray:
    length, scale = columns(genes)
    return scale**2 * np.exp(distance**2 * (-0.5 / length**2))


def matern(genes: np.ndarray, distance: np.ndarray) -> np.ndarray:
    length, scale = columns(genes)
    r = distance * (np.sqrt(5) / length)
    return scale**2 * (1 + r + r**2 / 3) * np.exp(-r)


def periodic(genes: np.ndarray, distance: np.ndarray) -> np.ndarray:
    length, scale, period = columns(genes)
    return scale**2 * np.exp(-2 * np.sin(np.pi * distance / period) ** 2 / length**2)


def covariance(kernel: Kernel, genes: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The covariance of the noisy y at x [tasks, points, 1]."""
    return kernel(genes, np.abs(x - x.mT)) + NOISE**2 * np.eye(x.shape[1])


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianProcessSet(TaskSet):
    """Tasks of varying size, packed: the context takes the first points and the targets the last.

    `context` and `targets` are the most that a task has, and the least is 3 of each.
    """

    kernel: Kernel

    def __post_init__(self) -> None:
        if self.context != self.targets or self.context < _LEAST_POINTS:
            raise InputError(
                "on the gp task sets, context and targets must be equal and at least 3"
            )

    @property
    def points(self) -> int:
        return self.context + _LEAST_POINTS

    def masks(self, uniform: np.ndarray, y_width: int) -> tuple[np.ndarray, np.ndarray]:
        def size(u: np.ndarray, most: int | np.ndarray) -> np.ndarray:
            return (_LEAST_POINTS + u * (most - _LEAST_POINTS + 1) // 1).clip(max=most)

        context = size(uniform[:, 0], self.context)
        targets = size(uniform[:, 1], self.points - context)
        place = np.arange(self.context)[:, None]
        return context[:, None, None] > place, targets[:, None, None] > place[::-1]


def _task_set(name: str, kernel: Kernel, genes: list[Gene]) -> GaussianProcessSet:
    def function(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.linalg.cholesky(covariance(kernel, genes, x)) @ rng.standard_normal(x.shape)

    # The covariance holds the noise, which also keeps it positive definite.
    component = Component(Family(name, genes, function))
    return GaussianProcessSet([component], 46, 46, (-2.0, 2.0), test_tasks=48_000, kernel=kernel)


RBF = _task_set("rbf", rbf, _GENES)
MATERN = _task_set("matern", matern, _GENES)
PERIODIC = _task_set("periodic", periodic, [*_GENES, Gene("period", 0.1, 0.5)])
