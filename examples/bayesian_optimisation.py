"""Find the top of an unknown hill in 8 tries, by climbing the gradient of a model's upper bound.

python examples/bayesian_optimisation.py
"""

import jax
import numpy as np

import npcurr
from npcurr.tasks import Simulator


def hill(x: np.ndarray, top: np.ndarray) -> np.ndarray:
    return np.exp(-2 * np.square(x - top).sum(-1, keepdims=True))


def hills(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    x, top = rng.uniform(-1, 1, (count, 24, 2)), rng.uniform(-0.8, 0.8, (count, 1, 2))
    return x, hill(x, top) + rng.normal(0, 0.01, (count, 24, 1))


def main(steps: int = 2000, **options: int) -> tuple[float, float]:
    model = npcurr.fit(tasks=Simulator(hills), model="cnp", steps=steps, **options)

    @jax.jit
    def next_try(x_seen: jax.Array, y_seen: jax.Array, starts: jax.Array) -> jax.Array:
        def bound(x: jax.Array) -> jax.Array:
            return model.distribution(x_seen, y_seen, x).quantile(0.9)

        def climb(_: int, x: jax.Array) -> jax.Array:
            return (x + 0.05 * jax.grad(lambda x: bound(x).sum())(x)).clip(-1, 1)

        ends = jax.lax.fori_loop(0, 40, climb, starts)
        return ends[bound(ends).argmax()]

    rng, top = np.random.default_rng(0), np.array([0.6, -0.5])
    # NaN marks the tries still to come, so the shapes never change and nothing recompiles.
    x, y = np.zeros((8, 2)), np.full((8, 1), np.nan)
    for turn in range(8):
        x[turn] = next_try(x, y, rng.uniform(-1, 1, (8, 2)))
        y[turn] = hill(x[turn], top)
    return y[0, 0], y.max()


if __name__ == "__main__":
    print("height at the first try {:.2f}, at the best {:.2f}; the top is 1".format(*main()))
