"""Predictions of log y, in terms of y."""

from typing import Any

import numpy as np

from npcurr.models.distributions import Distribution, Mixture, backend_of


class LogNormal(Distribution):
    """That of y, where `base`, a Gaussian or a mixture of them, is that of log y."""

    base: Distribution

    def _moment(self, power: int) -> Any:
        exp = backend_of(self).numpy.exp
        parts = self.base.components if isinstance(self.base, Mixture) else self.base
        each = exp(power * parts.mean + (power * parts.std) ** 2 / 2)
        return self.base.average(each) if isinstance(self.base, Mixture) else each

    @property
    def mean(self) -> Any:
        return self._moment(1)

    @property
    def std(self) -> Any:
        return (self._moment(2) - self.mean**2).clip(0) ** 0.5

    def _log(self, y: Any) -> Any:
        xp = backend_of(self, y).numpy
        with np.errstate(divide="ignore"):
            return xp.log(xp.maximum(y, 0))

    def log_prob(self, y: Any) -> Any:
        log_y = self._log(y)
        return self.base.log_prob(log_y) - backend_of(log_y).numpy.nan_to_num(log_y, neginf=0)

    def cdf(self, y: Any) -> Any:
        return self.base.cdf(self._log(y))

    def quantile(self, level: Any) -> Any:
        return backend_of(self).numpy.exp(self.base.quantile(level))

    def crps(self, y: Any) -> Any:
        """The score of log y."""
        return self.base.crps(self._log(y))
