"""What `genetic` breeds for: tasks on which the model is far worse than on others of their kind."""

import numpy as np

from npcurr.curricula.protocols import Fitness
from npcurr.evaluation.joint import task_nll
from npcurr.tasks import TaskSet

_EASY_SHARE = 0.25
_DULL = 0.5
"""In nats. A task whose NLL is this near that of the easy ones is dull."""
_DULL_SHARES = (0.45, 0.75)
_REGRETS = (0.02, 1.6)
"""Every genome keeps a chance to breed, and the hopeless few cannot rule."""


class Regrets:
    """The squared excess of each genome's NLL over the lower quartile of some random genomes'.

    Each family and noise level has its own quartile, so that noise does not count as hard.
    """

    def __init__(self, fitness: Fitness, task_set: TaskSet, random_genomes: np.ndarray) -> None:
        self._fitness, self._task_set = fitness, task_set
        nll, kinds = self._nll(random_genomes), task_set.component_of(random_genomes)
        each = (nll[kinds == kind] for kind in range(len(task_set.components)))
        self._easy = np.array([np.quantile(own if len(own) else nll, _EASY_SHARE) for own in each])
        self._dull_share = np.mean(abs(nll - self._easy[kinds]) < _DULL)

    @property
    def need(self) -> float:
        """From 0 to 1. Unless most random tasks are dull, evolved ones only crowd out good ones."""
        return float(np.interp(self._dull_share, _DULL_SHARES, (0, 1)))

    def __call__(self, genomes: np.ndarray) -> np.ndarray:
        easy = self._easy[self._task_set.component_of(genomes)]
        return (self._nll(genomes) - easy).clip(*_REGRETS) ** 2

    def _nll(self, genomes: np.ndarray) -> np.ndarray:
        return task_nll(*self._fitness.predict(genomes))
