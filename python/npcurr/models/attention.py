"""Attention to the context, biased by the distance in x."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from npcurr.models.layers import HAND_GRADIENTS_PAY, Dense

HEADS = 4
_HIDDEN = -1e9
_PAIRS_AT_ONCE = 2**16


def _attend_plainly(query: jax.Array, key: jax.Array, value: jax.Array) -> jax.Array:
    """softmax(query @ key.T) @ value, with the sums along rows done by the same matrix product."""
    return _attend_forward(query, key, value)[0]


def _with_ones(value: jax.Array) -> jax.Array:
    return jnp.concatenate([value, jnp.ones_like(value[..., :1])], -1)


def _attend_forward(query: jax.Array, key: jax.Array, value: jax.Array) -> tuple[jax.Array, tuple]:
    logits = query @ key.mT
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
    sums = weights @ _with_ones(value)
    total = sums[..., -1:]
    out = sums[..., :-1] / total
    return out, (query, key, value, weights, out, total)


def _transposed_times(large: jax.Array, narrow: jax.Array) -> jax.Array:
    """large.T @ narrow. XLA would fold the transpose into the product, which slows it."""
    return jax.lax.optimization_barrier(jax.lax.optimization_barrier(narrow.mT) @ large).mT


def _attend_backward(saved: tuple, grad: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    query, key, value, weights, out, total = saved
    grad = grad / total
    centred = jnp.concatenate([grad, -(grad * out).sum(-1, keepdims=True)], -1)
    logits = weights * (centred @ _with_ones(value).mT)
    return logits @ key, _transposed_times(logits, query), _transposed_times(weights, grad)


_attend_by_hand = jax.custom_vjp(_attend_plainly)
_attend_by_hand.defvjp(_attend_forward, _attend_backward)
_attend = _attend_by_hand if HAND_GRADIENTS_PAY else _attend_plainly


def _attend_in_blocks(query: jax.Array, key: jax.Array, value: jax.Array) -> jax.Array:
    """With many points, a few queries at a time, so that memory is not quadratic in them."""
    count, size = query.shape[2], max(1, _PAIRS_AT_ONCE // key.shape[2])
    if count <= size:
        return _attend(query, key, value)
    padded = jnp.pad(query, ((0, 0), (0, 0), (0, -count % size), (0, 0)))
    blocks = jnp.moveaxis(padded.reshape(*query.shape[:2], -1, size, query.shape[3]), 2, 0)
    seen = jnp.moveaxis(jax.lax.map(lambda block: _attend(block, key, value), blocks), 0, 2)
    return seen.reshape(*query.shape[:2], -1, seen.shape[-1])[:, :, :count]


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
        log_gain = jnp.minimum(
            log_gain + jnp.linspace(-0.5, 2.5, HEADS, dtype=jnp.float32)[:, None, None], 5.0
        )
        gain = jnp.exp(log_gain)
        offset = offset + jnp.array([0.0, 0.5, -0.5, 0.0], jnp.float32)[:, None, None]

        # −(gain·(x′ − x) − offset)², less what is the same for every x′, is a dot product too.
        ours, theirs = query_x[:, None], jnp.repeat(context_x[:, None], HEADS, 1)
        hidden = jnp.repeat(jnp.where(present, 0.0, _HIDDEN)[:, None, :, None], HEADS, 1)
        extended = [
            query / size**0.5,
            2 * gain * (gain * ours + offset),
            -(gain**2),
            jnp.ones_like(gain[..., :1]),
        ]
        seen = _attend_in_blocks(
            jnp.concatenate(extended, -1),
            jnp.concatenate([key, theirs, theirs**2, hidden], -1),
            jnp.concatenate([value, theirs], -1),
        )

        def merged(h: jax.Array) -> jax.Array:
            return h.swapaxes(1, 2).reshape(*queries.shape[:2], -1)

        # Where each head looked, in widths of its window, levelling off when that is far away.
        where = merged(gain * (seen[..., size:] - ours))
        where = where * jax.lax.rsqrt(1 + where**2 / 9)
        found = Dense(width, 0.5, name="what")(merged(seen[..., :size])) + Dense(
            width, 0.15, name="where"
        )(where)
        return found * present.any(-1)[:, None, None]
