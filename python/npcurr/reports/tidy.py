"""Results as CSV files, for the reader's own analysis."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from npcurr.experiments.runs.results import Groups
from npcurr.tables.writer import save_table


def write_tidy_tables(folder: Path, groups: Groups) -> None:
    """results.csv has a row for each score and cost, and curves.csv one for each curve's point."""
    results, curves = [], []
    for label, runs in groups.items():
        for seed, run in runs.items():
            seconds = {f"seconds_{part}": spent for part, spent in run.summary.seconds.items()}
            results += [
                (label, seed, suite, row, metric, value)
                for suite, rows in run.suites.items()
                for row, scores in rows.items()
                for metric, value in scores.to_json().items()
            ]
            cost = asdict(run.summary.cost) | seconds
            results += [(label, seed, "cost", "cost", *item) for item in cost.items()]
            curves += [{"strategy": label, "seed": seed, **p.to_json()} for p in run.points]
    columns = ["strategy", "seed", "suite", "row", "metric", "value"]
    save_table(pd.DataFrame(results, columns=columns), folder / "results.csv")
    save_table(pd.DataFrame(curves), folder / "curves.csv")
