"""Layers that the models share.

LayerNorm's sums along rows are written as matrix products, which XLA runs faster on a CPU.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

_NORM_EPSILON = 1e-6
_LEAK = 0.01
_CENTRED = "centred"
HAND_GRADIENTS_PAY = jax.__version_info__ < (0, 12)
"""From that release on, XLA's own are as fast or faster: see benches/gradients.py."""


def _row_means(rows: jax.Array, weights: jax.Array | None = None) -> jax.Array:
    width = rows.shape[1]
    return (rows @ (jnp.ones(width, rows.dtype) if weights is None else weights))[:, None] / width


def _affine_plainly(rows: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    return rows @ kernel + bias


def _affine_forward(rows: jax.Array, kernel: jax.Array, bias: jax.Array) -> Any:
    return _affine_plainly(rows, kernel, bias), (rows, kernel)


def _affine_backward(saved: Any, grad: jax.Array) -> Any:
    rows, kernel = saved
    if grad.shape[1] < rows.shape[1]:
        # Transposing is slow, so the narrower factor takes it. XLA would swap them back.
        kernel_grad = jax.lax.optimization_barrier(grad.T @ rows).T
    else:
        kernel_grad = rows.T @ grad
    return grad @ kernel.T, kernel_grad, grad.sum(0)


_affine_by_hand = jax.custom_vjp(_affine_plainly)
_affine_by_hand.defvjp(_affine_forward, _affine_backward)
_affine = _affine_by_hand if HAND_GRADIENTS_PAY else _affine_plainly


def _map_last_axis(h: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    return _affine(h.reshape(-1, h.shape[-1]), kernel, bias).reshape(*h.shape[:-1], len(bias))


def _normalise_forward(rows: jax.Array, scale: jax.Array, shift: jax.Array, leaky: bool) -> Any:
    inverse_rms = jax.lax.rsqrt(_row_means(rows * rows) + _NORM_EPSILON)
    out = rows * inverse_rms * scale + shift
    if leaky:
        # A select is faster than `maximum`, which must also pass NaN on.
        out = jnp.where(out >= 0, out, _LEAK * out)
    return out, (rows, inverse_rms, scale, out)


def _normalise_backward(leaky: bool, saved: Any, grad: jax.Array) -> Any:
    rows, inverse_rms, scale, out = saved
    if leaky:
        grad = jnp.where(out >= 0, grad, _LEAK * grad)
    product = grad * rows
    along_rows = _row_means(product, scale) * inverse_rms * inverse_rms
    rows_grad = inverse_rms * (grad * scale - rows * along_rows)
    return rows_grad, inverse_rms[:, 0] @ product, grad.sum(0)


def _normalise_plainly(rows: jax.Array, scale: jax.Array, shift: jax.Array, leaky: bool) -> Any:
    """LayerNorm of rows whose mean is already 0, then optionally a leaky ReLU."""
    return _normalise_forward(rows, scale, shift, leaky)[0]


_normalise_by_hand = jax.custom_vjp(_normalise_plainly, nondiff_argnums=(3,))
_normalise_by_hand.defvjp(_normalise_forward, _normalise_backward)
_normalise = _normalise_by_hand if HAND_GRADIENTS_PAY else _normalise_plainly


def _centred(weights: jax.Array) -> jax.Array:
    return weights - weights.mean(-1, keepdims=True)


def with_centred_weights(variables: Mapping[str, Any]) -> dict[str, Any]:
    """With a further collection, from which each `Unit` takes its weights ready centred.

    A unit otherwise centres them itself, and nothing else reads the collection, so this changes no
    answer. It saves doing the same for each slice of a batch, and for each prediction.
    """
    flat = flatten_dict(variables["params"])
    wanted = [key for key in flat if key[-1] in ("kernel", "bias") and (*key[:-1], "shift") in flat]
    return {**variables, _CENTRED: unflatten_dict({key: _centred(flat[key]) for key in wanted})}


def lecun_normal(key: jax.Array, shape: tuple[int, int], gain: float = 1.0) -> jax.Array:
    return gain * nn.initializers.lecun_normal()(key, shape)


class Dense(nn.Module):
    """An affine map of the last axis."""

    width: int
    gain: float = 1.0
    """Scales the initial kernel."""

    @nn.compact
    def __call__(self, h: jax.Array) -> jax.Array:
        kernel = self.param("kernel", lecun_normal, (h.shape[-1], self.width), self.gain)
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        return _map_last_axis(h, kernel, bias)


class LayerNorm(nn.Module):
    @nn.compact
    def __call__(self, h: jax.Array) -> jax.Array:
        rows = h.reshape(-1, h.shape[-1])
        scale = self.param("scale", nn.initializers.ones, rows.shape[1:])
        shift = self.param("shift", nn.initializers.zeros, rows.shape[1:])
        return _normalise(rows - _row_means(rows), scale, shift, False).reshape(h.shape)


class Unit(nn.Module):
    """Dense, LayerNorm and leaky ReLU.

    Centring the weights centres every output, and saves two passes over the activations.
    """

    width: int
    kink_range: float = 0.0
    """Each output starts with its kink at a random input within this distance of 0.

    With zero biases, LayerNorm of w·x for a scalar x shows only the sign of x, and training stalls.
    """

    @nn.compact
    def __call__(self, h: jax.Array, shared: jax.Array | None = None) -> jax.Array:
        """With `shared`, the input is [shared, h], and each is multiplied before they broadcast."""
        first = 0 if shared is None else shared.shape[-1]
        kernel = self.param("kernel", lecun_normal, (first + h.shape[-1], self.width))

        def initial_bias(key: jax.Array) -> jax.Array:
            if not self.kink_range:
                return jnp.zeros(self.width)
            kinks = jax.random.uniform(key, kernel.shape, minval=-1, maxval=1) * self.kink_range
            return -(kernel * kinks).sum(0)

        bias = self.param("bias", initial_bias)
        if self.has_variable(_CENTRED, "kernel"):
            kernel, bias = (self.get_variable(_CENTRED, name) for name in ("kernel", "bias"))
        else:
            kernel, bias = _centred(kernel), _centred(bias)
        h = _map_last_axis(h, kernel[first:], bias)
        if shared is not None:
            h = h + _map_last_axis(shared, kernel[:first], jnp.zeros_like(bias))
        scale = self.param("scale", nn.initializers.ones, (self.width,))
        shift = self.param("shift", nn.initializers.zeros, (self.width,))
        return _normalise(h.reshape(-1, self.width), scale, shift, True).reshape(h.shape)


class Units(nn.Module):
    """Units in a row. `kink_range` and `shared` apply to the first, which sees the raw input."""

    widths: Sequence[int]
    kink_range: float = 0.0

    @nn.compact
    def __call__(self, h: jax.Array, shared: jax.Array | None = None) -> jax.Array:
        h = Unit(self.widths[0], self.kink_range, name="unit0")(h, shared)
        for index, width in enumerate(self.widths[1:], start=1):
            h = Unit(width, name=f"unit{index}")(h)
        return h


def std_from(raw: jax.Array, cap: float) -> jax.Array:
    """A standard deviation from an unbounded number."""
    return jnp.minimum(nn.softplus(1 + raw) + 1e-4, cap)


def with_presence(y: jax.Array, observed: jax.Array) -> jax.Array:
    """y as a network's input. With several outputs, flags tell a missing value from a zero."""
    y = jnp.where(observed, y, 0)
    return y if y.shape[-1] == 1 else jnp.concatenate([y, ~observed], axis=-1)


def masked_means(h: jax.Array, masks: jax.Array) -> jax.Array:
    """[tasks, k, width] means of h [tasks, points, width] under masks [tasks, k, points]."""
    return (masks / masks.sum(-1, keepdims=True).clip(1)).astype(h.dtype) @ h


def squared_distances(first: jax.Array, second: jax.Array) -> jax.Array:
    """[tasks, n, m], between x of [tasks, n, width] and of [tasks, m, width]."""
    # A sum along a short last axis would keep XLA from vectorising.
    gaps = (first[:, :, None, axis] - second[:, None, :, axis] for axis in range(first.shape[-1]))
    return functools.reduce(jnp.add, map(jnp.square, gaps))


@jax.custom_jvp
def least(values: jax.Array) -> jax.Array:
    """Along the last axis. The gradient of `min` looks for the values that equal it, and is NaN
    if XLA works them out again with other rounding."""
    return values.min(-1)


@least.defjvp
def _least_slope(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    place = primals[0].argmin(-1, keepdims=True)
    value, slope = (jnp.take_along_axis(part[0], place, -1)[..., 0] for part in (primals, tangents))
    return value, slope
