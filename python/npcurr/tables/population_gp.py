"""One mean curve and one kernel for all series of a table, for each output.

The mean is piecewise linear in each x, and additive across them. The kernel is Matérn 3/2 plus
constant, linear and noise terms.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from npcurr.models.compilation import compiled
from npcurr.tasks import Tasks

_KNOTS = 24
_ROUGHNESS = 0.1
"""The prior spread of the mean's second differences, in the model's units."""
_JITTER = 1e-6


def _each(function: Callable[..., Any], *arrays: Any) -> Any:
    """`function` over the first axis, and on a CPU one item at a time.

    jaxlib's batched factorisations block a pool thread while others do the work, so as many of
    them at once as there are cores wait for each other for ever.
    """
    if jax.default_backend() != "cpu":
        return jax.vmap(function)(*arrays)
    return jax.lax.map(lambda items: function(*items), arrays)


def _solve(factors: jax.Array, values: jax.Array) -> jax.Array:
    return _each(partial(solve_triangular, lower=True), factors, values)


def _outputs_first(array: jax.Array) -> jax.Array:
    return jnp.moveaxis(array, -1, 0)


class Curve(NamedTuple):
    """The GP of one output. Stacked along a first axis, those of all outputs."""

    knots: Any
    """[x width, knots]"""
    heights: Any
    """[x width, knots]"""
    log_lengths: Any
    """[x width]"""
    log_spreads: Any
    """Of the Matérn, constant, linear and noise terms."""

    def mean(self, x: jax.Array) -> jax.Array:
        """[..., points, x width] to [..., points]. Past the outer knots it stays level."""
        knots = jnp.asarray(self.knots)
        ramps = ((x[..., None] - knots[:, :-1]) / jnp.diff(knots).clip(1e-6)).clip(0, 1)
        return self.heights[:, 0].sum() + (ramps * jnp.diff(self.heights)).sum((-2, -1))

    def covariance(self, x: jax.Array, other: jax.Array) -> jax.Array:
        matern, constant, linear, _ = jnp.exp(2 * self.log_spreads)
        gaps = (x[..., :, None, :] - other[..., None, :, :]) * jnp.exp(-self.log_lengths)
        r = jnp.sqrt(3 * jnp.square(gaps).sum(-1) + 1e-12)
        products = (x[..., :, None, :] * other[..., None, :, :]).sum(-1)
        return matern * (1 + r) * jnp.exp(-r) + constant + linear * products

    def variances(self, x: jax.Array, count: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Of the signal and of the noise. float32 needs more jitter the more points it factors."""
        matern, constant, linear, noise = jnp.exp(2 * self.log_spreads)
        signal = matern + constant + linear * jnp.square(x).sum(-1)
        return signal, noise + _JITTER * signal * jnp.maximum(count / 4, 4)

    def factor(self, x: jax.Array, given: jax.Array) -> jax.Array:
        """The Cholesky factor of y's covariance, in which absent points are independent."""
        _, noise = self.variances(x, given.sum(-1, keepdims=True))
        among = jnp.where(given[..., None] & given[..., None, :], self.covariance(x, x), 0)
        diagonal = jnp.eye(x.shape[-2], dtype=x.dtype) * jnp.where(given, noise, 1)[..., None]
        return _each(jnp.linalg.cholesky, among + diagonal)

    def posterior(
        self, x: jax.Array, y: jax.Array, given: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Mean and variance, [tasks, points], given the first points' y where `given`.

        A given point is itself predicted from the others.
        """
        size, prior = given.shape[1], self.mean(x)
        factor = self.factor(x[:, :size], given)
        whiten = _solve(factor, jnp.broadcast_to(jnp.eye(size, dtype=x.dtype), factor.shape))
        white = whiten @ jnp.where(given, (y - prior)[:, :size], 0)[..., None]
        across = whiten @ (self.covariance(x[:, :size], x) * given[..., None])
        signal, noise = self.variances(x, given.sum(-1, keepdims=True))
        mean = prior + (white.mT @ across)[:, 0]
        variance = (signal - jnp.square(across).sum(1)).clip(0) + noise

        left_out = 1 / jnp.square(whiten).sum(1)
        left_out_mean = y[:, :size] - (white.mT @ whiten)[:, 0] * left_out
        return (
            mean.at[:, :size].set(jnp.where(given, left_out_mean, mean[:, :size])),
            variance.at[:, :size].set(jnp.where(given, left_out, variance[:, :size])),
        )


class PopulationGP(NamedTuple):
    curves: Curve

    @classmethod
    def from_constants(cls, prior: Mapping[str, Any]) -> "PopulationGP":
        return cls(Curve(**prior))

    def posterior(self, tasks: Tasks) -> tuple[jax.Array, jax.Array]:
        """Mean and standard deviation, [tasks, points, y width]; see `Curve.posterior`."""
        mean, variance = _each(
            lambda curve, y, given: curve.posterior(tasks.x, y, given),
            self.curves,
            *map(_outputs_first, (tasks.y, tasks.context_mask)),
        )
        return jnp.moveaxis(mean, 0, -1), jnp.moveaxis(jnp.sqrt(variance), 0, -1)

    def mean_shape(self, x: jax.Array) -> jax.Array:
        """The mean curve with a spread of about 1, [tasks, points, y width]."""
        swing = jnp.sqrt(self.curves.heights.var(-1).sum(-1) + 0.01)
        return jax.vmap(Curve.mean, (0, None), -1)(self.curves, x) / swing

    def blend(self, x: jax.Array, y: jax.Array, share: jax.Array, noise: jax.Array) -> jax.Array:
        """y with a `share` [tasks, 1] of its variance swapped for a draw from the GP."""

        def one_output(curve: Curve, y: jax.Array, noise: jax.Array) -> jax.Array:
            draw = (curve.factor(x, jnp.ones(y.shape, bool)) * noise[:, None]).sum(-1)
            mean = curve.mean(x)
            return mean + jnp.sqrt(1 - share) * (y - mean) + jnp.sqrt(share) * draw

        blended = _each(one_output, self.curves, *map(_outputs_first, (y, noise)))
        return jnp.moveaxis(blended, 0, -1)

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray) -> "PopulationGP":
        """By marginal likelihood, from [series, points, width] in which a NaN y is absent."""
        curves = [_fit_curve(x, y[..., output]) for output in range(y.shape[-1])]
        return cls(
            Curve(*(np.stack(part).astype(np.float32) for part in zip(*curves, strict=True)))
        )


def _negative_log_marginal(
    free: tuple, knots: jax.Array, x: jax.Array, y: jax.Array, given: jax.Array
) -> jax.Array:
    curve = Curve(knots, *free)
    factor = curve.factor(x, given)
    white = _solve(factor, jnp.where(given, y - curve.mean(x), 0)[..., None])
    nll = jnp.square(white).sum() / 2 + jnp.log(jnp.diagonal(factor, axis1=1, axis2=2)).sum()
    prior = (
        jnp.square(jnp.diff(curve.heights, 2) / _ROUGHNESS).sum()
        + jnp.square(curve.log_lengths).sum()
    )
    return (nll + prior / 2) / given.sum().clip(1)


@cache
def _negative_log_marginal_and_gradient() -> Any:
    return compiled(jax.value_and_grad(_negative_log_marginal))


def _least_squares_mean(knots: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Heights from which the search begins. From a flat mean it often ends before it is done."""
    hats = np.stack(
        [
            np.interp(column, row, one)
            for column, row in zip(x.T, knots, strict=True)
            for one in np.eye(_KNOTS)
        ],
        1,
    )
    bends = np.kron(np.eye(len(knots)), np.diff(np.eye(_KNOTS), 2, axis=0)) / _ROUGHNESS
    return np.linalg.lstsq(hats.T @ hats + bends.T @ bends, hats.T @ y)[0]


def _fit_curve(x: np.ndarray, y: np.ndarray) -> Curve:
    from scipy.optimize import minimize

    given, width = ~np.isnan(y), x.shape[-1]
    levels = np.linspace(0, 1, _KNOTS)
    knots = np.stack([np.quantile(np.unique(column), levels) for column in x.reshape(-1, width).T])
    knots = knots.astype(np.float32)
    heights = _least_squares_mean(knots, x[given], y[given])
    start = np.concatenate([heights.ravel(), np.zeros(width), np.log([0.5, 0.5, 0.2, 0.2])])

    def unravel(flat: np.ndarray) -> tuple[np.ndarray, ...]:
        parts = np.split(flat.astype(np.float32), [knots.size, knots.size + width])
        return parts[0].reshape(knots.shape), *parts[1:]

    inputs = jax.device_put((knots, x, np.nan_to_num(y), given))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _negative_log_marginal_and_gradient()(unravel(flat), *inputs)
        if not np.isfinite(value):
            return 1e6, np.zeros_like(flat)
        return float(value), np.concatenate([np.ravel(part) for part in gradient], dtype=np.float64)

    bounds = [(-50, 50)] * knots.size + [(-5, 4)] * width + [(-7, 3)] * 4
    best = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxiter": 150, "maxcor": 30, "ftol": 1e-7},
    )
    return Curve(knots, *unravel(best.x))
