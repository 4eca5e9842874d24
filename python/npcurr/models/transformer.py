"""`tnp`: a Transformer Neural Process (Nguyen and Grover, 2022) with a diagonal Gaussian output."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from npcurr.models.attention import ContextAttention
from npcurr.models.base import Output, point_masks
from npcurr.models.layers import Dense, LayerNorm, spread
from npcurr.tasks import Tasks

_LEAST_CONTEXT_SPREAD = 0.2


class Layer(nn.Module):
    """Attention and a gated feed-forward network, for the last `keep` points."""

    @nn.compact
    def __call__(self, h: jax.Array, tasks: Tasks, keep: int) -> jax.Array:
        normal = LayerNorm(name="attention_norm")(h)
        h = h[:, -keep:] + ContextAttention(name="attention")(
            normal[:, -keep:],
            tasks.x[:, -keep:],
            tasks.context_of(normal),
            tasks.context_of(tasks.x),
            tasks.context_mask.any(-1),
        )
        width, normal = h.shape[-1], LayerNorm(name="mix_norm")(h)
        # The gate multiplies features, as interpolation multiplies slopes by distances.
        gate, value = (Dense(3 * width // 2, name=name)(normal) for name in ("gate", "value"))
        return h + Dense(width, 0.5, name="mix")(nn.silu(gate) * value)


class TransformerProcess(nn.Module):
    width: int
    depth: int
    max_std: float
    latent_width = 0

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Output:
        # y is measured from the context's own mean and spread, and those are inputs too.
        given, _ = point_masks(tasks)
        count = given.sum(1, keepdims=True)
        centre = jnp.where(given, tasks.y, 0).sum(1, keepdims=True) / count.clip(1)
        y = jnp.where(given, tasks.y - centre, 0)
        scale = jnp.sqrt(
            ((y**2).sum(1, keepdims=True) + _LEAST_CONTEXT_SPREAD**2) / count.clip(1)
            + _LEAST_CONTEXT_SPREAD**2
        )
        features = [
            y / scale,
            given,
            *jnp.broadcast_arrays(y, centre, jnp.log(scale), jnp.log1p(count) - 3)[1:],
        ]
        h = Dense(self.width, name="embed")(jnp.concatenate([0.3 * tasks.x, *features], -1))

        for index in range(self.depth):
            # Nothing reads the context's rows after the last layer.
            keep = tasks.target_mask.shape[1] if index == self.depth - 1 else h.shape[1]
            h = Layer(name=f"layer{index}")(h, tasks, keep)
        out = Dense(2 * y.shape[-1], 0.1, name="head")(LayerNorm(name="norm")(h))
        mean, raw_std = jnp.split(out[None], 2, -1)
        return Output(
            centre + scale * mean,
            jnp.minimum(scale * spread(2 * raw_std - 1, jnp.inf), self.max_std),
        )
