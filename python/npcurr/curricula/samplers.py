"""The Rust samplers as parts of a curriculum."""

from dataclasses import dataclass

import numpy as np

from npcurr.bounds import Checked, Epsilon, Positive, Ratio, Share
from npcurr.curricula.protocols import Sampler, Setup
from npcurr.samplers import ActiveBiasSampler, LearnableSampler, ReplaySampler, UniformSampler


@dataclass(frozen=True)
class Uniform:
    """`uniform`: shuffled epochs."""

    def make_sampler(self, setup: Setup) -> Sampler:
        return UniformSampler(setup.source.size, seed=setup.seed_for("sampler"))


@dataclass(frozen=True)
class ActiveBias(Checked):
    """`active_bias`: favours tasks whose loss varies from visit to visit.

    Args:
        burn_in: The share of the run spent on shuffled epochs.
        epsilon: Added to every score. "mean" is the mean score, whatever the loss's scale.
        max_ratio: The most that a task is drawn, as a multiple of its uniform share, or inf.
    """

    burn_in: Share = 0.4
    epsilon: Epsilon = "mean"
    max_ratio: Ratio = 10.0

    def make_sampler(self, setup: Setup) -> Sampler:
        size, budget = setup.source.size, setup.budget
        return ActiveBiasSampler(
            size,
            burn_in=self.burn_in * budget.steps * budget.batch_size / size,
            epsilon=None if self.epsilon == "mean" else self.epsilon,
            max_ratio=None if self.max_ratio >= size else self.max_ratio,
            seed=setup.seed_for("sampler"),
        )


@dataclass(frozen=True)
class Replay(Checked):
    """`replay`: favours tasks whose last loss was high, and those not seen for long.

    Args:
        temperature: β in rank^(-1/β).
        staleness: The share of the draws that go by the time since the last visit.
    """

    temperature: Positive = 2.0
    staleness: Share = 0.1

    def make_sampler(self, setup: Setup) -> Sampler:
        return ReplaySampler(
            setup.source.size,
            temperature=self.temperature,
            staleness=self.staleness,
            seed=setup.seed_for("sampler"),
        )


@dataclass(frozen=True)
class Learnable:
    """`learnable`: draws less of what is learnt, and ignores what the other tasks contradict."""

    def make_sampler(self, setup: Setup) -> Sampler:
        return _WeighingLearnable(setup.source.size, seed=setup.seed_for("sampler"))


class _WeighingLearnable(LearnableSampler):
    def visit_weights(self, slots: np.ndarray) -> np.ndarray:
        return self.loss_weights(slots)
