"""A model's scores on whole task sets."""

from collections.abc import Mapping

from npcurr.errors import InputError
from npcurr.evaluation import exact_gp, metrics
from npcurr.evaluation.scores import Scores
from npcurr.inference.predictor import Predictor
from npcurr.tasks import TaskSet
from npcurr.tasks.gaussian_processes import GaussianProcessSet


def check_widths(model: Predictor, name: str, widths: tuple[int, int]) -> None:
    if widths != model.scaling.widths:
        raise InputError(
            f"{name} has x and y of widths {widths}, but the model takes {model.scaling.widths}"
        )


def score_task_sets(model: Predictor, rows: Mapping[str, TaskSet]) -> dict[str, Scores]:
    scores = {}
    for name, task_set in rows.items():
        check_widths(model, name, task_set.widths)
        batches = (tasks for _, tasks in task_set.test_batches())
        scores[name] = metrics.score(metrics.predictions(model, batches))
        if isinstance(task_set, GaussianProcessSet):
            scores[f"{name} (exact GP)"] = metrics.score(
                (tasks, exact_gp.predict(task_set, genomes, tasks))
                for genomes, tasks in task_set.test_batches()
            )
    return scores
