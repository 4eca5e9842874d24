"""Train on a simulator of ideal decay curves, then fine-tune on 40 measured ones.

python examples/fine_tuning.py
"""

import numpy as np

import npcurr
from npcurr.tasks import ArrayTasks, Simulator


def ideal(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    time = rng.uniform(0, 4, (count, 20))
    start, rate = rng.uniform(0.5, 2, (2, count, 1))
    return time, start * np.exp(-rate * time) + rng.normal(0, 0.02, time.shape)


def measured(count: int, seed: int) -> ArrayTasks:
    """They stand for your data: of unequal lengths, from an instrument that drifts."""
    rng = np.random.default_rng(seed)
    time, value = ideal(rng, count)
    lengths = rng.integers(8, 21, count)
    return ArrayTasks(
        [t[:n] for t, n in zip(time, lengths, strict=True)],
        [(v + 0.15 * t)[:n] for t, v, n in zip(time, value, lengths, strict=True)],
    )


def main(steps: int = 1500, **options: int) -> list[float]:
    general = npcurr.fit(tasks=Simulator(ideal), steps=steps, **options)
    tuned = npcurr.fit(tasks=measured(40, seed=0), init=general, steps=steps // 5, **options)
    unseen = measured(200, seed=1)
    return [npcurr.evaluate(m, tasks=unseen)["ArrayTasks"]["nll"] for m in (general, tuned)]


if __name__ == "__main__":
    print("NLL on new measurements: {:.2f} before fine-tuning, {:.2f} after".format(*main()))
