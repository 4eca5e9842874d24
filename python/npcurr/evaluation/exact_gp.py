"""The best possible prediction on a GP task set, given each task's true hyperparameters."""

import numpy as np

from npcurr.models import Gaussian
from npcurr.tasks import Tasks
from npcurr.tasks.gaussian_processes import GaussianProcessSet, covariance


def predict(task_set: GaussianProcessSet, genomes: np.ndarray, tasks: Tasks) -> Gaussian:
    whole = covariance(task_set.kernel, genomes, tasks.x)
    given = tasks.context_mask
    context_rows = tasks.context_of(whole) * given
    # A point outside the context becomes independent of all others.
    among = np.where(given & given.mT, tasks.context_of(context_rows.mT), np.eye(given.shape[1]))
    across = tasks.targets_of(context_rows.mT)
    weights = np.linalg.solve(among, across.mT).mT
    prior = tasks.targets_of(np.diagonal(whole, axis1=1, axis2=2))
    variance = np.maximum(prior - (weights * across).sum(-1), 1e-12)
    return Gaussian(weights @ tasks.context_of(tasks.y), np.sqrt(variance)[..., None])
