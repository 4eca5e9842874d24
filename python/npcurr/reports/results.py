"""What a report is made from: finished runs, grouped by strategy."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from npcurr.evaluation import verdict
from npcurr.tables.writer import save_table

Suites = Mapping[str, Mapping[str, Mapping[str, float | None]]]
"""Scores by suite, row and metric."""
TEST = "test"
"""The name of the suite, and of its one row, that holds the run's own test tasks."""
COUNTS = ("steps", "visits", "extra_forward_passes")


class Result(NamedTuple):
    path: Path
    summary: Mapping[str, Any]
    metrics: Sequence[Mapping[str, Any]]
    scored_suites: Suites

    @property
    def suites(self) -> Suites:
        """With the test tasks first, and for a table its kinds of context."""
        ours = verdict.SEPARATOR + verdict.MODEL
        contexts = {
            name.removesuffix(ours): scores
            for name, scores in self.summary.get("comparison", {}).items()
            if name.endswith(ours)
        }
        own = {TEST: {TEST: self.summary["test"]}} | ({"contexts": contexts} if contexts else {})
        return {**own, **self.scored_suites}

    def scores(self, metric: str, suite: str = TEST) -> np.ndarray:
        """One for each of the suite's rows; NaN where it was not finite."""
        return np.array([row[metric] for row in self.suites[suite].values()], np.float64)

    def curve(self, column: str) -> np.ndarray:
        return np.array([row[column] for row in self.metrics], np.float64)


Seeds = Mapping[int, Result]
Groups = Mapping[str, Seeds]
"""Each strategy's finished runs, by seed."""


def any_result(groups: Groups) -> Result:
    """For what all runs share, such as the names of their suites."""
    return next(run for runs in groups.values() for run in runs.values())


def write_tidy_tables(folder: Path, groups: Groups) -> None:
    """results.csv has a row for each score and cost, and curves.csv one for each curve's point."""
    results, curves = [], []
    for strategy, runs in groups.items():
        for seed, run in runs.items():
            cost = {name: run.summary[name] for name in COUNTS} | {
                f"seconds_{activity}": spent for activity, spent in run.summary["seconds"].items()
            }
            results += [
                (strategy, seed, suite, row, metric, value)
                for suite, rows in {**run.suites, "cost": {"cost": cost}}.items()
                for row, scores in rows.items()
                for metric, value in scores.items()
            ]
            curves += [{"strategy": strategy, "seed": seed, **point} for point in run.metrics]
    columns = ["strategy", "seed", "suite", "row", "metric", "value"]
    save_table(pd.DataFrame(results, columns=columns), folder / "results.csv")
    save_table(pd.DataFrame(curves), folder / "curves.csv")
