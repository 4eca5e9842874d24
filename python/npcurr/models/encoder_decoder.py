"""The theses' encoder, latent and decoder, from which `np`, `cnp` and `anp` are built."""

from typing import Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from npcurr.errors import InputError
from npcurr.models.base import check_size
from npcurr.models.distributions import Distribution
from npcurr.models.heads import GaussianHead, Head
from npcurr.models.layers import (
    Dense,
    LayerNorm,
    Unit,
    Units,
    masked_means,
    std_from,
    with_presence,
)
from npcurr.tasks import Tasks


class Initialisation(NamedTuple):
    kink_range: float
    """See `Unit`."""
    latent_offset: float
    """The first bias of the latent's raw std. Loud noise at first drowns the context."""
    head_gain: float


_INITIALISATIONS = {
    "published": Initialisation(0.0, 0.0, 1.0),
    "tuned": Initialisation(1.5, -4.0, 0.1),
}


class Encoding(NamedTuple):
    x: jax.Array
    """[tasks, points, width]"""
    pairs: jax.Array
    """[tasks, C or points, width]"""
    means: jax.Array
    """[tasks, 1 or 2, width]: over the context, then if asked for over context and targets"""


class Encoder(nn.Module):
    width: int
    initialisation: Initialisation
    counts_context: bool

    @nn.compact
    def __call__(self, tasks: Tasks, with_targets: bool) -> Encoding:
        widths, kink_range = [self.width] * 2, self.initialisation.kink_range
        embedded_x = Units(widths, kink_range, name="embed_x")(tasks.x)
        if with_targets:
            # Each point is embedded once; the two summaries are two means of the same rows.
            context, target = tasks.point_masks()
            masks, known_x, y = [context, context | target], embedded_x, tasks.y
        else:
            masks = [tasks.context_mask]
            known_x, y = tasks.context_of(embedded_x), tasks.context_of(tasks.y)
        embedded_y = Units(widths, kink_range, name="embed_y")(with_presence(y, masks[-1]))
        pairs = Units(widths, name="embed_pair")(jnp.concatenate([known_x, embedded_y], -1))
        present = jnp.stack(masks, axis=1).any(-1)
        means = masked_means(pairs, present)
        if self.counts_context:
            # Each of these levels off, so a larger context than any in training is no surprise.
            count = present.sum(-1, keepdims=True).astype(means.dtype)
            scarcity = [(1 + count) ** -0.5, 4 / (4 + count), 16 / (16 + count)]
            means += Dense(self.width, 0.5, name="count")(jnp.concatenate(scarcity, -1))
        return Encoding(embedded_x, pairs, means)


class Latent(nn.Module):
    """From an encoding's means to [sample, mean], [samples, tasks, 1, width], and the KL term."""

    initialisation: Initialisation
    max_std: float

    @nn.compact
    def __call__(self, pooled: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        width = pooled.shape[-1]
        hidden = Unit(2 * width, name="hidden")(pooled)
        means, raw_stds = jnp.split(Dense(width, name="out")(hidden), 2, axis=-1)
        stds = std_from(raw_stds + self.initialisation.latent_offset, self.max_std)
        mean, std = means[:, -1], stds[:, -1]
        self.sow("intermediates", "gaussian", (mean, std))

        prior_mean, prior_std = jax.lax.stop_gradient((means[:, 0], stds[:, 0] + 1))
        squares = (std**2 + (mean - prior_mean) ** 2) / prior_std**2
        kl = (jnp.log(prior_std / std) + (squares - 1) / 2).sum(-1)
        return jnp.concatenate(jnp.broadcast_arrays(mean + std * noise, mean), -1)[:, :, None], kl


class Decoder(nn.Module):
    """From a task's summary and each target's features to a distribution."""

    depth: int
    initialisation: Initialisation
    max_std: float
    distribution: Head

    @nn.compact
    def __call__(self, summary: jax.Array, targets: jax.Array, y_width: int) -> Distribution:
        h = jnp.concatenate(jnp.broadcast_arrays(summary, targets), -1)
        for index in range(self.depth):
            block = Units([h.shape[-1]] * 2, name=f"block{index}")
            change = block(h) if index else block(targets, shared=summary)
            # The minus sign is the theses', and their weights depend on it.
            h = LayerNorm(name=f"norm{index}")(nn.leaky_relu(change - h))
        size = self.distribution.size
        raw = Dense(size * y_width, self.initialisation.head_gain, name="head")(h)
        return self.distribution(
            jnp.split(raw, size, -1), lambda loc, scale: (loc, std_from(scale, self.max_std))
        )


class EncoderDecoder(nn.Module):
    """The options that `ConditionalProcess`, `NeuralProcess` and `AttentiveProcess` share."""

    width: int = 64
    depth: int = 2
    distribution: Head = GaussianHead()
    max_std: float = float("inf")
    initialisation: Literal["tuned", "published"] = "tuned"
    counts_context: bool = True

    def __post_init__(self) -> None:
        check_size(self)
        if self.initialisation not in _INITIALISATIONS:
            raise InputError(f"initialisation must be one of {', '.join(_INITIALISATIONS)}")
        super().__post_init__()

    @property
    def _initialisation(self) -> Initialisation:
        return _INITIALISATIONS[self.initialisation]

    def _encode(self, tasks: Tasks, with_targets: bool) -> Encoding:
        encoder = Encoder(self.width, self._initialisation, self.counts_context, name="encoder")
        return encoder(tasks, with_targets)

    def _decode(self, summary: jax.Array, targets: jax.Array, tasks: Tasks) -> Distribution:
        options = (self.depth, self._initialisation, self.max_std, self.distribution)
        return Decoder(*options, name="decoder")(summary, targets, tasks.y.shape[-1])
