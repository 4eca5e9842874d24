"""`tnp`: a Transformer Neural Process (Nguyen and Grover, 2022)."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from npcurr.errors import InputError
from npcurr.models.attention import ContextAttention
from npcurr.models.base import check_size
from npcurr.models.distributions import Distribution
from npcurr.models.heads import Head, MixtureHead
from npcurr.models.kriging import Kriged, krige
from npcurr.models.layers import Dense, LayerNorm, lecun_normal, std_from
from npcurr.tasks import Tasks

_LEAST_CONTEXT_STD = 0.2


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
    """`tnp`: a transformer whose tokens attend to the context alone. It predicts best.

    Each token starts from kriging: what a few Gaussian processes make of its nearest context.

    Args:
        width: Of each token, a multiple of 8.
        depth: The number of layers.
        distribution: The head, which decides the kind of distribution predicted.
        max_std: A cap on the predicted scale.
        largest_count: A larger context is taken to have this many points, so that the model does
            not grow ever surer with contexts larger than any that it trained on.
        neighbours: How many points of the context a token is kriged from; 0 for a plain
            transformer, which needs about 8 layers.
    """

    width: int = 32
    depth: int = 2
    distribution: Head = MixtureHead()
    max_std: float = float("inf")
    largest_count: float = 64
    neighbours: int = 12
    posterior = False

    def __post_init__(self) -> None:
        check_size(self)
        if not (isinstance(self.neighbours, int) and 0 <= self.neighbours <= 32):
            raise InputError(f"neighbours must be from 0 to 32, got {self.neighbours!r}")
        super().__post_init__()

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Distribution:
        # y is measured from the context's own mean and std, and those are inputs too.
        given, _ = tasks.point_masks()
        count = given.sum(1, keepdims=True).astype(jnp.float32)
        centre = jnp.where(given, tasks.y, 0).sum(1, keepdims=True) / count.clip(1)
        y = jnp.where(given, tasks.y - centre, 0)
        scale = jnp.sqrt(
            ((y**2).sum(1, keepdims=True) + _LEAST_CONTEXT_STD**2) / count.clip(1)
            + _LEAST_CONTEXT_STD**2
        )
        log_count = jnp.log1p(count.clip(max=self.largest_count)) - 3
        # A level far from any in training should look like the farthest, and no stranger.
        level = jnp.tanh(centre) if self.neighbours else centre
        features = [
            y / scale,
            given,
            *jnp.broadcast_arrays(y, level, jnp.log(scale), log_count)[1:],
        ]
        h = Dense(self.width, name="embed")(jnp.concatenate([0.3 * tasks.x, *features], -1))
        if self.neighbours:
            kriged = self._krige(tasks, y / scale)
            rows = kriged.features.reshape(-1, h.shape[0] * h.shape[1])
            kernel = self.param("embed_kriged", lecun_normal, (len(rows), self.width))
            h += (kernel.T @ rows).T.reshape(h.shape)

        for index in range(self.depth):
            # Nothing reads the context's rows after the last layer.
            keep = tasks.target_mask.shape[1] if index == self.depth - 1 else h.shape[1]
            h = Layer(name=f"layer{index}")(h, tasks, keep)

        size, h = self.distribution.size, LayerNorm(name="norm")(h)
        raw = Dense(size * y.shape[-1], 0.1, name="head")(h).reshape(*h.shape[:2], size, -1)
        if self.neighbours:
            mean, std, disagreements = (
                tasks.targets_of(jnp.moveaxis(part, (-2, -1), (0, 1))) for part in kriged[:3]
            )
            # Through these, the network weighs the kernels in its own way.
            gates = Dense(size * disagreements[0, 0].size, 0.03, name="gates")(h)
            gates = gates.reshape(*raw.shape[:3], *disagreements.shape[2:])
            raw += sum(jnp.moveaxis(gates * disagreements[:, :, None], 3, 0))

        def locate(raw_loc: jax.Array, raw_scale: jax.Array) -> tuple[jax.Array, jax.Array]:
            if self.neighbours:
                loc, spread = mean + std * raw_loc, std * jnp.exp(raw_scale.clip(-7, 7)) + 1e-4
            else:
                loc, spread = raw_loc, std_from(2 * raw_scale - 1, jnp.inf)
            return centre + scale * loc, jnp.minimum(scale * spread, self.max_std)

        return self.distribution(list(jnp.moveaxis(raw, 2, 0)[:, None]), locate)

    def _krige(self, tasks: Tasks, y: jax.Array) -> Kriged:
        """Each output on its own, along an axis before those of the tasks and the points."""
        of_output = partial(krige, tasks.x, neighbours=self.neighbours)
        return jax.vmap(of_output, -1, Kriged._make([0, 0, 1, 1]))(y, tasks.context_mask)
