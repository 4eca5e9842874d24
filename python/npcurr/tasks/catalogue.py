"""The built-in task sets and evaluation suites."""

from dataclasses import replace

from npcurr.tasks import gaussian_processes
from npcurr.tasks.families import FOURIER, POLYNOMIAL, SLOPE, Family, sinusoid
from npcurr.tasks.sets import Component, TaskSet

_WAVE = sinusoid(0.5, 1)

FAMILIES = TaskSet(
    [Component(_WAVE, 0.5, 0.01), Component(SLOPE, 0.25, 0.01), Component(POLYNOMIAL, 0.25, 0.01)]
)
NOISY = TaskSet(
    [Component(_WAVE, 0.5, 0.0), Component(_WAVE, 0.25, 0.1), Component(_WAVE, 0.25, 0.2)]
)

TASK_SETS = {
    "families": FAMILIES,
    "noisy": NOISY,
    "fourier": TaskSet([Component(FOURIER)]),
    "gp-rbf": gaussian_processes.RBF,
    "gp-matern": gaussian_processes.MATERN,
    "gp-periodic": gaussian_processes.PERIODIC,
}


def _row(family: Family, noise: float) -> TaskSet:
    return TaskSet([Component(family, noise=noise)], context=512, targets=256)


_FAST_WAVE = sinusoid(1, 0.75)

# Mihai's Appendix A: Tables 1, 3 and 4.
IN_DISTRIBUTION = {family.name: _row(family, 0.01) for family in (_WAVE, POLYNOMIAL, SLOPE)}
NEAR = {
    "A 1, P 2, noise 0.15": _row(sinusoid(1, 2), 0.15),
    "A 0.75, P 1, noise 0.05": _row(sinusoid(0.75, 1), 0.05),
    "A 0.5, P 1.2, noise 0.25": _row(sinusoid(0.5, 1.2), 0.25),
    "A 1, P 0.75, noise 0.05": _row(_FAST_WAVE, 0.05),
    "A 1, P 0.75, y + 1": _row(sinusoid(1, 0.75, shift=1), 0.0),
}
FAR = {
    "noise 0.45": _row(_FAST_WAVE, 0.45),
    "y + 3": _row(sinusoid(1, 0.75, shift=3), 0.1),
    "masked": replace(_row(_FAST_WAVE, 0.1), gap=0.5),
    "x on (-3, 3)": replace(_row(_FAST_WAVE, 0.1), x_range=(-3.0, 3.0)),
}

SUITES = {"in-distribution": IN_DISTRIBUTION, "near": NEAR, "far": FAR}
SUITED_TASK_SETS = ("families", "noisy")
"""Those whose models the suites were made for."""
