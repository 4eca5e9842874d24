"""The built-in task sets and evaluation suites."""

from dataclasses import replace

from npcurr.tasks import dynamics, gaussian_processes
from npcurr.tasks.families import FOURIER, POLYNOMIAL, SLOPE, Family, sinusoid
from npcurr.tasks.sets import Component, TaskSet

_WAVE = sinusoid(0.5, 1)

FAMILIES = TaskSet(
    [Component(_WAVE, 0.5, 0.01), Component(SLOPE, 0.25, 0.01), Component(POLYNOMIAL, 0.25, 0.01)]
)
NOISY = TaskSet(
    [Component(_WAVE, 0.5, 0.0), Component(_WAVE, 0.25, 0.1), Component(_WAVE, 0.25, 0.2)]
)

_JUNK = Family("junk", [], lambda genes, x, rng: rng.standard_normal((*x.shape[:2], 1)))
_CONSTANT = Family(
    "constant",
    FAMILIES.genes,
    lambda genes, x, rng: FAMILIES.draw_y(genes, x[:, :1], rng).repeat(x.shape[1], axis=1),
)


def _polluted(junk: float, constant: float) -> TaskSet:
    """`families` with these shares replaced, and tested clean."""
    kept = [part._replace(share=part.share * (1 - junk - constant)) for part in FAMILIES.components]
    bad = [Component(_JUNK, junk), Component(_CONSTANT, constant, 0.05)]
    return TaskSet(kept + [part for part in bad if part.share], test_components=FAMILIES.components)


TASK_SETS = {
    "families": FAMILIES,
    "noisy": NOISY,
    "fourier": TaskSet([Component(FOURIER)]),
    "junk": _polluted(0.7, 0),
    "redundant": _polluted(0, 0.9),
    "dirty": _polluted(0.45, 0.45),
    "sir": dynamics.SIR,
    "lotka-volterra": dynamics.LOTKA_VOLTERRA,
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
SUITED_TASK_SETS = ("families", "noisy", "junk", "redundant", "dirty")
"""Those whose models the suites were made for."""
