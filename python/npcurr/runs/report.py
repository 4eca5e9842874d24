"""A single run's report."""

from pathlib import Path

from npcurr.errors import InputError
from npcurr.evaluation import verdict
from npcurr.reports import judgements, sections
from npcurr.reports.page import Section, write_page
from npcurr.reports.results import Result, write_tidy_tables
from npcurr.reports.tables import number, scores_table
from npcurr.runs.folder import Run, RunFolder


def write_run_report(folder: RunFolder) -> Path:
    settings, run = folder.read_settings(None), Run(folder.path)
    if not folder.has_summary():
        raise InputError(f"{folder.path} is unfinished; run `npcurr resume` first")
    result = Result(run.path, run.summary, run.metrics, {})
    groups = {settings.strategy: {settings.seed: result}}
    test, comparison = result.summary["test"], result.summary.get("comparison", {})
    lead = [
        *verdict.verdicts(comparison),
        f"On the test tasks the NLL is {number(test['nll'])} and the RMSE {number(test['rmse'])}. "
        f"The 90% intervals hold {number(test['coverage_90'], '.1%')} of the points.",
        "One run cannot say whether its curriculum helped; npcurr compare can.",
    ]
    write_tidy_tables(run.path, groups)
    return write_page(
        run.path,
        f"{settings.model} on {settings.subject()}, under {settings.strategy}",
        [
            Section("Verdict", lead),
            Section("Scores", tables=[scores_table(comparison or {"test": test})]),
            sections.learning(groups, "nll"),
            sections.fits(groups),
            sections.calibration(groups),
            sections.favoured(groups),
            judgements.section(run.path, groups),
            sections.provenance(settings.model_dump(exclude_none=True), groups),
        ],
    )
