"""Numbers as text, in tables that the terminal and the page both show."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from npcurr.evaluation import verdict

if TYPE_CHECKING:
    from npcurr.evaluation.intervals import Interval

HEADINGS = {
    "nll": "NLL",
    "rmse": "RMSE",
    "mse": "MSE",
    "crps": "CRPS",
    "coverage_90": "90% coverage",
    "worst_10_nll": "worst 10% NLL",
}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """The first columns, which hold words; the others hold numbers."""
    caption: str = ""


def number(value: float | None, form: str = "#.4g") -> str:
    return "-" if value is None or math.isnan(value) else format(value, form)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def interval(found: "Interval", form: str = "+.3g") -> str:
    estimate, low, high = (number(part, form) for part in found)
    return estimate if math.isnan(found.low) else f"{estimate} ({low} to {high})"


def scores_table(rows: Mapping[str, Mapping[str, float | None]]) -> Table:
    """A table's comparison with baselines has three columns of names, and fewer metrics."""
    is_comparison = verdict.is_comparison(rows)
    shown = ["rmse", "nll", "crps", "coverage_90"] if is_comparison else list(HEADINGS)
    names = ["y", "context", "method"] if is_comparison else [""]
    lines = []
    for name, scores in rows.items():
        labels = name.rsplit(verdict.SEPARATOR, len(names) - 1)
        if is_comparison and labels[2] != verdict.MODEL:
            labels[:2] = "", ""
        lines.append([*labels, *(number(scores[metric]) for metric in shown)])
    return Table([*names, *(HEADINGS[metric] for metric in shown)], lines, len(names))
