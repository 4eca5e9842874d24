"""The GP regression benchmark of Lee and others (2020) and Nguyen and Grover (2022)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from npcurr.errors import InputError
from npcurr.tasks.families import Family, Gene, columns
from npcurr.tasks.sets import Component, TaskSet
from npcurr.tasks.splits import Split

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


@dataclass(frozen=True)
class _PackedSplit(Split):
    """The benchmark's sizes. `context` and `targets` are the most that a task has of each."""

    @property
    def points(self) -> int:
        return self.context + _LEAST_POINTS

    def varied(self) -> Split:
        return replace(self, largest_context=self.context)

    def counts(self, uniform: Any, length: Any) -> tuple[Any, Any]:
        def between(least: int, most: Any, u: Any) -> Any:
            return (least + (u * (most - least + 1)).astype(np.int32)).clip(max=most)

        least_context = _LEAST_POINTS if self.largest_context is None else 0
        context = between(least_context, self.context, uniform[:, 0])
        most_targets = (self.points - context).clip(max=self.targets)
        return context, between(_LEAST_POINTS, most_targets, uniform[:, 1])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GaussianProcessSet(TaskSet):
    """Tasks of varying size, with at least 3 context and 3 target points."""

    kernel: Kernel

    def __post_init__(self) -> None:
        if self.context != self.targets or self.context < _LEAST_POINTS:
            raise InputError(
                "on the gp task sets, context and targets must be equal and at least 3"
            )

    @property
    def split(self) -> Split:
        return _PackedSplit(self.context, self.targets)


def _task_set(name: str, kernel: Kernel, genes: list[Gene]) -> GaussianProcessSet:
    def function(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.linalg.cholesky(covariance(kernel, genes, x)) @ rng.standard_normal(x.shape)

    # The covariance holds the noise, which also keeps it positive definite.
    component = Component(Family(name, genes, function))
    return GaussianProcessSet([component], 46, 46, (-2.0, 2.0), test_tasks=48_000, kernel=kernel)


RBF = _task_set("rbf", rbf, _GENES)
MATERN = _task_set("matern", matern, _GENES)
PERIODIC = _task_set("periodic", periodic, [*_GENES, Gene("period", 0.1, 0.5)])
