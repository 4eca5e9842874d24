"""What a model predicts: a distribution of y at each target.

One class serves both sides. With JAX arrays it works under `jit`, `vmap` and `grad`, and with
NumPy arrays it keeps their float64.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from flax import struct

from npcurr.models.quantiles import by_bisection, by_false_position

_LOG_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(32)
_REACH = 5.0
"""The inverse hyperbolic sine of how many standard deviations an integral over y covers."""


class Backend:
    """The array functions and special functions of one library. It unpacks into the two."""

    def __init__(self, numpy: Any, scipy: Any) -> None:
        self.numpy, self._scipy = numpy, scipy

    @property
    def special(self) -> Any:
        # SciPy's are slow to import, and a mean needs none of them.
        return self._scipy.special

    def __iter__(self) -> Iterator[Any]:
        return iter((self.numpy, self.special))


_JAX, _NUMPY = Backend(jnp, jax.scipy), Backend(np, scipy)


def backend_of(*values: Any) -> Backend:
    """JAX if any array among the values is one of JAX's, and otherwise NumPy and SciPy."""
    for value in values:
        if isinstance(value, Distribution):
            if backend_of(*vars(value).values()) is _JAX:
                return _JAX
        elif type(value) is not np.ndarray and isinstance(value, jax.Array):
            return _JAX
    return _NUMPY


class Distribution(struct.PyTreeNode):
    """Independent distributions, one for each element of an array.

    A subclass is a frozen dataclass and a pytree, whose arrays all begin with the axes of `mean`.
    It defines `mean`, `std`, `log_prob` and `cdf`; the rest follows from those.
    """

    @property
    def mean(self) -> Any:
        raise NotImplementedError

    @property
    def std(self) -> Any:
        """The standard deviation."""
        raise NotImplementedError

    def log_prob(self, y: Any) -> Any:
        """The log-density of each y, in nats."""
        raise NotImplementedError

    def cdf(self, y: Any) -> Any:
        """The chance of a value of at most y."""
        raise NotImplementedError

    def quantile(self, level: Any) -> Any:
        """The value that y stays below with probability `level`."""
        if backend_of(self, level).numpy is np:
            shape = self.mean.shape
            flat = jax.tree.map(lambda part: part.reshape(-1, *part.shape[len(shape) :]), self)
            low, high, levels = (
                np.broadcast_to(part, shape).ravel() for part in (*self._bracket(level), level)
            )
            found = by_false_position(lambda which, y: flat.take(which).cdf(y), levels, low, high)
            return found.reshape(shape)
        fixed = jax.lax.stop_gradient(self)
        root = jax.lax.stop_gradient(by_bisection(fixed.cdf, level, *fixed._bracket(level)))
        # The search has no gradient. This term is 0, and has that of the implicit function.
        excess = self.cdf(root) - level
        density = jnp.exp(fixed.log_prob(root)).clip(1e-30)
        return root - (excess - jax.lax.stop_gradient(excess)) / density

    def _bracket(self, level: Any) -> tuple[Any, Any]:
        """Bounds on a quantile, from Cantelli's inequality."""
        odds = (level / (1 - level)) ** 0.5
        return self.mean - self.std / odds, self.mean + self.std * odds

    def sample(self, random: Any) -> Any:
        """One draw of each element, from a NumPy generator or a JAX key."""
        return self.quantile(_uniform(random, self.mean.shape))

    def crps(self, y: Any) -> Any:
        """The continuous ranked probability score: the integral of (cdf − a step at y)²."""
        return self.crps_between(y, -np.inf, np.inf)

    def crps_between(self, y: Any, low: Any, high: Any) -> Any:
        """The part of that integral between two bounds, which hold y."""
        return sum(weight * miss**2 for _, weight, miss in self._quadrature(y, low, high))

    def clipped_moments(self, low: Any, high: Any) -> tuple[Any, Any]:
        """The mean and variance of y once it is clipped to two bounds."""
        centre, shift, square = self.mean.clip(low, high), 0.0, 0.0
        for y, weight, miss in self._quadrature(centre, low, high):
            shift, square = shift - weight * miss, square - 2 * weight * miss * (y - centre)
        return centre + shift, square - shift**2

    def _quadrature(self, y: Any, low: Any, high: Any) -> Iterator[tuple[Any, Any, Any]]:
        """Values between the bounds, their weights, and the cdf there less a step at y."""
        xp, mean, std = backend_of(self, y).numpy, self.mean, self.std
        at_y, first, last = (
            xp.arcsinh(((v - mean) / std).clip(-1e30, 1e30)) for v in (y, low, high)
        )
        first, last = xp.maximum(first, at_y.clip(max=-_REACH)), xp.minimum(last, at_y.clip(_REACH))
        # Each side of y is smooth, and is integrated on its own.
        for end, step in [(first, 0), (last, 1)]:
            for node, weight in zip(_NODES.tolist(), _NODE_WEIGHTS.tolist(), strict=True):
                u = at_y + (end - at_y) * (node + 1) / 2
                value = mean + std * xp.sinh(u)
                yield value, weight * abs(end - at_y) / 2 * std * xp.cosh(u), self.cdf(value) - step

    def log_tail(self, y: Any, side: Any) -> Any:
        """The logarithm of the chance of a value below y, or where `side` is −1, above it."""
        return backend_of(self, y).numpy.log(((side < 0) + side * self.cdf(y)).clip(1e-30))

    def rescaled(self, shift: Any, factor: Any) -> "Distribution":
        """That of `shift + factor * y`, for a positive factor."""
        ones = backend_of(self).numpy.ones_like(self.mean)
        return Rescaled(self, shift * ones, factor * ones)

    def blurred(self, variance: Any) -> "Distribution":
        """With the same mean, and this much more variance."""
        factor = (1 + variance / self.std**2) ** 0.5
        return self.rescaled(self.mean * (1 - factor), factor)

    def take(self, index: Any) -> Self:
        """The elements at an index into the leading axes."""
        return jax.tree.map(lambda part: part[index], self)


def concatenate(parts: Sequence[Distribution]) -> Distribution:
    """NumPy distributions of one kind, along their first axis."""
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def _uniform(random: Any, shape: tuple[int, ...]) -> Any:
    if isinstance(random, np.random.Generator):
        return random.uniform(1e-12, 1 - 1e-12, shape)
    return jax.random.uniform(random, shape, jnp.float32, 1e-7, 1 - 1e-7)


class Gaussian(Distribution):
    """With mean `loc` and standard deviation `scale`."""

    loc: Any
    scale: Any

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def std(self) -> Any:
        return self.scale

    def log_prob(self, y: Any) -> Any:
        log = backend_of(self).numpy.log
        return -(((y - self.loc) / self.scale) ** 2) / 2 - log(self.scale) - _LOG_ROOT_TWO_PI

    def cdf(self, y: Any) -> Any:
        return backend_of(self, y).special.ndtr((y - self.loc) / self.scale)

    def quantile(self, level: Any) -> Any:
        return self.loc + self.scale * backend_of(level).special.ndtri(level)

    def log_tail(self, y: Any, side: Any) -> Any:
        return backend_of(self, y).special.log_ndtr(side * (y - self.loc) / self.scale)

    def clipped_moments(self, low: Any, high: Any) -> tuple[Any, Any]:
        xp, special = backend_of(self)
        a, b = (((bound - self.loc) / self.scale).clip(-30, 30) for bound in (low, high))
        below, above = special.ndtr(a), special.ndtr(-b)
        at_a, at_b = (xp.exp(-(z**2) / 2 - _LOG_ROOT_TWO_PI) for z in (a, b))
        mean = a * below + b * above + at_a - at_b
        inside = 1 - below - above + a * at_a - b * at_b
        variance = a**2 * below + b**2 * above + inside - mean**2
        return (self.loc + self.scale * mean).clip(low, high), self.scale**2 * variance

    def distance_to(self, y: Any) -> Any:
        """The mean of |Y − y|."""
        xp, special = backend_of(self, y)
        z = (y - self.loc) / self.scale
        return self.scale * (
            z * special.erf(z / 2**0.5) + 2 * xp.exp(-(z**2) / 2 - _LOG_ROOT_TWO_PI)
        )

    def crps(self, y: Any) -> Any:
        return self.distance_to(y) - self.scale / np.pi**0.5

    def rescaled(self, shift: Any, factor: Any) -> Distribution:
        return Gaussian(shift + factor * self.loc, factor * self.scale)

    def blurred(self, variance: Any) -> Distribution:
        return Gaussian(self.loc, (self.scale**2 + variance) ** 0.5)


class StudentT(Distribution):
    """Heavy tails: Student's t with `df` degrees of freedom, over 2, at `loc` and `scale`."""

    loc: Any
    scale: Any
    df: Any

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def std(self) -> Any:
        return self.scale * (self.df / (self.df - 2)) ** 0.5

    def _log_peak(self, df: Any) -> Any:
        """The log-density at the centre, for a scale of 1."""
        xp, special = backend_of(self)
        return special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - xp.log(np.pi * df) / 2

    def log_prob(self, y: Any) -> Any:
        xp, z = backend_of(self, y).numpy, (y - self.loc) / self.scale
        fall = (self.df + 1) / 2 * xp.log1p(z**2 / self.df)
        return self._log_peak(self.df) - fall - xp.log(self.scale)

    def cdf(self, y: Any) -> Any:
        if backend_of(self, y).numpy is np:
            return scipy.special.stdtr(self.df, (y - self.loc) / self.scale)
        side = jnp.where(y < self.loc, 1, -1)
        return (side < 0) + side * jnp.exp(self.log_tail(y, side))

    def log_tail(self, y: Any, side: Any) -> Any:
        z = side * (y - self.loc) / self.scale
        if backend_of(self, y).numpy is np:
            return np.log(scipy.special.stdtr(self.df, z).clip(1e-300))
        # JAX's incomplete beta function has no gradient in df. With z = −√df·cot θ the density is
        # a power of sin θ, which a few nodes integrate.
        angle = jnp.arctan2(self.df**0.5, -z.clip(-1e18, 1e18))
        sines = jnp.sin(angle[..., None] * (_NODES + 1).astype(np.float32) / 2)
        terms = (self.df[..., None] - 1) * jnp.log(sines) + np.log(_NODE_WEIGHTS, dtype=np.float32)
        return self._log_peak(self.df) + jnp.log(self.df**0.5 * angle / 2) + _log_sum_exp(terms)

    def quantile(self, level: Any) -> Any:
        if backend_of(self, level).numpy is np:
            return self.loc + self.scale * scipy.special.stdtrit(self.df, level)
        return super().quantile(level)

    def crps(self, y: Any) -> Any:
        xp, df, z = backend_of(self, y).numpy, self.df, (y - self.loc) / self.scale
        density = self.scale * xp.exp(self.log_prob(y))
        to_y = z * (2 * self.cdf(y) - 1) + 2 * density * (df + z**2) / (df - 1)
        ratio = xp.exp(2 * self._log_peak(df) - self._log_peak(2 * df - 1))
        return self.scale * (to_y - 2 * df**1.5 * ratio / ((df - 1) * (2 * df - 1) ** 0.5))

    def rescaled(self, shift: Any, factor: Any) -> Distribution:
        return StudentT(shift + factor * self.loc, factor * self.scale, self.df)


class Mixture(Distribution):
    """Of `components` along their last axis, whose weights, `exp(log_weights)`, sum to 1."""

    log_weights: Any
    components: Distribution

    @classmethod
    def over_first_axis(cls, parts: Distribution, log_weights: Any = None) -> Distribution:
        """Of the parts along the first axis, such as a latent model's samples; by default equal."""
        (count, *shape), xp = parts.mean.shape, backend_of(parts).numpy
        if count == 1:
            return parts.take(0)
        if log_weights is None:
            log_weights = xp.full((count, *shape), -np.log(count), parts.mean.dtype)
        mixed = jax.tree.map(lambda part: xp.moveaxis(part, 0, len(shape)), cls(log_weights, parts))
        if not isinstance(inner := mixed.components, Mixture):
            return mixed
        flat = cls(mixed.log_weights[..., None] + inner.log_weights, inner.components)
        return jax.tree.map(
            lambda part: part.reshape(*shape, -1, *part.shape[len(shape) + 2 :]), flat
        )

    def _weights(self) -> Any:
        # Weights that were rounded to float32 would shift a mean of 1e9 by hundreds.
        weights = backend_of(self).numpy.exp(self.log_weights)
        return weights / weights.sum(-1, keepdims=True)

    def average(self, values: Any) -> Any:
        """Of a value for each component."""
        return (self._weights() * values).sum(-1)

    def _each(self, values: Any) -> Any:
        """The same for every component."""
        return values[..., None] if np.ndim(values) else values

    @property
    def mean(self) -> Any:
        return self.average(self.components.mean)

    @property
    def std(self) -> Any:
        offsets = self.components.mean - self.mean[..., None]
        return self.average(self.components.std**2 + offsets**2) ** 0.5

    def log_prob(self, y: Any) -> Any:
        return _log_sum_exp(self.log_weights + self.components.log_prob(self._each(y)))

    def cdf(self, y: Any) -> Any:
        return self.average(self.components.cdf(self._each(y)))

    def log_tail(self, y: Any, side: Any) -> Any:
        each = self.components.log_tail(self._each(y), self._each(side))
        return _log_sum_exp(self.log_weights + each)

    def clipped_moments(self, low: Any, high: Any) -> tuple[Any, Any]:
        means, variances = self.components.clipped_moments(self._each(low), self._each(high))
        mean = self.average(means)
        return mean, self.average(variances + (means - mean[..., None]) ** 2)

    def _bracket(self, level: Any) -> tuple[Any, Any]:
        each = self.components.quantile(self._each(level))
        return each.min(-1), each.max(-1)

    def sample(self, random: Any) -> Any:
        xp = backend_of(self, random).numpy
        choice, level = _uniform(random, (2, *self.log_weights.shape[:-1], 1))
        chosen = (self._weights().cumsum(-1)[..., :-1] < choice).sum(-1, keepdims=True)
        return xp.take_along_axis(self.components.quantile(level), chosen, -1)[..., 0]

    def crps(self, y: Any) -> Any:
        """For Gaussians, E|Y − y| − E|Y − Y′|/2 has a closed form."""
        parts, xp = self.components, backend_of(self, y).numpy
        if not isinstance(parts, Gaussian):
            return super().crps(y)
        weights = self._weights()
        half_between = (weights**2 * parts.scale).sum(-1) / np.pi**0.5
        for last in range(1, weights.shape[-1]):
            earlier, own = parts.take(np.s_[..., :last]), parts.take(np.s_[..., last, None])
            gaps = Gaussian(earlier.loc, xp.hypot(earlier.scale, own.scale)).distance_to(own.loc)
            half_between += weights[..., last] * (weights[..., :last] * gaps).sum(-1)
        return self.average(parts.distance_to(self._each(y))) - half_between

    def rescaled(self, shift: Any, factor: Any) -> Distribution:
        return Mixture(
            self.log_weights, self.components.rescaled(*map(self._each, (shift, factor)))
        )

    def blurred(self, variance: Any) -> Distribution:
        return Mixture(self.log_weights, self.components.blurred(self._each(variance)))


def _log_sum_exp(values: Any) -> Any:
    if isinstance(values, jax.Array):
        return jax.nn.logsumexp(values, -1)
    with np.errstate(invalid="ignore"):
        return np.logaddexp.reduce(values, -1)


class Rescaled(Distribution):
    """That of `shift + factor * base`, for a distribution that has no simpler way."""

    base: Distribution
    shift: Any
    factor: Any

    @property
    def mean(self) -> Any:
        return self.shift + self.factor * self.base.mean

    @property
    def std(self) -> Any:
        return self.factor * self.base.std

    def _undone(self, y: Any) -> Any:
        return (y - self.shift) / self.factor

    def log_prob(self, y: Any) -> Any:
        return self.base.log_prob(self._undone(y)) - backend_of(self).numpy.log(self.factor)

    def cdf(self, y: Any) -> Any:
        return self.base.cdf(self._undone(y))

    def quantile(self, level: Any) -> Any:
        return self.shift + self.factor * self.base.quantile(level)

    def sample(self, random: Any) -> Any:
        return self.shift + self.factor * self.base.sample(random)

    def crps(self, y: Any) -> Any:
        return self.factor * self.base.crps(self._undone(y))
