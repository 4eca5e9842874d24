"""ScreenerNet (Kim and Choi, 2018), as Mihai adapted it: a second network weights each task."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from npcurr.bounds import Checked, Positive, Share
from npcurr.curricula.protocols import Outcome
from npcurr.models.layers import Dense, Units, masked_means, with_presence
from npcurr.tasks import Tasks

_ADAM = optax.adam(1e-3)


def errors(tasks: Tasks, mean: jax.Array, std: jax.Array) -> jax.Array:
    """Each task's mean of σ + |y − μ|/σ. The objective needs a positive error, which NLL is not."""
    return tasks.target_mean(std + jnp.abs(tasks.targets_of(tasks.y) - mean) / std)


def _context(tasks: Tasks) -> tuple[jax.Array, jax.Array]:
    x = jnp.where(tasks.context_mask.any(-1, keepdims=True), tasks.context_of(tasks.x), 0)
    return x, with_presence(tasks.context_of(tasks.y), tasks.context_mask)


class PublishedNetwork(nn.Module):
    """Depends on the order and number of the points, and its output can die at 0."""

    @nn.compact
    def __call__(self, tasks: Tasks) -> jax.Array:
        flat = jnp.concatenate([part.reshape(len(part), -1) for part in _context(tasks)], -1)
        h = Dense(128)(Dense(128)(Units([128, 64, 64])(flat)))
        return nn.relu(Dense(1)(nn.relu(h)))[:, 0]


class PooledNetwork(nn.Module):
    """Pools over the context's points, and gives a weight between 0 and 1."""

    @nn.compact
    def __call__(self, tasks: Tasks) -> jax.Array:
        points = Units([16], kink_range=1.5)(jnp.concatenate(_context(tasks), -1))
        pooled = masked_means(points, tasks.context_mask.any(-1)[:, None])[:, 0]
        return nn.sigmoid(Dense(1, 0.1)(Units([32, 32])(pooled)))[:, 0]


class ScreenerState(NamedTuple):
    params: jax.Array
    """One flat vector, so that Adam is a few operations."""
    adam: Any


@dataclass(frozen=True)
class ScreenerNet(Checked):
    """`screenernet`: a second network, trained beside the model, weights each task by its error.

    Args:
        screener: A network that pools over points, or the thesis's, which reads them in order.
        screener_burn_in: The share of the run in which it learns while all weights are 1.
        screener_margin: M, the error at which a task's weight reaches 1.
    """

    screener: Literal["pooled", "published"] = "pooled"
    screener_burn_in: Share = 0.1
    screener_margin: Positive = 1.5

    @property
    def network(self) -> nn.Module:
        return PublishedNetwork() if self.screener == "published" else PooledNetwork()

    def init(self, key: jax.Array, tasks: Tasks) -> ScreenerState:
        params, _ = ravel_pytree(self.network.init(key, tasks))
        return ScreenerState(params, _ADAM.init(params))

    def predict(self, params: jax.Array, tasks: Tasks) -> jax.Array:
        shapes = jax.eval_shape(lambda: self.network.init(jax.random.key(0), tasks))
        _, unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, shapes))
        return self.network.apply(unravel(params), tasks)  # type: ignore[return-value]

    def weigh(self, state: ScreenerState, tasks: Tasks, progress: jax.Array) -> jax.Array:
        return jnp.where(progress < self.screener_burn_in, 1.0, self.predict(state.params, tasks))

    def learn(self, state: ScreenerState, tasks: Tasks, outcome: Outcome) -> ScreenerState:
        error = errors(tasks, outcome.mean, outcome.std)

        def objective(params: jax.Array) -> jax.Array:
            weight = self.predict(params, tasks)
            return jnp.mean(
                (1 - weight) ** 2 * error + weight**2 * nn.relu(self.screener_margin - error)
            )

        move, adam = _ADAM.update(jax.grad(objective)(state.params), state.adam)
        return ScreenerState(state.params + move, adam)
