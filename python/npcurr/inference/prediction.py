"""A distribution as the caller gets it: in their shape, and checking what they give it."""

import math
from typing import Any, Self

import jax
import numpy as np
from flax import struct

from npcurr.errors import InputError
from npcurr.inference.queries import as_numbers
from npcurr.models.distributions import Distribution


class Prediction(Distribution):
    """The distribution of y at each target, in the caller's units.

    `mean`, `std` and what the methods return have the shape of y.
    """

    distribution: Distribution
    inner_shape: tuple[int, ...] = struct.field(pytree_node=False)
    shape: tuple[int, ...] = struct.field(pytree_node=False)

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=8, edgeitems=2):
            return f"Prediction(shape={self.shape}, mean={self.mean}, std={self.std})"

    def _outward(self, values: Any) -> Any:
        # `vmap` puts its own axes in front.
        return values.reshape(values.shape[: values.ndim - len(self.inner_shape)] + self.shape)

    def _inward(self, y: Any) -> Any:
        y = y if isinstance(y, jax.Array) else as_numbers("y", y)
        if not y.ndim:
            return y
        # Broadcasting [points] against [points, 1] would silently give [points, points].
        if tuple(size for size in self.shape if size != 1) != y.squeeze().shape:
            raise InputError(f"y has shape {y.shape}, but the prediction has shape {self.shape}")
        return y.reshape(self.inner_shape)

    @property
    def mean(self) -> Any:
        return self._outward(self.distribution.mean)

    @property
    def std(self) -> Any:
        return self._outward(self.distribution.std)

    def log_prob(self, y: Any) -> Any:
        return self._outward(self.distribution.log_prob(self._inward(y)))

    def cdf(self, y: Any) -> Any:
        return self._outward(self.distribution.cdf(self._inward(y)))

    def crps(self, y: Any) -> Any:
        return self._outward(self.distribution.crps(self._inward(y)))

    def quantile(self, level: Any) -> Any:
        is_number = isinstance(level, float | np.floating)
        if not (isinstance(level, jax.Array) or (is_number and 0 < level < 1)):
            raise InputError(f"a quantile's level must be a number between 0 and 1, got {level!r}")
        return self._outward(self.distribution.quantile(level))

    def sample(self, random: Any) -> Any:
        return self._outward(self.distribution.sample(random))

    def rescaled(self, shift: Any, factor: Any) -> Distribution:
        inner = self.distribution.rescaled(self._inward(shift), self._inward(factor))
        return self.replace(distribution=inner)

    def take(self, index: Any) -> Self:
        """The elements at an index into `mean`."""
        places = np.arange(math.prod(self.shape)).reshape(self.shape)[index]
        inner = self.distribution.take(np.unravel_index(np.ravel(places), self.inner_shape))
        return type(self)(inner, (np.size(places),), np.shape(places))
