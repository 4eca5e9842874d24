"""Results as tables."""

import math
from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from npcurr.evaluation import verdict
from npcurr.runs.folder import Run

_HEADINGS = {
    "nll": "NLL",
    "rmse": "RMSE",
    "mse": "MSE",
    "crps": "CRPS",
    "coverage_90": "90% coverage",
    "worst_10_nll": "worst 10% NLL",
}


def _number(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:#.4g}"


def print_scores(rows: Mapping[str, Mapping[str, float | None]]) -> None:
    """A comparison with baselines, whose rows' names have three parts, ends with its verdict."""
    is_comparison = all(name.count(verdict.SEPARATOR) >= 2 for name in rows)
    shown = ["rmse", "nll", "crps", "coverage_90"] if is_comparison else list(_HEADINGS)
    table = Table(
        *(["y", "context", "method"] if is_comparison else [""]),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for metric in shown:
        table.add_column(_HEADINGS[metric], justify="right")
    for name, scores in rows.items():
        labels = name.rsplit(verdict.SEPARATOR, 2) if is_comparison else [name]
        if is_comparison and labels[2] != verdict.MODEL:
            labels[:2] = "", ""
        table.add_row(*labels, *(_number(scores[metric]) for metric in shown))
    # Rich would cut digits to fit a narrow terminal.
    Console(markup=False, emoji=False, width=200).print(table)
    if is_comparison:
        print(*verdict.verdicts(rows), sep="\n")


def print_run(run: Run) -> None:
    summary = run.summary
    print_scores(summary.get("comparison") or {"test": summary["test"]})
    if summary.get("best_step") == 0:
        print("Training did not improve on the population GP, so the saved model is that GP.")
    skipped = (
        f" ({summary['skipped_steps']:,} skipped as not finite)" if summary["skipped_steps"] else ""
    )
    print(
        f"{summary['steps']:,} steps{skipped} in {summary['seconds']['total']:.1f} s "
        f"on {summary['device']}"
    )
    print(f"Saved in {run.path}; example fits are in {run.path / 'fits.png'}")
