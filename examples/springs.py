"""A task family of your own. From this folder:

npcurr train --tasks springs:SPRINGS --strategy genetic
"""

import numpy as np

from npcurr.tasks import Component, Family, Gene, TaskSet


def damped_spring(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From genes [tasks, genes] and x [tasks, points, 1] to y [tasks, points, 1]."""
    amplitude, frequency, damping = genes.T[:, :, None, None]
    return amplitude * np.exp(-damping * x) * np.cos(frequency * x)


SPRING = Family(
    "spring",
    [Gene("amplitude", -2, 2), Gene("frequency", 1, 4, blend=True), Gene("damping", 0, 1)],
    damped_spring,
)

SPRINGS = TaskSet(
    [Component(SPRING, share=0.8, noise=0.01), Component(SPRING, share=0.2, noise=0.2)],
    context=20,
    targets=20,
    x_range=(0, 5),
)
