"""A model's scores on whole task sets."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from npcurr.errors import InputError
from npcurr.evaluation import exact_gp, joint, metrics
from npcurr.evaluation.scores import Scores
from npcurr.inference.predictor import Predictor
from npcurr.models import Distribution
from npcurr.tasks import Tasks, TaskSet
from npcurr.tasks.gaussian_processes import GaussianProcessSet

Predict = Callable[[Tasks], Distribution]


def check_widths(model: Predictor, name: str, widths: tuple[int, int]) -> None:
    if widths != model.scaling.widths:
        raise InputError(
            f"{name} has x and y of widths {widths}, but the model takes {model.scaling.widths}"
        )


def score_batches(batches: Iterable[tuple[Tasks, Predict]]) -> Scores:
    """With the joint NLL. Each batch comes with what predicts it."""
    joint_nll = []

    def predicted(tasks: Tasks, predict: Predict) -> tuple[Tasks, Distribution]:
        revealed = joint.partly_revealed(tasks)
        joint_nll.append(joint.task_nll(revealed, predict(revealed)))
        return tasks, predict(tasks)

    scores = metrics.score(itertools.starmap(predicted, batches))
    return replace(scores, joint_nll=float(np.concatenate(joint_nll).mean()))


def score_marginals(model: Predictor, task_set: TaskSet) -> Scores:
    """Without the joint NLL, which doubles the work."""
    return metrics.score(metrics.predictions(model, (one for _, one in task_set.test_batches())))


def score_task_sets(model: Predictor, rows: Mapping[str, TaskSet]) -> dict[str, Scores]:
    scores = {}
    for name, task_set in rows.items():
        check_widths(model, name, task_set.widths)
        batches = ((tasks, model.predict_tasks) for _, tasks in task_set.test_batches())
        scores[name] = score_batches(batches)
        if isinstance(task_set, GaussianProcessSet):
            scores[f"{name} (exact GP)"] = score_batches(
                (tasks, partial(exact_gp.predict, task_set, genomes))
                for genomes, tasks in task_set.test_batches()
            )
    return scores
