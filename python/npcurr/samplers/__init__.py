"""Fast samplers for any training loop. This module needs NumPy alone, and loads no JAX.

>>> sampler = ActiveBiasSampler(12_800, seed=0)
>>> indices = sampler.sample(128)
>>> sampler.update(indices, [0.5] * 128)
"""

from npcurr.samplers.batches import BatchSampler, Indexed
from npcurr.samplers.rules import (
    ActiveBiasSampler,
    LearnableSampler,
    RegretSampler,
    ReplaySampler,
    Sampler,
    UniformSampler,
    WeightedSampler,
)
from npcurr.samplers.statistics import RunningVariance

__all__ = [
    "ActiveBiasSampler",
    "BatchSampler",
    "Indexed",
    "LearnableSampler",
    "RegretSampler",
    "ReplaySampler",
    "RunningVariance",
    "Sampler",
    "UniformSampler",
    "WeightedSampler",
]
