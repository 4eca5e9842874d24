"""What a curriculum did during a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class KindSummary:
    share_of_draws: float
    mean_weight: float | None


@dataclass(frozen=True)
class CurriculumSummary:
    """Effective sizes are Kish's, (Σw)²/Σw²: of slots by draws, and of visits by weight."""

    kinds: dict[str, KindSummary]
    effective_tasks: float
    effective_visits: float
    largest_share_of_draws: float
    rounds: list[dict[str, Any]]
    """Each round's step, and its pool's notes."""


class Record:
    def __init__(self, size: int, labels: Sequence[str]) -> None:
        self._labels = labels
        self._slot_draws = np.zeros(size, np.int64)
        self._kind_draws = np.zeros(len(labels), np.int64)
        self._kind_weights = np.zeros(len(labels))
        self._squared_weights = 0.0
        self._rounds: list[dict[str, Any]] = []

    def add_visits(self, slots: np.ndarray, kinds: np.ndarray, weights: np.ndarray) -> None:
        np.add.at(self._slot_draws, slots, 1)
        self._kind_draws += np.bincount(kinds, minlength=len(self._labels))
        self._kind_weights += np.bincount(kinds, weights, minlength=len(self._labels))
        self._squared_weights += float(np.square(weights, dtype=np.float64).sum())

    @property
    def slot_draws(self) -> np.ndarray:
        return self._slot_draws

    def add_round(self, step: int, notes: Mapping[str, Any]) -> None:
        self._rounds.append({"step": step, **notes})

    def summary(self) -> CurriculumSummary:
        draws = self._slot_draws.astype(np.float64)
        total = max(draws.sum(), 1)
        kinds = zip(self._labels, self._kind_draws, self._kind_weights, strict=True)
        return CurriculumSummary(
            kinds={
                label: KindSummary(count / total, weight / count if count else None)
                for label, count, weight in kinds
            },
            effective_tasks=total**2 / max(np.square(draws).sum(), 1),
            effective_visits=self._kind_weights.sum() ** 2 / max(self._squared_weights, 1),
            largest_share_of_draws=draws.max() / total,
            rounds=self._rounds,
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "slot_draws": self._slot_draws,
            "kind_draws": self._kind_draws,
            "kind_weights": self._kind_weights,
            "squared_weights": self._squared_weights,
            "rounds": self._rounds,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in self.state_dict():
            setattr(self, f"_{name}", state[name])
