"""How hard tasks are for the model in training."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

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
        return tasks, self._predictor().predict_tasks(tasks, at_once=len(genomes))

    @property
    def weights(self) -> Any:
        return self._predictor().params

    def change(self, genomes: np.ndarray, earlier: Any) -> np.ndarray:
        tasks, now = self.predict(genomes)
        self.forward_passes += len(genomes)
        before = replace(self._predictor(), params=earlier).predict_tasks(tasks, len(genomes))
        y = tasks.targets_of(tasks.y)
        import os

        if os.environ.get("SIGNED"):
            return tasks.target_mean(now.log_prob(y) - before.log_prob(y))
        return tasks.target_mean(abs(now.log_prob(y) - before.log_prob(y)))

    def __call__(self, genomes: np.ndarray) -> np.ndarray:
        rmse = task_rmse(*self.predict(genomes))
        if not np.isfinite(rmse).all():
            raise RunError(f"the model's predictions are not finite at step {self._step}")
        return rmse
