"""Numbers as text, in tables that the terminal and the page both show."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npcurr.evaluation.scores import Scores
from npcurr.tables.comparison import MODEL, Comparison
from npcurr.text import number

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


def scores_table(rows: Mapping[str, Scores] | Comparison) -> Table:
    if isinstance(rows, Comparison):
        return _comparison_table(rows)
    has_joint = all(scores.joint_nll is not None for scores in rows.values())
    shown = HEADINGS | ({"joint_nll": "joint NLL"} if has_joint else {})
    lines = [[name, *_cells(scores, list(shown))] for name, scores in rows.items()]
    return Table(["", *shown.values()], lines)


def _comparison_table(comparison: Comparison) -> Table:
    shown = ["rmse", "nll", "crps", "coverage_90"]
    lines = [
        [*((output, context) if method == MODEL else ("", "")), method, *_cells(scores, shown)]
        for output, context, method, scores in comparison.rows
    ]
    return Table(["y", "context", "method", *(HEADINGS[metric] for metric in shown)], lines, 3)


def _cells(scores: Scores, metrics: Sequence[str]) -> list[str]:
    return [number(getattr(scores, metric)) for metric in metrics]
