"""Results on standard output."""

from collections.abc import Mapping

import rich.table
from rich import box
from rich.console import Console

from npcurr.evaluation.scores import Scores
from npcurr.experiments.runs.folder import Run
from npcurr.experiments.runs.results import Summary
from npcurr.experiments.studies.folder import Study, StudyFolder
from npcurr.reports.tables import Table, scores_table
from npcurr.tables.comparison import Comparison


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


def print_scores(rows: Mapping[str, Scores] | Comparison) -> None:
    print_table(scores_table(rows))
    if isinstance(rows, Comparison):
        print(*rows.sentences(), sep="\n")


def print_run(run: Run) -> None:
    summary = Summary.from_json(run.summary)
    print_scores(summary.shown_scores)
    if summary.comparison and summary.best_step == 0:
        print("Training did not improve on the population GP, so the saved model is that GP.")
    skipped = f" ({summary.skipped_steps:,} skipped as not finite)" * bool(summary.skipped_steps)
    print(
        f"{summary.cost.steps:,} steps{skipped} in {summary.seconds['total']:.1f} s "
        f"on {summary.device}"
    )
    report = run.path / "report.html"
    print(f"Saved in {run.path}" + (f"; the report is {report}" if report.exists() else ""))


def print_study(study: Study) -> None:
    # These load SciPy and Matplotlib, which --help should not wait for.
    from npcurr.experiments.studies.findings import Findings
    from npcurr.reports import sections, verdicts

    findings = Findings(StudyFolder.open(study.path))
    print(*verdicts.sentences(findings), sep="\n")
    print_table(verdicts.mean_scores(findings))
    if findings.plan.budgets:
        print_table(verdicts.budgets(findings))
    print_table(sections.cost_table(findings.groups))
    if findings.failures:
        print_table(verdicts.failures(findings))
