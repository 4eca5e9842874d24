"""What a sampler made of each task, as tasks.csv."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from npcurr.experiments.runs.results import Judged
from npcurr.tables.writer import save_table

FILE = "tasks.csv"
POOR_VERDICTS = {
    "unlearnable": "their values are noise",
    "redundant": "their values hardly vary",
}
_MOST_LISTED = 500


def write_judgements(folder: Path, ids: Mapping[str, Any], columns: Mapping[str, Any]) -> Judged:
    judged = pd.DataFrame(columns)
    # The user's columns keep their names, and ours give way.
    frame = pd.DataFrame(ids).join(judged.rename(columns={name: f"{name}_judged" for name in ids}))
    save_table(frame, folder / FILE)
    return Judged(
        counts=judged.verdict.value_counts().sort_index().to_dict(),
        columns=list(frame),
        first={
            verdict: frame[judged.verdict == verdict].head(_MOST_LISTED).to_numpy().tolist()
            for verdict in POOR_VERDICTS
        },
    )
