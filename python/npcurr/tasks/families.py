"""Families of functions. A genome picks one function from a family."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Gene(NamedTuple):
    """A family's parameter `name`, uniform from `low` to `high` (both included if `integer`)."""

    name: str
    low: float
    high: float
    integer: bool = False
    blend: bool = False
    """Whether a child's value lies between its parents' values, rather than being one of them."""


@dataclass(frozen=True)
class Family:
    """A named function of genes and x.

    `function(genes, x, rng)` maps genes [tasks, genes] and x [tasks, points, x_width] to y
    [tasks, points, y width]. It takes any further randomness from `rng`.
    """

    name: str
    genes: Sequence[Gene]
    function: Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
    x_width: int = 1
    points_at_once: int = 4096
    """The most that one call is given, so that its temporaries stay small."""


def columns(genes: np.ndarray) -> np.ndarray:
    """Each gene as [tasks, 1, 1], ready to broadcast against x."""
    return genes.T[:, :, None, None]


def sinusoid(amplitude: float, period: float, shift: float = 0.0) -> Family:
    def function(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        a0, a1, s, phase = columns(genes)
        return shift + a0 / 2 + 2 * a1 * np.cos((2 * np.pi * (x - s) - phase) / period)

    coefficients = [Gene(name, -1, 2 * amplitude - 1) for name in ("a0", "a1")]
    return Family(
        "sinusoid", [*coefficients, Gene("s", 0, np.pi), Gene("phase", 0, np.pi)], function
    )


def _slope(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    (slope,) = columns(genes)
    return slope * x + rng.normal(0, 0.01, slope.shape)


def _polynomial(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    c0, c1, c2 = columns(genes)
    return np.clip(c0 + c1 * x + c2 * x**2, -1, 1)


def _fourier(genes: np.ndarray, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n, period, s, a0, *rest = columns(genes)
    y = a0 / 2
    for i, (amplitude, phase) in enumerate(zip(rest[:5], rest[5:], strict=True), start=1):
        y = y + (i < n) * amplitude * (i + 1) * np.cos((2 * np.pi * i * (x - s) - phase) / period)
    return y / (n - 1)


SLOPE = Family("slope", [Gene("slope", -5, 5)], _slope)
POLYNOMIAL = Family("polynomial", [Gene(f"c{i}", -5, 5) for i in range(3)], _polynomial)
FOURIER = Family(
    "fourier",
    [
        Gene("n", 3, 6, integer=True),
        Gene("period", 0.05, 2, blend=True),
        Gene("s", 0, np.pi),
        *(Gene(f"a{i}", 0.1, 10) for i in range(6)),
        *(Gene(f"phase{i}", 0, np.pi) for i in range(1, 6)),
    ],
    _fourier,
)
