"""A predictive distribution, in the caller's units."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from npcurr.errors import InputError

_BISECTIONS = 50


@dataclass(frozen=True)
class Prediction:
    """At each target, an equal mixture of Gaussians: one for each latent sample."""

    means: np.ndarray
    """[samples, ...]"""
    stds: np.ndarray
    """[samples, ...]"""

    @property
    def mean(self) -> np.ndarray:
        return self.means.mean(0)

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(np.square(self.stds).mean(0) + self.means.var(0))

    def _standardise(self, y: ArrayLike) -> np.ndarray:
        y, shape = np.asarray(y, np.float64), self.means.shape[1:]
        # Broadcasting [points] against [points, 1] would silently give [points, points].
        if y.ndim and tuple(n for n in shape if n != 1) != y.squeeze().shape:
            raise InputError(f"y has shape {y.shape}, but the prediction has shape {shape}")
        return ((y.reshape(shape) if y.ndim else y) - self.means) / self.stds

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        """The log-density of each y, in nats."""
        each = -0.5 * self._standardise(y) ** 2 - np.log(self.stds) - 0.5 * np.log(2 * np.pi)
        with np.errstate(invalid="ignore"):
            return np.logaddexp.reduce(each, axis=0) - np.log(len(each))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return scipy.special.ndtr(self._standardise(y)).mean(0)

    def quantile(self, level: float) -> np.ndarray:
        """The value that y stays below with probability `level`."""
        if not 0 < level < 1:
            raise InputError(f"a quantile's level must lie between 0 and 1, got {level}")
        each = self.means + self.stds * scipy.special.ndtri(level)
        low, high = each.min(0), each.max(0)
        for _ in range(_BISECTIONS if len(each) > 1 else 0):
            middle = (low + high) / 2
            below = Prediction.cdf(self, middle) < level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return (low + high) / 2

    def crps(self, y: ArrayLike) -> np.ndarray:
        """The continuous ranked probability score, E|Y − y| − E|Y − Y′|/2, in closed form."""
        count = len(self.means)
        to_y = (self.stds * _mean_distance(self._standardise(y))).mean(0)
        between = 2 / np.sqrt(np.pi) * self.stds.sum(0)
        for index in range(1, count):
            std = np.hypot(self.stds[:index], self.stds[index])
            between += 2 * (
                std * _mean_distance((self.means[:index] - self.means[index]) / std)
            ).sum(0)
        return to_y - between / (2 * count**2)


class LogPrediction(Prediction):
    """A prediction of log y, which answers in terms of y. `means` and `stds` are those of log y."""

    @property
    def mean(self) -> np.ndarray:
        return np.exp(self.means + self.stds**2 / 2).mean(0)

    @property
    def std(self) -> np.ndarray:
        means = np.exp(self.means + self.stds**2 / 2)
        return np.sqrt((means**2 * np.expm1(self.stds**2)).mean(0) + means.var(0))

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        log_y = _log(y)
        density = super().log_prob(log_y)
        return density - np.nan_to_num(log_y, neginf=0).reshape(density.shape if log_y.ndim else ())

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return super().cdf(_log(y))

    def quantile(self, level: float) -> np.ndarray:
        return np.exp(super().quantile(level))

    def crps(self, y: ArrayLike) -> np.ndarray:
        """The score of log y."""
        return super().crps(_log(y))


def _log(y: ArrayLike) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.maximum(np.asarray(y, np.float64), 0)))


def _mean_distance(centre: np.ndarray) -> np.ndarray:
    """E|Z| for Z ~ N(centre, 1)."""
    return centre * (2 * scipy.special.ndtr(centre) - 1) + np.sqrt(2 / np.pi) * np.exp(
        -0.5 * centre**2
    )
