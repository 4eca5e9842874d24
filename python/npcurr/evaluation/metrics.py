"""Metrics, each taken within a task and then averaged over tasks."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from npcurr.evaluation.scores import Scores
from npcurr.inference.predictor import Predictor
from npcurr.models import Distribution
from npcurr.tasks import Tasks

_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def task_rmse(tasks: Tasks, prediction: Distribution) -> np.ndarray:
    return np.sqrt(tasks.target_mean((prediction.mean - tasks.targets_of(tasks.y)) ** 2))


def per_task(tasks: Tasks, prediction: Distribution) -> np.ndarray:
    """[metrics, tasks that have targets]: the squared error, NLL and CRPS, then the coverages.

    Padding, often most of a batch, is not scored.
    """
    places = np.nonzero(tasks.target_mask)
    y, found = tasks.targets_of(tasks.y)[places], prediction.take(places)
    # A value may have a chance of its own, as a bound does.
    narrowest = 2 * np.maximum(found.cdf(np.nextafter(y, -np.inf)) - 0.5, 0.5 - found.cdf(y))
    _, task, counts = np.unique(places[0], return_inverse=True, return_counts=True)
    points = ((found.mean - y) ** 2, -found.log_prob(y), found.crps(y))
    means = np.stack([np.bincount(task, values) for values in points])
    # Each point falls into the narrowest interval that holds it, and so into all wider ones.
    bins = np.bincount(
        task * (len(_LEVELS) + 1) + np.searchsorted(_LEVELS, narrowest),
        minlength=len(counts) * (len(_LEVELS) + 1),
    )
    inside = bins.reshape(len(counts), -1).cumsum(1)[:, :-1].T
    return np.concatenate([means, inside]) / counts


def assess(batches: Iterable[tuple[Tasks, Distribution]]) -> tuple[Scores, dict[str, float]]:
    """Every metric, and the coverage of central intervals by their level.

    Only a few numbers a task are kept, so the batches may be many.
    """
    # One batch is scored while the next is drawn and predicted.
    with ThreadPoolExecutor(1) as beside:
        each = list(beside.map(lambda batch: per_task(*batch), batches))
    return summarise(np.concatenate(each, axis=1))


def summarise(of_tasks: np.ndarray) -> tuple[Scores, dict[str, float]]:
    """As `assess`, from what `per_task` gives."""
    mse, nll, crps, *inside = of_tasks
    coverage = {str(level): float(row.mean()) for level, row in zip(_LEVELS, inside, strict=True)}
    scores = Scores(
        nll=float(nll.mean()),
        rmse=float(np.sqrt(mse).mean()),
        mse=float(mse.mean()),
        crps=float(crps.mean()),
        coverage_90=coverage["0.9"],
        worst_10_nll=float(np.sort(nll)[-math.ceil(len(nll) / 10) :].mean()),
    )
    return scores, coverage


def score(batches: Iterable[tuple[Tasks, Distribution]]) -> Scores:
    return assess(batches)[0]


def predictions(model: Predictor, batches: Iterable[Tasks]) -> Iterable[tuple[Tasks, Distribution]]:
    return ((tasks, model.predict_tasks(tasks)) for tasks in batches)
