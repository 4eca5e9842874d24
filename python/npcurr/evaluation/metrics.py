"""Metrics, each taken within a task and then averaged over tasks."""

import math
from collections.abc import Iterable

import numpy as np

from npcurr.evaluation.prediction import Prediction
from npcurr.tasks import Tasks

Scores = dict[str, float]
_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def task_rmse(tasks: Tasks, prediction: Prediction) -> np.ndarray:
    return np.sqrt(tasks.target_mean((prediction.mean - tasks.targets_of(tasks.y)) ** 2))


def _per_task(tasks: Tasks, prediction: Prediction) -> np.ndarray:
    y = tasks.targets_of(tasks.y)
    narrowest = 2 * np.abs(prediction.cdf(y) - 0.5)
    inside = (narrowest <= level for level in _LEVELS)
    points = (-prediction.log_prob(y), prediction.crps(y), *inside)
    rows = np.stack([task_rmse(tasks, prediction), *map(tasks.target_mean, points)])
    return rows[:, tasks.target_mask.any(axis=(1, 2))]


def assess(batches: Iterable[tuple[Tasks, Prediction]]) -> tuple[Scores, dict[str, float]]:
    """Every metric, and the coverage of central intervals by their level.

    Only a few numbers a task are kept, so the batches may be many.
    """
    rmse, nll, crps, *inside = np.concatenate([_per_task(*batch) for batch in batches], axis=1)
    coverage = {str(level): float(row.mean()) for level, row in zip(_LEVELS, inside, strict=True)}
    scores = {
        "nll": float(nll.mean()),
        "rmse": float(rmse.mean()),
        "mse": float(np.square(rmse).mean()),
        "crps": float(crps.mean()),
        "coverage_90": coverage["0.9"],
        "worst_10_nll": float(np.sort(nll)[-math.ceil(len(nll) / 10) :].mean()),
    }
    return scores, coverage


def score(batches: Iterable[tuple[Tasks, Prediction]]) -> Scores:
    return assess(batches)[0]
