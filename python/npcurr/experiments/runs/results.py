"""A finished run's results as typed records, and their form in summary.json and metrics.jsonl."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from npcurr.curricula.record import CurriculumSummary, KindSummary
from npcurr.evaluation.scores import Scores
from npcurr.experiments.runs.folder import Run
from npcurr.tables.comparison import Comparison

Suites = Mapping[str, Mapping[str, Scores]]
"""By suite and row."""
TEST = "test"
"""The name of the suite, and of its one row, that holds the run's own test tasks."""


@dataclass(frozen=True)
class Cost:
    steps: int
    visits: int
    extra_forward_passes: int

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(*(stored[field.name] for field in fields(cls)))


@dataclass(frozen=True)
class CurvePoint:
    cost: Cost
    seconds: float
    loss: float | None
    scores: Scores

    def to_json(self) -> dict[str, Any]:
        training = {"seconds": self.seconds, "loss": self.loss}
        return asdict(self.cost) | training | self.scores.to_json()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            Cost.from_json(stored), stored["seconds"], stored["loss"], Scores.from_json(stored)
        )


@dataclass(frozen=True)
class Judged:
    """What a summary keeps of tasks.csv."""

    counts: dict[str, int]
    """By verdict."""
    columns: list[str]
    first: dict[str, list[list[Any]]]
    """The first rows of each poor verdict."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    cost: Cost
    skipped_steps: int
    test: Scores
    calibration: dict[str, float] = field(default_factory=dict)
    """The coverage of central intervals, by their level."""
    best_step: int | None = None
    last_weights: Scores | None = None
    """Their test scores, if the run kept those of its lowest loss."""
    comparison: Comparison | None = None
    judged: Judged | None = None
    seconds: dict[str, float]
    device: str
    versions: dict[str, str]
    curriculum: CurriculumSummary

    @property
    def shown_scores(self) -> Comparison | dict[str, Scores]:
        if self.last_weights:
            kept = f"test, weights of step {self.best_step:,}"
            return {kept: self.test, "test, last weights": self.last_weights}
        return self.comparison or {"test": self.test}

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = asdict(self) | {
            "test": self.test.to_json(),
            "last_weights": self.last_weights and self.last_weights.to_json(),
            "comparison": self.comparison and self.comparison.to_json(),
            "verdicts": self.comparison and [one.to_json() for one in self.comparison.verdicts],
        }
        return found.pop("cost") | {key: part for key, part in found.items() if part is not None}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        found = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        kinds = {name: KindSummary(**kind) for name, kind in found["curriculum"]["kinds"].items()}
        typed: dict[str, Any] = {
            "cost": Cost.from_json(stored),
            "test": Scores.from_json(stored["test"]),
            "curriculum": CurriculumSummary(**found["curriculum"] | {"kinds": kinds}),
            "comparison": Comparison.from_json(found["comparison"], stored.get("verdicts"))
            if "comparison" in found
            else None,
            "last_weights": Scores.from_json(found["last_weights"])
            if "last_weights" in found
            else None,
            "judged": Judged(**found["judged"]) if "judged" in found else None,
        }
        return cls(**found | typed)


class Result(NamedTuple):
    path: Path
    summary: Summary
    points: Sequence[CurvePoint]
    scored_suites: Suites

    @classmethod
    def read(cls, path: Path, suites: Suites | None = None) -> "Result":
        run = Run(path)
        points = [CurvePoint.from_json(row) for row in run.metrics]
        return cls(path, Summary.from_json(run.summary), points, suites or {})

    @property
    def suites(self) -> Suites:
        """With the test tasks first, and for a table its kinds of context."""
        comparison = self.summary.comparison
        contexts = {"contexts": comparison.model_scores()} if comparison else {}
        return {TEST: {TEST: self.summary.test}, **contexts, **self.scored_suites}

    def scores(self, metric: str, suite: str = TEST) -> np.ndarray:
        """One for each of the suite's rows; NaN where it was not finite."""
        return np.array([getattr(row, metric) for row in self.suites[suite].values()], np.float64)

    def curve(self, column: str) -> np.ndarray:
        return np.array([point.to_json()[column] for point in self.points], np.float64)


Seeds = Mapping[int, Result]
Groups = Mapping[str, Seeds]
"""Each variant's finished runs, by seed."""


def any_result(groups: Groups) -> Result:
    """For what all runs share, such as the names of their suites."""
    return next(run for runs in groups.values() for run in runs.values())
