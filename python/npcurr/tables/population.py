"""The population model: a mean and a kernel that all series of a table share.

Each series also has a scale of its own, which makes it a Student-t process.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from npcurr.tables import kernel as kernels
from npcurr.tables.features import Features
from npcurr.tables.kernel import Kernel, Parts

_JITTER = 1e-6
_TREND_DOUBT = 0.7
"""A trend that goes on then stays just within the 90% interval."""


def _whitener(matrix: jax.Array) -> jax.Array:
    return solve_triangular(
        jnp.linalg.cholesky(matrix), jnp.eye(len(matrix), dtype=matrix.dtype), lower=True
    )


def whitener(matrices: Any) -> Any:
    """The inverse of the Cholesky factor: of a stack in NumPy, and of one matrix in JAX.

    Under `vmap` on a CPU they go one at a time. jaxlib's batched factorisations block a pool
    thread while others do the work, so as many at once as there are cores wait for ever.
    """
    if isinstance(matrices, np.ndarray):
        return np.linalg.inv(np.linalg.cholesky(matrices))
    if jax.default_backend() != "cpu":
        return _whitener(matrices)
    return _one_at_a_time(matrices)


@jax.custom_jvp
@jax.custom_batching.sequential_vmap
def _one_at_a_time(matrix: jax.Array) -> jax.Array:
    return _whitener(matrix)


@_one_at_a_time.defjvp
def _whitener_slope(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    whiten = _one_at_a_time(*primals)
    change = whiten @ tangents[0] @ whiten.T
    return whiten, -(jnp.tril(change) - jnp.diag(jnp.diag(change)) / 2) @ whiten


class Posterior(NamedTuple):
    """Each is [..., points]. A given point is itself predicted from the others."""

    prior_mean: Any
    mean: Any
    std: Any
    log_scale: Any
    """How much more than usual this series strays, which `std` includes."""


class _Points(NamedTuple):
    """What the covariance needs of some points. Each is [..., points, columns]."""

    parts: Parts
    beyond: Any
    noise: Any
    mean: Any


class Population(NamedTuple):
    """Of one output, in the model's units."""

    weights: Any
    """[design], of the mean."""
    weight_errors: Any
    """[design, any], a root of the weights' covariance."""
    guide: Any
    """[design], of a first estimate of the mean, which the kernel follows."""
    kernel: Kernel
    unknown_stds: Any
    """[2, covariates]: what not knowing one adds to a series' level, and to its noise."""
    drift: Any
    """The variance that the mean gains for each unit of x past the last knot."""
    trend: Any
    """The mean's slope in the first x, over the last quarter of training."""
    tail: Any
    """1 over the degrees of freedom; 0 gives a Gaussian process."""
    leniency: Any
    """1 over the squared surprise past which a series' oddest point counts for less."""

    def _points(self, seen: Features) -> _Points:
        xp, mean = seen.design.__array_namespace__(), seen.design @ self.weights
        parts = kernels.parts(self.kernel, seen, seen.design @ self.guide)
        # The mean levels off past the last knot, but the trend may well go on.
        left_out = self.trend * seen.beyond - self.weights[1] * seen.damped_beyond
        doubts = [
            seen.design @ self.weight_errors,
            seen.unknown * self.unknown_stds[0],
            _TREND_DOUBT * left_out[..., None],
        ]
        parts = parts._replace(curves=xp.concatenate([parts.curves, *doubts], axis=-1))
        noise = kernels.variances(parts)[1] + seen.unknown @ self.unknown_stds[1] ** 2
        return _Points(
            parts, self.drift * seen.beyond[..., None], noise[..., None], mean[..., None]
        )

    def _prior(self, seen: Features, given: Any) -> tuple[Any, Any, Any, Any]:
        """The mean and variance; the covariance of the first points, which `given` covers, with
        all; and their whitener, in which those not given are independent."""
        xp, size, ours = given.__array_namespace__(), given.shape[-1], self._points(seen)
        first = ours._replace(
            parts=Parts(*(part[..., :size, :] for part in ours.parts)),
            beyond=ours.beyond[..., :size, :],
        )
        across = kernels.covariance(self.kernel, first.parts, ours.parts)
        across = (across + xp.minimum(first.beyond, ours.beyond.mT)) * given[..., None]
        signal = kernels.variances(ours.parts)[0] + ours.beyond[..., 0]
        # float32 needs more jitter the more points it factors.
        jitter = _JITTER * xp.maximum(given.sum(-1, keepdims=True) / 4, 4)
        noise = ours.noise[..., 0] + jitter * signal
        diagonal = (
            xp.eye(size, dtype=noise.dtype) * xp.where(given, noise[..., :size], 1)[..., None]
        )
        whiten = whitener(across[..., :size] * given[..., None, :] + diagonal)
        return ours.mean[..., 0], signal + noise, across, whiten

    def posterior(self, seen: Features, y: Any, given: Any) -> Posterior:
        """At all points, from the first points' y where `given`."""
        xp, size = given.__array_namespace__(), given.shape[-1]
        prior, variance, across, whiten = self._prior(seen, given)
        count = given.sum(-1, keepdims=True)
        white = whiten @ xp.where(given, (y - prior)[..., :size], 0)[..., None]
        own_precision = xp.square(whiten).sum(-2)
        pull = (white.mT @ whiten)[..., 0, :]
        left_out = y[..., :size] - pull / own_precision

        # The oddest point gets more noise, the more it surprises the others: a change of rank 1.
        surprises = pull**2 / own_precision
        oddest = xp.arange(size) == surprises.argmax(-1, keepdims=True)
        odd_precision, odd_pull = (
            (part * oddest).sum(-1, keepdims=True) for part in (own_precision, pull)
        )
        direction = (whiten * oddest[..., None, :]).sum(-1) / xp.sqrt(odd_precision)
        along = odd_pull / xp.sqrt(odd_precision)
        rest = white[..., 0] - along * direction
        squares = xp.square(rest).sum(-1, keepdims=True)
        surprise = (
            self.leniency * along**2 / self._scale(squares, (count - 1).clip(0)) * (count > 2)
        )
        trust = 1 / (1 + surprise.clip(max=1e9) ** 2)
        white = rest + trust * along * direction
        scale = self._scale(squares + trust * along**2, count)

        seen_across = whiten @ across
        mean = prior + (white[..., None, :] @ seen_across)[..., 0, :]
        lost = (1 - trust) * (direction[..., None, :] @ seen_across)[..., 0, :] ** 2
        variance = xp.maximum(variance - xp.square(seen_across).sum(-2) + lost, _JITTER * variance)

        def with_left_out(whole: Any, own: Any) -> Any:
            return xp.concatenate([xp.where(given, own, whole[..., :size]), whole[..., size:]], -1)

        std = xp.sqrt(scale * with_left_out(variance, 1 / own_precision))
        return Posterior(prior, with_left_out(mean, left_out), std, xp.log(scale) / 2 + 0 * prior)

    def _scale(self, squares: Any, count: Any) -> Any:
        return (1 + self.tail * squares) / (1 + self.tail * count)

    def blend(self, seen: Features, y: jax.Array, share: jax.Array, noise: jax.Array) -> jax.Array:
        """One series' y with a `share` of its variance swapped for a draw from the kernel."""
        mean, _, across, whiten = self._prior(seen, jnp.ones(y.shape, bool))
        own_noise = self._points(seen).noise[:, 0]
        draw = (across + jnp.diag(own_noise)) @ (noise @ whiten)
        return mean + jnp.sqrt(1 - share) * (y - mean) + jnp.sqrt(share) * draw
