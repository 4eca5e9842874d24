"""The joint NLL of a task's targets, for each target, at the cost of one pass.

By the chain rule it is the mean, over j, of a target's NLL given the context and j other targets.
The targets are in random order, so each task takes one j, and scores all its other targets.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from npcurr.tasks import Tasks

if TYPE_CHECKING:
    from npcurr.models import Distribution

_GOLDEN = (5**0.5 - 1) / 2
"""Its multiples spread evenly over [0, 1), however many are taken."""


def partly_revealed(tasks: Tasks) -> Tasks:
    """With some of each task's targets, from none to all but one, moved into its context."""
    context, targets = tasks.point_masks()
    is_target = targets.any(-1, keepdims=True)
    share = (0.5 + np.arange(len(tasks.x)) * _GOLDEN)[:, None, None] % 1
    revealed = is_target.cumsum(1) <= share * is_target.sum(1, keepdims=True)
    return Tasks(
        tasks.x, tasks.y, context | (targets & revealed), tasks.targets_of(targets & ~revealed)
    )


def task_nll(tasks: Tasks, prediction: Distribution) -> np.ndarray:
    """Of each task that has targets."""
    y = np.where(tasks.target_mask, tasks.targets_of(tasks.y), 0)
    return -tasks.target_mean(prediction.log_prob(y))[tasks.target_mask.any((1, 2))]
