"""`regret`: the Rust sampler, with floors estimated from the pool's points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from npcurr.bounds import Checked, Margin, Share
from npcurr.curricula.floors import estimate_limits, noise_at
from npcurr.curricula.protocols import Sampler, Setup
from npcurr.samplers import RegretSampler

_LEAST_HEADROOM = 0.3
"""In nats: attending to x would narrow the prediction by less than a quarter."""
_LOUD_NOISE = 0.3
"""Of the pool's standard deviation."""


@dataclass(frozen=True)
class Regret(Checked):
    """`regret`: favours the tasks whose loss lies furthest above what could be reached on them.

    Args:
        focus: The most of the draws that follow the regrets.
        regret_margin: In nats, the headroom from which a task counts as wholly learnable.
    """

    focus: Share = 0.4
    regret_margin: Margin = 0.75

    def make_sampler(self, setup: Setup) -> Sampler:
        return _EstimatedRegret(self, setup)


class _EstimatedRegret(RegretSampler):
    def __init__(self, options: Regret, setup: Setup) -> None:
        self._source = setup.source
        floors, ceilings = self._limits(np.arange(setup.source.size))
        seed = setup.seed_for("sampler")
        super().__init__(
            floors,
            ceilings,
            margin=options.regret_margin,
            focus=options.focus,
            hedge=0.25,
            seed=seed,
        )

    def reset(self, indices: ArrayLike) -> None:
        self.replace(indices, *self._limits(np.asarray(indices)))

    def _limits(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A task with too few points to judge is taken to be learnable, down to a typical floor."""
        floors, ceilings = np.empty((2, len(slots)))
        for places, x, y in self._source.observed(slots):
            floors[places], ceilings[places] = estimate_limits(x, y, self._source.y_std)
        unknown = np.isnan(floors)
        floors[unknown] = 0 if unknown.all() else np.median(floors[~unknown])
        ceilings[unknown] = np.inf
        return floors, ceilings

    def judge(self) -> dict[str, Any]:
        floors, ceilings, losses = self.standings()
        noise = noise_at(floors) / np.exp(np.log(self._source.y_std).mean())
        unknown, flat = np.isinf(ceilings), ceilings - floors < _LEAST_HEADROOM
        return {
            "verdict": np.select(
                [unknown, ~flat, noise > _LOUD_NOISE],
                ["too short", "learnable", "unlearnable"],
                "redundant",
            ),
            "noise": np.where(unknown, np.nan, noise),
            "headroom": np.where(unknown, np.nan, ceilings - floors),
            "regret": np.where(unknown, np.nan, losses - floors),
        }
