"""Results on standard output."""

from collections.abc import Mapping

import rich.table
from rich import box
from rich.console import Console

from npcurr.evaluation import verdict
from npcurr.reports.tables import Table, scores_table
from npcurr.runs.folder import Run


def print_table(table: Table) -> None:
    shown = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, heading in enumerate(table.header):
        if place < table.text_columns:
            shown.add_column(heading, max_width=50, overflow="fold")
        else:
            shown.add_column(heading, justify="right")
    for row in table.rows:
        shown.add_row(*row)
    # Rich would cut digits to fit a narrow terminal.
    Console(markup=False, emoji=False, width=250).print(shown)


def print_scores(rows: Mapping[str, Mapping[str, float | None]]) -> None:
    print_table(scores_table(rows))
    if verdict.is_comparison(rows):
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
    report = run.path / "report.html"
    print(f"Saved in {run.path}" + (f"; the report is {report}" if report.exists() else ""))
