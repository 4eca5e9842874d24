"""Trains a linear classifier on partly wrong labels and prints the likeliest. NumPy is enough."""

import numpy as np

from npcurr.samplers import LearnableSampler

rng = np.random.default_rng(0)
truth = rng.integers(10, size=5000)
x = rng.normal(size=(10, 16))[truth] + 1.2 * rng.normal(size=(5000, 16))
labels = np.where(rng.random(5000) < 0.2, (truth + rng.integers(1, 10, 5000)) % 10, truth)

weights = np.zeros((16, 10))
sampler = LearnableSampler(len(x), seed=0)
for _ in range(600):
    rows = sampler.sample(128)
    chances = np.exp(x[rows] @ weights)
    chances /= chances.sum(1, keepdims=True)
    slopes = (chances - np.eye(10)[labels[rows]]) * sampler.loss_weights(rows)[:, None]
    weights -= 0.1 * x[rows].T @ slopes / len(rows)
    sampler.update(rows, -np.log(chances[np.arange(len(rows)), labels[rows]]))

suspicion, doubted = sampler.suspicion(), sampler.trust() < 0.5
for row in np.argsort(-suspicion)[:5]:
    print(f"row {row}: labelled {labels[row]}, truly {truth[row]}, suspicion {suspicion[row]:.1f}")
is_wrong = labels != truth
print(f"{doubted.sum()} rows doubted, {is_wrong[doubted].sum()} of the {is_wrong.sum()} wrong ones")
assert is_wrong[doubted].mean() > 0.9 and doubted[is_wrong].mean() > 0.9
