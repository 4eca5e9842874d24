"""What a sampler made of each task: all of it in tasks.csv, and the poor tasks in the report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from npcurr.reports.page import Section
from npcurr.reports.results import Groups
from npcurr.reports.tables import Table, number
from npcurr.tables.writer import save_table

_FILE = "tasks.csv"
_MOST_LISTED = 500
_MEANINGS = {
    "unlearnable": "their values are noise",
    "redundant": "their values hardly vary",
}


def write_judgements(
    folder: Path, ids: Mapping[str, Any], columns: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns what the summary keeps: each verdict's count, and the first poor tasks."""
    judged = pd.DataFrame(columns)
    # The user's columns keep their names, and ours give way.
    frame = pd.DataFrame(ids).join(judged.rename(columns={name: f"{name}_judged" for name in ids}))
    save_table(frame, folder / _FILE)
    return {
        "counts": judged.verdict.value_counts().sort_index().to_dict(),
        "columns": list(frame),
        "first": {
            verdict: frame[judged.verdict == verdict].head(_MOST_LISTED).to_numpy().tolist()
            for verdict in _MEANINGS
        },
    }


def section(folder: Path, groups: Groups) -> Section | None:
    """Of the first run that judged its tasks."""
    runs = ((label, *run) for label, seeds in groups.items() for run in seeds.items())
    found = next((run for run in runs if "judged" in run[2].summary), None)
    if found is None:
        return None
    label, seed, run = found
    counts, columns, first = (run.summary["judged"][key] for key in ("counts", "columns", "first"))
    tables = [
        Table(
            columns,
            [[_cell(value) for value in row] for row in rows],
            columns.index("verdict") + 1,
            f"Judged {verdict}: {_MEANINGS[verdict]}."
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
        links={"Every task's verdict": (run.path / _FILE).relative_to(folder).as_posix()},
    )


def _cell(value: Any) -> str:
    return number(value, ".3g") if value is None or isinstance(value, float) else str(value)
