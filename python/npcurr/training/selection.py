"""Keeps the weights that do best on validation tasks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from npcurr.arithmetic import ceil_divide
from npcurr.curricula.protocols import Budget
from npcurr.inference.predictor import Predictor
from npcurr.tasks import Tasks

_CHECKS = 12
_WILD_CRPS = 10
"""In the model's units. Past this, a point's score grows with its logarithm."""


class BestModel:
    """Checks at fixed steps, so how often a run evaluates or saves does not change the choice."""

    def __init__(self, validation: Tasks, budget: Budget, patience: int | None) -> None:
        self._validation, self._steps, self._patience = validation, budget.steps, patience
        self._interval = (
            ceil_divide(budget.steps, _CHECKS * budget.block_steps) * budget.block_steps
        )
        self.best: dict[str, Any] = {}

    def is_due(self, step: int) -> bool:
        return step % self._interval == 0 or step == self._steps

    def is_stale(self, step: int) -> bool:
        """Whether the last `patience` checks have brought no gain."""
        return bool(self._patience and step - self.best["step"] >= self._patience * self._interval)

    def consider(self, step: int, model: Predictor) -> None:
        """By CRPS, which one badly missed point sways far less than it sways NLL."""
        tasks = self._validation
        crps = model.predict_tasks(tasks).crps(tasks.targets_of(tasks.y)) / model.scaling.y.scale
        # Even so, a spread that reached toward one wild value would outweigh all other gains.
        score = float(np.mean(tasks.target_mean(_WILD_CRPS * np.log1p(crps / _WILD_CRPS))))
        if not self.best or score < self.best["crps"]:
            self.best = {"step": step, "crps": score, "weights": model.params}

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.best = dict(state)
