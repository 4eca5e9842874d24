"""A model's scores on whole task sets."""

from collections.abc import Mapping

from npcurr.errors import InputError
from npcurr.evaluation import exact_gp, metrics
from npcurr.evaluation.predictor import Predictor
from npcurr.tasks import TaskSet
from npcurr.tasks.gaussian_processes import GaussianProcessSet


def score_task_sets(model: Predictor, rows: Mapping[str, TaskSet]) -> dict[str, metrics.Scores]:
    scores = {}
    for name, task_set in rows.items():
        widths = tuple(len(axis.scale) for axis in model.scaling)
        if task_set.widths != widths:
            raise InputError(
                f"{name} has x and y of widths {task_set.widths}, but the model takes {widths}"
            )
        scores[name] = model.score(tasks for _, tasks in task_set.test_batches())
        if isinstance(task_set, GaussianProcessSet):
            scores[f"{name} (exact GP)"] = metrics.score(
                (tasks, exact_gp.predict(task_set, genomes, tasks))
                for genomes, tasks in task_set.test_batches()
            )
    return scores
