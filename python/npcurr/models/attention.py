"""Attention to the context, biased by the distance in x."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from npcurr.models.layers import Dense

HEADS = 4
_HIDDEN = -1e9


@jax.custom_vjp
def _softmax_times(logits: jax.Array, values: jax.Array) -> jax.Array:
    """softmax(logits) @ values, with the sums along rows done by the same matrix product."""
    return _softmax_times_forward(logits, values)[0]


def _with_ones(values: jax.Array) -> jax.Array:
    return jnp.concatenate([values, jnp.ones_like(values[..., :1])], -1)


def _softmax_times_forward(logits: jax.Array, values: jax.Array) -> tuple[jax.Array, tuple]:
    weights = jnp.exp(logits - logits.max(-1, keepdims=True))
    sums = weights @ _with_ones(values)
    total = sums[..., -1:]
    out = sums[..., :-1] / total
    return out, (weights, values, out, total)


def _softmax_times_backward(saved: tuple, grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    weights, values, out, total = saved
    grad = grad / total
    centred = jnp.concatenate([grad, -(grad * out).sum(-1, keepdims=True)], -1)
    return weights * (centred @ _with_ones(values).mT), weights.mT @ grad


_softmax_times.defvjp(_softmax_times_forward, _softmax_times_backward)


class ContextAttention(nn.Module):
    """Each query attends to the context alone, so no target affects another.

    A head looks around the query's own x, through a Gaussian window whose width and offset the
    query chooses, and reports where it looked as well as what it saw.
    """

    @nn.compact
    def __call__(
        self,
        queries: jax.Array,
        query_x: jax.Array,
        context: jax.Array,
        context_x: jax.Array,
        present: jax.Array,
    ) -> jax.Array:
        width, x_width = queries.shape[-1], query_x.shape[-1]
        size = width // HEADS

        def heads(h: jax.Array) -> jax.Array:
            return h.reshape(*h.shape[:2], HEADS, -1).swapaxes(1, 2)

        query = heads(Dense(width, 0.5, name="query")(queries))
        key, value = jnp.split(heads(Dense(2 * width, name="key_value")(context)), 2, -1)
        log_gain, offset = jnp.split(
            heads(Dense(2 * HEADS * x_width, 0.1, name="window")(queries)), 2, -1
        )
        log_gain = jnp.minimum(log_gain + jnp.linspace(-0.5, 2.5, HEADS)[:, None, None], 5.0)
        gain = jnp.exp(log_gain)
        offset = offset + jnp.array([0.0, 0.5, -0.5, 0.0])[:, None, None]

        # −(gain·(x′ − x) − offset)², less what is the same for every x′, is a dot product too.
        ours, theirs = query_x[:, None], jnp.repeat(context_x[:, None], HEADS, 1)
        hidden = jnp.repeat(jnp.where(present, 0.0, _HIDDEN)[:, None, :, None], HEADS, 1)
        query = [
            query / size**0.5,
            2 * gain * (gain * ours + offset),
            -(gain**2),
            jnp.ones_like(gain[..., :1]),
        ]
        logits = (
            jnp.concatenate(query, -1) @ jnp.concatenate([key, theirs, theirs**2, hidden], -1).mT
        )
        seen = _softmax_times(logits, jnp.concatenate([value, theirs], -1))

        where = jnp.arcsinh(gain * (seen[..., size:] - ours))
        found = jnp.concatenate([seen[..., :size], where], -1).swapaxes(1, 2)
        found = jnp.where(present.any(-1)[:, None, None], found.reshape(*queries.shape[:2], -1), 0)
        return Dense(width, 0.5, name="out")(found)
