"""An output with bounds, which has a chance of lying exactly on them."""

from typing import Any

import numpy as np

from npcurr.models.distributions import Distribution, backend_of


class Censored(Distribution):
    """That of `base`, with what falls below `low` or above `high` moved onto that bound."""

    base: Distribution
    low: Any
    high: Any

    @classmethod
    def within(cls, base: Distribution, bounds: Any) -> Distribution:
        """`bounds` is [2, y width], or None for none."""
        if bounds is None:
            return base
        broadcast_to = backend_of(base).numpy.broadcast_to
        return cls(base, *(broadcast_to(bound, base.mean.shape) for bound in bounds))

    @property
    def mean(self) -> Any:
        return self.base.clipped_moments(self.low, self.high)[0].clip(self.low, self.high)

    @property
    def std(self) -> Any:
        variance = self.base.clipped_moments(self.low, self.high)[1]
        return variance.clip(np.finfo(variance.dtype).tiny) ** 0.5

    def log_prob(self, y: Any) -> Any:
        """At a bound it is the logarithm of the chance of that very value."""
        where, at_high = backend_of(self, y).numpy.where, y >= self.high
        beyond = self.base.log_tail(y, where(at_high, -1, 1))
        found = where(at_high | (y <= self.low), beyond, self.base.log_prob(y))
        return where((y < self.low) | (y > self.high), -np.inf, found)

    def cdf(self, y: Any) -> Any:
        where = backend_of(self, y).numpy.where
        return where(y < self.low, 0, where(y >= self.high, 1, self.base.cdf(y)))

    def quantile(self, level: Any) -> Any:
        return self.base.quantile(level).clip(self.low, self.high)

    def sample(self, random: Any) -> Any:
        return self.base.sample(random).clip(self.low, self.high)

    def rescaled(self, shift: Any, factor: Any) -> Distribution:
        low, high = (shift + factor * bound for bound in (self.low, self.high))
        return Censored(self.base.rescaled(shift, factor), low, high)

    def crps(self, y: Any) -> Any:
        inside = backend_of(self, y).numpy.clip(y, self.low, self.high)
        return self.base.crps_between(inside, self.low, self.high) + abs(y - inside)
