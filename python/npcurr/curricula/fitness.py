"""How hard tasks are for the model in training."""

from collections.abc import Callable
from functools import cache

import numpy as np

from npcurr.curricula.protocols import Setup
from npcurr.errors import RunError
from npcurr.evaluation.metrics import task_rmse
from npcurr.inference.predictor import Predictor
from npcurr.models import Distribution
from npcurr.tasks import Tasks


class CurrentFitness:
    """A `Fitness` at one step. The weights leave the device only if a pool asks about them."""

    def __init__(self, setup: Setup, step: int, predictor: Callable[[], Predictor]) -> None:
        self.forward_passes = 0
        self._task_set, self._step = setup.renewable.task_set, step
        self._rng, self._predictor = setup.rng_for("fitness", step), cache(predictor)

    def predict(self, genomes: np.ndarray) -> tuple[Tasks, Distribution]:
        self.forward_passes += len(genomes)
        tasks = self._task_set.draw_tasks(genomes, self._rng)
        prediction = self._predictor().predict_tasks(tasks, at_once=len(genomes))
        if not np.isfinite(prediction.mean[tasks.target_mask]).all():
            raise RunError(f"the model's predictions are not finite at step {self._step}")
        return tasks, prediction

    def __call__(self, genomes: np.ndarray) -> np.ndarray:
        return task_rmse(*self.predict(genomes))
