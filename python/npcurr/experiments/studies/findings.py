"""What a study's runs show."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from npcurr.evaluation.intervals import Interval, mean_interval
from npcurr.experiments.runs.results import TEST, Result
from npcurr.experiments.studies import statistics
from npcurr.experiments.studies.folder import StudyFolder, read_suites
from npcurr.experiments.studies.plan import PASSES_IN_A_VISIT, Arm

Value = Callable[[Result], Any]


def score(metric: str, suite: str = TEST, row: int = 0) -> Value:
    return lambda run: run.scores(metric, suite)[row]


def _cost(run: Result) -> float:
    return run.summary.cost.visits + run.summary.cost.extra_forward_passes / PASSES_IN_A_VISIT


class Verdict(NamedTuple):
    variant: str
    verdict: str
    pairs: int
    difference: Interval


class SpeedUp(NamedTuple):
    variant: str
    measured: tuple[float, float]
    """The least and the greatest of the baseline's budgets, as multiples of this variant's."""
    factor: Interval


class Failure(NamedTuple):
    variant: str
    seed: int
    reason: str

    def to_json(self) -> dict[str, Any]:
        return {"strategy": self.variant, "seed": self.seed, "reason": self.reason}


class Findings:
    def __init__(self, study: StudyFolder) -> None:
        self.path, self.plan = study.path, study.plan
        self.baseline, *self.rivals = self.plan.variants
        self.primary = score(self.plan.metric)
        self.groups: dict[str, dict[int, Result]] = {arm.label: {} for arm in self.plan.arms}
        self.failures: list[Failure] = []
        """Every run of the plan that the statistics leave out, and why."""
        for arm, seed in self.plan.runs():
            if reason := self._add(study, arm, seed):
                self.failures.append(Failure(arm.label, seed, reason))

    def _add(self, study: StudyFolder, arm: Arm, seed: int) -> str | None:
        if not study.is_done(arm, seed):
            return study.failures.get(arm.run_name(seed), "it has not finished")
        path = study.path / arm.run_name(seed)
        result = Result.read(path, read_suites(path, self.plan.suite_tasks))
        if not np.isfinite(self.primary(result)):
            return f"its test {self.plan.metric} is not finite"
        self.groups[arm.label][seed] = result
        return None

    def difference(self, label: str, baseline: str, value: Value, comparisons: int = 1) -> Interval:
        ours, theirs = statistics.paired([self.groups[label], self.groups[baseline]], value)
        return mean_interval(ours - theirs, comparisons)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        compared = statistics.compare_with(
            self.groups[self.baseline], [self.groups[name] for name in self.rivals], self.primary
        )
        return [
            Verdict(name, statistics.judge(found), pairs, found)
            for name, (found, pairs) in zip(self.rivals, compared, strict=True)
        ]

    @property
    def baseline_labels(self) -> list[str]:
        """Of each of its budgets."""
        return [arm.label for arm in sorted(self.plan.arms) if arm.variant == self.baseline]

    @cached_property
    def speed_ups(self) -> list[SpeedUp]:
        found = []
        for name in self.rivals if self.plan.budgets else []:
            groups = [self.groups[label] for label in [name, *self.baseline_labels]]
            scores = statistics.paired(groups, self.primary)
            if scores.shape[1] > 1:
                ours, *theirs = statistics.paired(groups, _cost).mean(1)
                budgets = np.array(theirs) / ours
                factor = statistics.speed_up(scores[0], scores[1:], budgets)
                found.append(SpeedUp(name, (budgets.min(), budgets.max()), factor))
        return found

    def to_json(self) -> dict[str, Any]:
        """summary.json, where a variant's label is its `strategy`."""
        return {
            "baseline": self.baseline,
            "metric": self.plan.metric,
            "seeds": self.plan.seeds,
            "verdicts": [
                {"strategy": name, "verdict": verdict, "pairs": pairs} | difference._asdict()
                for name, verdict, pairs, difference in self.verdicts
            ],
            "speed_ups": [
                {"strategy": name, "measured": measured} | factor._asdict()
                for name, measured, factor in self.speed_ups
            ],
            "failures": [failure.to_json() for failure in self.failures],
        }
