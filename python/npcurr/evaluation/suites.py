"""A model's scores on whole task sets."""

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


def score_batches(batches: Iterable[tuple[Tasks, Predict]], with_joint: bool = True) -> Scores:
    """Each batch comes with what predicts it."""
    each, joint_nll = [], []
    for tasks, predict in batches:
        each.append(metrics.per_task(tasks, predict(tasks)))
        if with_joint:
            revealed = joint.partly_revealed(tasks)
            joint_nll.append(joint.task_nll(revealed, predict(revealed)))
    scores, _ = metrics.summarise(np.concatenate(each, axis=1))
    return (
        replace(scores, joint_nll=float(np.concatenate(joint_nll).mean())) if with_joint else scores
    )


def score_task_sets(
    model: Predictor, rows: Mapping[str, TaskSet], with_joint: bool = True
) -> dict[str, Scores]:
    scores = {}
    for name, task_set in rows.items():
        check_widths(model, name, task_set.widths)
        batches = ((tasks, model.predict_tasks) for _, tasks in task_set.test_batches())
        scores[name] = score_batches(batches, with_joint)
        if isinstance(task_set, GaussianProcessSet):
            scores[f"{name} (exact GP)"] = score_batches(
                (tasks, partial(exact_gp.predict, task_set, genomes))
                for genomes, tasks in task_set.test_batches()
            )
    return scores
