"""Results as tables."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from npcurr.runs.folder import Run

_HEADINGS = {
    "nll": "NLL",
    "rmse": "RMSE",
    "mse": "MSE",
    "crps": "CRPS",
    "coverage_90": "90% coverage",
    "worst_10_nll": "worst 10% NLL",
}


def print_scores(rows: Mapping[str, Mapping[str, float | None]]) -> None:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in _HEADINGS.values():
        table.add_column(heading, justify="right")
    for name, scores in rows.items():
        table.add_row(
            name, *("-" if scores[key] is None else f"{scores[key]:#.4g}" for key in _HEADINGS)
        )
    # Rich would cut digits to fit a narrow terminal.
    Console(markup=False, emoji=False, width=200).print(table)


def print_run(run: Run) -> None:
    summary = run.summary
    print_scores({"test": summary["test"]})
    skipped = (
        f" ({summary['skipped_steps']:,} skipped as not finite)" if summary["skipped_steps"] else ""
    )
    print(
        f"{summary['steps']:,} steps{skipped} in {summary['seconds']['total']:.1f} s on {summary['device']}"
    )
    print(f"Saved in {run.path}; example fits are in {run.path / 'fits.png'}")
