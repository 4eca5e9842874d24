"""A head turns a network's last numbers into a distribution of y."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np

from npcurr.errors import InputError
from npcurr.models.distributions import Distribution, Gaussian, Mixture, StudentT

Locate = Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array]]
"""The model's own way from two unbounded numbers to a location and a positive scale."""


class Head(Protocol):
    """A frozen dataclass."""

    @property
    def size(self) -> int:
        """How many numbers describe one y."""

    def __call__(self, raw: list[jax.Array], locate: Locate, /) -> Distribution:
        """From `size` unbounded arrays, each in the shape of the prediction."""


@dataclass(frozen=True)
class GaussianHead:
    """A mean and a standard deviation."""

    size = 2

    def __call__(self, raw: list[jax.Array], locate: Locate) -> Distribution:
        return Gaussian(*locate(*raw))


@dataclass(frozen=True)
class StudentHead:
    """Student's t, whose tails are as heavy as the data need: from 2.1 to 50 degrees of freedom."""

    size = 3

    def __call__(self, raw: list[jax.Array], locate: Locate) -> Distribution:
        return StudentT(*locate(raw[0], raw[1]), 2.1 + 47.9 * jax.nn.sigmoid(raw[2] - 2))


@dataclass(frozen=True)
class MixtureHead:
    """A mixture of Gaussians, for a y that is skewed or has several likely values.

    Args:
        components: How many Gaussians.
    """

    components: int = 3

    def __post_init__(self) -> None:
        if not (isinstance(self.components, int) and 2 <= self.components <= 64):
            raise InputError(f"components must be from 2 to 64, got {self.components!r}")

    @property
    def size(self) -> int:
        return 3 * self.components

    def __call__(self, raw: list[jax.Array], locate: Locate) -> Distribution:
        # Components that began alike would stay alike.
        starts = np.linspace(-0.5, 0.5, self.components).tolist()
        each = [
            locate(raw_loc + start, raw_scale)
            for raw_loc, raw_scale, start in zip(raw[0::3], raw[1::3], starts, strict=True)
        ]
        loc, scale = (jnp.stack(parts, -1) for parts in zip(*each, strict=True))
        return Mixture(jax.nn.log_softmax(jnp.stack(raw[2::3], -1)), Gaussian(loc, scale))
