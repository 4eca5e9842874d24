"""The report's list of the tasks that a sampler judged to have little to teach."""

from pathlib import Path
from typing import Any

from npcurr.experiments.runs.judgements import FILE, POOR_VERDICTS
from npcurr.experiments.runs.results import Groups
from npcurr.reports.page import Section
from npcurr.reports.tables import Table
from npcurr.text import number

_DECIMALS = 6
"""Anything smaller is rounding."""


def section(folder: Path, groups: Groups) -> Section | None:
    """Of the first run that judged its tasks."""
    runs = ((label, *run) for label, seeds in groups.items() for run in seeds.items())
    found = next(((*run, judged) for run in runs if (judged := run[2].summary.judged)), None)
    if found is None:
        return None
    label, seed, run, judged = found
    counts, columns, first = judged.counts, judged.columns, judged.first
    tables = [
        Table(
            columns,
            [[_cell(value) for value in row] for row in rows],
            columns.index("verdict") + 1,
            f"Judged {verdict}: {POOR_VERDICTS[verdict]}."
            + (f" These are the first {len(rows)}." if len(rows) < counts[verdict] else ""),
        )
        for verdict, rows in first.items()
        if rows
    ]
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    return Section(
        "Tasks with little to teach",
        [f"The training tasks under {label}, seed {seed}: {tally}."],
        tables,
        links={"Every task's verdict": (run.path / FILE).relative_to(folder).as_posix()},
    )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return number(round(value, _DECIMALS) or 0.0, ".3g")
    return "-" if value is None else str(value)
