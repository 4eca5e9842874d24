"""Metrics, each taken within a task and then averaged over tasks."""

import math
from collections.abc import Iterable

import numpy as np

from npcurr.evaluation.prediction import Prediction
from npcurr.tasks import Tasks

Scores = dict[str, float]


def task_rmse(tasks: Tasks, prediction: Prediction) -> np.ndarray:
    return np.sqrt(tasks.target_mean((prediction.mean - tasks.targets_of(tasks.y)) ** 2))


def _per_task(tasks: Tasks, prediction: Prediction) -> np.ndarray:
    y = tasks.targets_of(tasks.y)
    inside = np.abs(prediction.cdf(y) - 0.5) <= 0.45
    points = (-prediction.log_prob(y), prediction.crps(y), inside)
    rows = np.stack([task_rmse(tasks, prediction), *map(tasks.target_mean, points)])
    return rows[:, tasks.target_mask.any(axis=(1, 2))]


def score(batches: Iterable[tuple[Tasks, Prediction]]) -> Scores:
    """Every metric. Only a few numbers a task are kept, so the batches may be many."""
    rmse, nll, crps, coverage = np.concatenate([_per_task(*batch) for batch in batches], axis=1)
    return {
        "nll": float(nll.mean()),
        "rmse": float(rmse.mean()),
        "mse": float(np.square(rmse).mean()),
        "crps": float(crps.mean()),
        "coverage_90": float(coverage.mean()),
        "worst_10_nll": float(np.sort(nll)[-math.ceil(len(nll) / 10) :].mean()),
    }
