"""Curricula: which tasks exist, which are drawn, and how much each loss counts."""

from typing import TYPE_CHECKING, Any

from npcurr.curricula.floors import estimate_limits
from npcurr.curricula.pools import Fresh, Genetic
from npcurr.curricula.protocols import Fitness, Outcome, Pool, Renewal, Sampler, Setup, Weighter
from npcurr.curricula.regret import Regret
from npcurr.curricula.samplers import ActiveBias, Learnable, Replay, Uniform

if TYPE_CHECKING:
    from npcurr.curricula.screener import ScreenerNet

__all__ = [
    "ActiveBias",
    "Fitness",
    "Fresh",
    "Genetic",
    "Learnable",
    "Outcome",
    "Pool",
    "Regret",
    "Renewal",
    "Replay",
    "Sampler",
    "ScreenerNet",
    "Setup",
    "Uniform",
    "Weighter",
    "estimate_limits",
]


def __getattr__(name: str) -> Any:
    # It alone needs JAX, which checking a run's settings should not wait for.
    if name == "ScreenerNet":
        from npcurr.curricula.screener import ScreenerNet

        return ScreenerNet
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
