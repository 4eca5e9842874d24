"""The theses' encoder, latent and decoder, from which `np`, `cnp` and `anp` are built."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from npcurr.models.base import point_masks
from npcurr.models.layers import Dense, LayerNorm, Unit, Units, masked_means, spread, with_presence
from npcurr.tasks import Tasks


class Start(NamedTuple):
    """How a model's weights begin."""

    bias_spread: float
    """See `Unit`."""
    latent_offset: float
    """The first bias of the latent's raw spread. Loud noise at first drowns the context."""
    head_gain: float


STARTS = {"published": Start(0.0, 0.0, 1.0), "tuned": Start(1.5, -4.0, 0.1)}


class Encoding(NamedTuple):
    x: jax.Array
    """[tasks, points, width]"""
    pairs: jax.Array
    """[tasks, C or points, width]"""
    means: jax.Array
    """[tasks, 1 or 2, width]: over the context, then if asked for over context and targets"""


class Encoder(nn.Module):
    width: int
    start: Start

    @nn.compact
    def __call__(self, tasks: Tasks, with_targets: bool) -> Encoding:
        widths, bias_spread = [self.width] * 2, self.start.bias_spread
        embedded_x = Units(widths, bias_spread, name="embed_x")(tasks.x)
        if with_targets:
            # Each point is embedded once; the two summaries are two means of the same rows.
            context, target = point_masks(tasks)
            masks, known_x, y = [context, context | target], embedded_x, tasks.y
        else:
            masks = [tasks.context_mask]
            known_x, y = tasks.context_of(embedded_x), tasks.context_of(tasks.y)
        embedded_y = Units(widths, bias_spread, name="embed_y")(with_presence(y, masks[-1]))
        pairs = Units(widths, name="embed_pair")(jnp.concatenate([known_x, embedded_y], -1))
        return Encoding(embedded_x, pairs, masked_means(pairs, jnp.stack(masks, axis=1).any(-1)))


class Latent(nn.Module):
    """From an encoding's means to [sample, mean], [samples, tasks, 1, width], and the KL term."""

    start: Start
    max_std: float

    @nn.compact
    def __call__(self, pooled: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        width = pooled.shape[-1]
        hidden = Unit(2 * width, name="hidden")(pooled)
        means, raw_stds = jnp.split(Dense(width, name="out")(hidden), 2, axis=-1)
        stds = spread(raw_stds + self.start.latent_offset, self.max_std)
        mean, std = means[:, -1], stds[:, -1]
        self.sow("intermediates", "gaussian", (mean, std))

        prior_mean, prior_std = jax.lax.stop_gradient((means[:, 0], stds[:, 0] + 1))
        squares = (std**2 + (mean - prior_mean) ** 2) / prior_std**2
        kl = (jnp.log(prior_std / std) + (squares - 1) / 2).sum(-1)
        return jnp.concatenate(jnp.broadcast_arrays(mean + std * noise, mean), -1)[:, :, None], kl


class Decoder(nn.Module):
    """From a task's summary and each target's features to a mean and a standard deviation."""

    depth: int
    start: Start
    max_std: float

    @nn.compact
    def __call__(
        self, summary: jax.Array, targets: jax.Array, y_width: int
    ) -> tuple[jax.Array, jax.Array]:
        h = jnp.concatenate(jnp.broadcast_arrays(summary, targets), -1)
        for index in range(self.depth):
            block = Units([h.shape[-1]] * 2, name=f"block{index}")
            change = block(h) if index else block(targets, shared=summary)
            # The minus sign is the theses', and their weights depend on it.
            h = LayerNorm(name=f"norm{index}")(nn.leaky_relu(change - h))
        mean, raw_std = jnp.split(Dense(2 * y_width, self.start.head_gain, name="head")(h), 2, -1)
        return mean, spread(raw_std, self.max_std)
