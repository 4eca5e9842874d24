"""A sampler of your own. From this folder:

npcurr train --strategy hardest_first:HardestFirst
"""

import numpy as np


class HardestFirst:
    """Of two random tasks, draws the one whose last loss was higher."""

    def __init__(self, size: int, seed: int) -> None:
        self.losses = np.full(size, np.inf)
        self.rng = np.random.default_rng(seed)

    def sample(self, count: int) -> np.ndarray:
        first, second = self.rng.integers(len(self.losses), size=(2, count))
        return np.where(self.losses[first] >= self.losses[second], first, second)

    def update(self, slots: np.ndarray, losses: np.ndarray) -> None:
        self.losses[slots] = losses

    def reset(self, slots: np.ndarray) -> None:
        self.losses[slots] = np.inf

    def state_dict(self) -> dict:
        return {"losses": self.losses, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict) -> None:
        self.losses = state["losses"]
        self.rng.bit_generator.state = state["rng"]
