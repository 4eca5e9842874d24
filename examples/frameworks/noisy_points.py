"""The examples' data: points in ten classes, a fifth of them with a wrong label."""

import numpy as np
import torch

rng = np.random.default_rng(0)
truth = rng.integers(10, size=2048)
x = torch.tensor(rng.normal(size=(10, 16))[truth] + rng.normal(size=(2048, 16))).float()
is_wrong = rng.random(2048) < 0.2
labels = torch.tensor((truth + is_wrong * rng.integers(1, 10, 2048)) % 10)
dataset = [{"x": point, "labels": label} for point, label in zip(x, labels, strict=True)]


def new_model() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10))


def share_found(suspicion: np.ndarray) -> float:
    """Of the wrong labels, among as many of the most suspect."""
    return is_wrong[np.argsort(-suspicion)[: is_wrong.sum()]].mean()
