"""A monotone map of y, under which a skewed or bounded output is close to Gaussian."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

from npcurr.errors import InputError
from npcurr.models.censored import Censored
from npcurr.models.distributions import Distribution, Gaussian, Mixture, backend_of
from npcurr.tasks.transforms import spread

_FARTHEST = 1e6
"""In the model's units. Squares of such values, summed over a series, still fit float32."""
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_ATOMS = scipy.special.ndtri((np.arange(16) + 0.5) / 16)
_ATOMS /= _ATOMS.std() ** 0.5


class BoxCox(NamedTuple):
    """A power of y's distance from `origin`, which goes on straight below `first` and above `last`.

    So every y has an image, and a tail has finite moments. The fields broadcast against y.
    """

    power: Any
    origin: Any
    unit: Any
    first: Any
    last: Any
    centre: Any = 0.0
    spread: Any = 1.0

    def _inner(self, y: Any) -> tuple[Any, Any]:
        """The nearest y that the power applies to, and the logarithm of its distance."""
        xp = backend_of(*self, y).numpy
        inner = xp.clip(y, self.first, self.last)
        return inner, xp.log((inner - self.origin) / self.unit)

    def _power(self) -> Any:
        """Never quite 0, where the formulas have only a limit."""
        return backend_of(*self).numpy.where(abs(self.power) < 1e-9, 1e-9, self.power)

    def slope(self, y: Any) -> Any:
        exp = backend_of(*self, y).numpy.exp
        return exp((self.power - 1) * self._inner(y)[1]) / (self.unit * self.spread)

    def forward(self, y: Any) -> Any:
        (inner, log), power = self._inner(y), self._power()
        curved = backend_of(*self, y).numpy.expm1(power * log) / power
        return (curved - self.centre) / self.spread + self.slope(y) * (y - inner)

    def backward(self, z: Any) -> Any:
        xp, power = backend_of(*self, z).numpy, self._power()
        inner = xp.clip(z, self.forward(self.first), self.forward(self.last))
        log = xp.log1p((power * (inner * self.spread + self.centre)).clip(-1 + 1e-15)) / power
        y = self.origin + self.unit * xp.exp(log)
        return y + (z - inner) / xp.where(z < inner, self.slope(self.first), self.slope(self.last))


class Warped(Distribution):
    """That of `curve.backward(base)`."""

    base: Distribution
    curve: BoxCox

    def _atoms(self, nodes: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
        """Values and chances, on a new first axis, that stand for the distribution."""
        xp, base = backend_of(self).numpy, self.base
        if isinstance(base, Mixture):
            parts = jax.tree.map(lambda part: xp.moveaxis(part, -1, 0), base)
            shares, base = xp.exp(parts.log_weights), parts.components
        else:
            shares = xp.ones_like(base.mean)[None]
        assert isinstance(base, Gaussian)
        shape = (-1, *[1] * shares.ndim)
        values = self.curve.backward(base.loc + base.scale * nodes.reshape(shape))
        chances = xp.concatenate(list(shares * weights.reshape(shape)))
        return values.reshape(chances.shape), chances / chances.sum(0)

    @property
    def mean(self) -> Any:
        return self.clipped_moments(-np.inf, np.inf)[0]

    @property
    def std(self) -> Any:
        return self.clipped_moments(-np.inf, np.inf)[1] ** 0.5

    def clipped_moments(self, low: Any, high: Any) -> tuple[Any, Any]:
        values, chances = self._atoms(_NODES, _NODE_WEIGHTS)
        values = values.clip(low, high)
        mean = (values * chances).sum(0)
        return mean, ((values - mean) ** 2 * chances).sum(0)

    def log_prob(self, y: Any) -> Any:
        log = backend_of(self, y).numpy.log
        return self.base.log_prob(self.curve.forward(y)) + log(self.curve.slope(y))

    def cdf(self, y: Any) -> Any:
        return self.base.cdf(self.curve.forward(y))

    def quantile(self, level: Any) -> Any:
        return self.curve.backward(self.base.quantile(level))

    def sample(self, random: Any) -> Any:
        return self.curve.backward(self.base.sample(random))

    def crps_between(self, y: Any, low: Any, high: Any) -> Any:
        """E|Y − y| − E|Y − Y′|/2 over 16 quantiles of each Gaussian, good to about 1%."""
        xp = backend_of(self, y).numpy
        values, chances = self._atoms(_ATOMS, np.ones(len(_ATOMS)))
        values = values.clip(low, high)
        order = xp.argsort(values, axis=0)
        misses = xp.take_along_axis(values, order, 0) - y
        chances = xp.take_along_axis(chances, order, 0)
        return (2 * chances * misses * ((misses > 0) - chances.cumsum(0) + chances / 2)).sum(0)


@dataclass(frozen=True, eq=False)
class Warp:
    """The `Transform` of a table's y.

    Args:
        curves: [fields of `BoxCox`, outputs]
        bounds: [2, outputs], the least and the greatest y; either may be infinite.
    """

    curves: np.ndarray
    bounds: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        curve = BoxCox(*self.curves)
        return 1 / curve.slope(curve.backward(np.zeros_like(curve.power)))

    def to_model(self, values: Any) -> Any:
        return BoxCox(*self.curves).forward(values).clip(-_FARTHEST, _FARTHEST).astype(np.float32)

    def restore(self, distribution: Distribution) -> Distribution:
        xp, shape = backend_of(distribution).numpy, distribution.mean.shape
        *curve, low, high = (xp.broadcast_to(row, shape) for row in [*self.curves, *self.bounds])
        return Censored(Warped(distribution, BoxCox(*curve)), low, high)


def y_bounds(y: np.ndarray, names: Sequence[str], stated: Sequence[float]) -> np.ndarray:
    """[2, outputs]: as stated, or else from 0 up for an output that is never negative."""
    least, most = np.nanmin(y, 0), np.nanmax(y, 0)
    if not stated:
        return np.array([np.where(least >= 0, 0, -np.inf), np.full(len(most), np.inf)])
    for name, low, high in zip(names, least, most, strict=True):
        if low < stated[0] or high > stated[1]:
            raise InputError(
                f"column {name!r} runs from {low:g} to {high:g}, outside the y_range of "
                f"{stated[0]:g} to {stated[1]:g}"
            )
    return np.repeat(np.reshape(stated, (2, 1)), len(most), 1).astype(float)


def logarithm(centre: Any, scale: Any) -> BoxCox:
    """The curve (log y − centre) / scale, as far as float32 goes."""
    unit = np.exp(centre)
    return BoxCox(0 * unit, 0 * unit, unit, 1e-12 * unit, 1e12 * unit, 0 * unit, scale)


class WarpFamily:
    """The curves that may suit some values, by two numbers: the power, and the logarithm of how
    far below the values the origin lies. No single value decides any of it."""

    def __init__(self, y: np.ndarray) -> None:
        tail = max(0.005, 1.5 / len(y)) if len(y) > 10 else 0
        least, self._median, most = np.quantile(y, [tail, 0.5, 1 - tail], method="nearest")
        # A hundred levels tell the mean and spread of any curve's image.
        levels = (np.arange(100) + 0.5) / 100
        self._typical = np.quantile(y, levels, method="nearest").clip(least, most)
        self._std = spread(self._typical) or spread(y) or abs(self._median) or 1.0
        self._last = max(2 * y.max() - self._median, self._median + self._std)
        positive = y[y > 0]
        if 0 <= least < 20 * self._std and len(positive):
            small = np.quantile(positive, 0.1, method="nearest")
            self._floor, self._first = 0.0, y[y >= 0].min() / 2
            # With zeros, the likelihood would grow without end as the origin nears them.
            nearest, usual = (small / 4, small) if self._first == 0 else (small / 200, small / 10)
            power = 0.0
        else:
            self._floor = self._first = least
            nearest, usual, power = 0.3 * self._std, 2 * self._std, 1.0
        self.usual = np.array([power, np.log(usual / self._std)])
        self.least = np.array([0.0, np.log(nearest / self._std)])
        self.most = np.array([3.0, max(5.0, self.usual[1])])

    def logarithm(self) -> BoxCox:
        """For positive values."""
        logs = np.log(self._typical)
        return logarithm(logs.mean(), spread(logs) or 1.0)._replace(last=self._last)

    def curve(self, numbers: np.ndarray) -> BoxCox:
        origin = self._floor - self._std * np.exp(numbers[1])
        curve = BoxCox(numbers[0], origin, self._median - origin, self._first, self._last)
        image = curve.forward(self._typical)
        spread = image.std() if np.ptp(self._typical) else self._std / curve.unit
        return curve._replace(centre=image.mean(), spread=spread)
