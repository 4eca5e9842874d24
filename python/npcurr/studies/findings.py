"""What a study's runs show, in numbers and in words."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from npcurr.evaluation.intervals import Interval, mean_interval
from npcurr.reports.results import TEST, Result
from npcurr.reports.sections import means_table
from npcurr.reports.tables import HEADINGS, Table, interval
from npcurr.runs.folder import Run
from npcurr.studies import statistics
from npcurr.studies.folder import StudyFolder, read_suites
from npcurr.studies.plan import PASSES_IN_A_VISIT, Arm

Value = Callable[[Result], Any]


def score(metric: str, suite: str = TEST, row: int = 0) -> Value:
    return lambda run: run.scores(metric, suite)[row]


def _cost(run: Result) -> float:
    return run.summary["visits"] + run.summary["extra_forward_passes"] / PASSES_IN_A_VISIT


class Findings:
    def __init__(self, study: StudyFolder) -> None:
        self.path, self.plan = study.path, study.plan
        self.baseline, *self.rivals = self.plan.strategies
        self._primary = score(self.plan.metric)
        self.groups: dict[str, dict[int, Result]] = {arm.label: {} for arm in self.plan.arms}
        self.failures: list[dict[str, Any]] = []
        """Every run of the plan that the statistics leave out, and why."""
        for arm, seed in self.plan.runs():
            if reason := self._add(study, arm, seed):
                self.failures.append({"strategy": arm.label, "seed": seed, "reason": reason})

    def _add(self, study: StudyFolder, arm: Arm, seed: int) -> str | None:
        if not study.is_done(arm, seed):
            return study.failures.get(arm.run_name(seed), "it has not finished")
        run = Run(study.path / arm.run_name(seed))
        suites = read_suites(run.path, self.plan.suite_tasks) or {}
        result = Result(run.path, run.summary, run.metrics, suites)
        if not np.isfinite(self._primary(result)):
            return f"its test {HEADINGS[self.plan.metric]} is not finite"
        self.groups[arm.label][seed] = result
        return None

    def difference(self, label: str, baseline: str, value: Value, comparisons: int = 1) -> Interval:
        ours, theirs = statistics.paired([self.groups[label], self.groups[baseline]], value)
        return mean_interval(ours - theirs, comparisons)

    @cached_property
    def verdicts(self) -> list[dict[str, Any]]:
        compared = statistics.compare_with(
            self.groups[self.baseline], [self.groups[name] for name in self.rivals], self._primary
        )
        return [
            {"strategy": name, "verdict": statistics.judge(found), "pairs": pairs} | found._asdict()
            for name, (found, pairs) in zip(self.rivals, compared, strict=True)
        ]

    @property
    def _baseline_labels(self) -> list[str]:
        arms = sorted(arm for arm in self.plan.arms if arm.strategy == self.baseline)
        return [arm.label for arm in arms]

    @cached_property
    def speed_ups(self) -> list[dict[str, Any]]:
        found = []
        for name in self.rivals if self.plan.budgets else []:
            groups = [self.groups[label] for label in [name, *self._baseline_labels]]
            scores = statistics.paired(groups, self._primary)
            if scores.shape[1] > 1:
                ours, *theirs = statistics.paired(groups, _cost).mean(1)
                budgets = np.array(theirs) / ours
                factor = statistics.speed_up(scores[0], scores[1:], budgets)
                measured = [budgets.min(), budgets.max()]
                found.append({"strategy": name, "measured": measured} | factor._asdict())
        return found

    def summary(self) -> dict[str, Any]:
        return {
            "baseline": self.baseline,
            "metric": self.plan.metric,
            "seeds": self.plan.seeds,
            "verdicts": self.verdicts,
            "speed_ups": self.speed_ups,
            "failures": self.failures,
        }

    def sentences(self) -> list[str]:
        count = len(self.rivals)
        method = f"Differences from {self.baseline} are paired by seed, and lower is better. " + (
            f"The {count} t intervals hold together at 95%."
            if count > 1
            else "The t interval holds at 95%."
        )
        return [*map(self._verdict, self.verdicts), *map(self._speed_up, self.speed_ups), method]

    def _verdict(self, found: dict[str, Any]) -> str:
        name, pairs, seeds = found["strategy"], found["pairs"], len(self.plan.seeds)
        if found["verdict"] == statistics.TOO_FEW_SEEDS:
            return f"{name}: no verdict; fewer than 2 seeds finished under it and {self.baseline}."
        link = "from" if found["verdict"] == statistics.NO_DIFFERENCE else "than"
        difference = interval(Interval(*(found[part] for part in Interval._fields)))
        over = (
            f"{seeds} seeds"
            if pairs == seeds
            else f"only {pairs} of {seeds} seeds; the missing runs could change this"
        )
        return (
            f"{name}: {found['verdict']} {link} {self.baseline}. "
            f"{HEADINGS[self.plan.metric]} {difference}, over {over}."
        )

    def _speed_up(self, found: dict[str, Any]) -> str:
        least, most = found["measured"]
        beyond = {0: f"under {least:.2g}", np.inf: f"over {most:.2g}"}
        estimate, low, high = (beyond.get(found[p], f"{found[p]:.2g}") for p in Interval._fields)
        return (
            f"To match {found['strategy']}, {self.baseline} needs {estimate} times its budget "
            f"(95% interval: {low} to {high})."
        )

    def means(self, columns: dict[str, Value], caption: str = "") -> Table:
        formatted = {name: (value, "#.4g") for name, value in columns.items()}
        return means_table(self.groups, formatted, caption)

    def differences(self, columns: dict[str, Value], caption: str) -> Table:
        rows = [
            [name, *(interval(self.difference(name, self.baseline, v)) for v in columns.values())]
            for name in self.rivals
        ]
        return Table(["strategy", *columns], rows, caption=caption)

    def test_means(self) -> Table:
        columns = {heading: score(metric) for metric, heading in HEADINGS.items()}
        return self.means(columns, "Means over seeds.")

    def budget_table(self) -> Table:
        labels = self._baseline_labels
        rows = [
            [name, *(interval(self.difference(name, label, self._primary)) for label in labels)]
            for name in self.rivals
        ]
        caption = (
            f"{HEADINGS[self.plan.metric]} minus that of {self.baseline} at each budget, with 95% "
            "intervals. Each budget has its own whole schedule."
        )
        return Table(["strategy", *(f"minus {label}" for label in labels)], rows, caption=caption)

    def failure_table(self) -> Table:
        rows = [[str(part) for part in failure.values()] for failure in self.failures]
        return Table(["strategy", "seed", "left out because"], rows, 3)
