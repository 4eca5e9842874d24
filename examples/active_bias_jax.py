"""Active Bias in a plain JAX loop."""

import jax
import numpy as np
import optax

from npcurr.samplers import ActiveBiasSampler

x = np.random.default_rng(0).normal(size=(4096, 2)).astype(np.float32)
y = x[:, 0] + x[:, 1] > 0
optimiser = optax.adam(0.1)


@jax.jit
def step(weights: jax.Array, state: optax.OptState, x: jax.Array, y: jax.Array) -> tuple:
    def loss(weights: jax.Array) -> tuple[jax.Array, jax.Array]:
        losses = optax.sigmoid_binary_cross_entropy(x @ weights, y)
        return losses.mean(), losses

    gradient, losses = jax.grad(loss, has_aux=True)(weights)
    moves, state = optimiser.update(gradient, state)
    return weights + moves, state, losses


weights = np.array([1, -1], np.float32)
state = optimiser.init(weights)
sampler = ActiveBiasSampler(len(x), seed=0)
for _ in range(300):
    indices = sampler.sample(128)
    weights, state, losses = step(weights, state, x[indices], y[indices])
    sampler.update(indices, losses)

accuracy = np.mean((x @ weights > 0) == y)
print(f"accuracy {accuracy:.3f}; the likeliest point has {sampler.probabilities().max():.2%}")
