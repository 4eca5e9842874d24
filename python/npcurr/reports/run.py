"""A single run's report."""

from pathlib import Path

from npcurr.descriptions import label
from npcurr.errors import InputError
from npcurr.experiments.runs.folder import RunFolder
from npcurr.experiments.runs.results import Result
from npcurr.reports import judgements, sections, weaknesses
from npcurr.reports.page import Section, write_page
from npcurr.reports.tables import scores_table
from npcurr.reports.tidy import write_tidy_tables
from npcurr.text import number


def write_run_report(folder: RunFolder) -> Path:
    settings = folder.read_settings(None)
    if not folder.has_summary():
        raise InputError(f"{folder.path} is unfinished; run `npcurr resume` first")
    result = Result.read(folder.path)
    groups = {label(settings.strategy): {settings.seed: result}}
    test, comparison = result.summary.test, result.summary.comparison
    lead = [
        *(comparison.sentences() if comparison else []),
        f"On the test tasks the NLL is {number(test.nll)} and the RMSE {number(test.rmse)}. "
        f"The 90% intervals hold {number(test.coverage_90, '.1%')} of the points.",
        "One run cannot say whether its curriculum helped; npcurr compare can.",
    ]
    write_tidy_tables(folder.path, groups)
    return write_page(
        folder.path,
        f"{label(settings.model)} on {settings.subject()}, under {label(settings.strategy)}",
        [
            Section("Verdict", lead),
            Section("Scores", tables=[scores_table(result.summary.shown_scores)]),
            sections.learning(groups, "nll"),
            sections.fits(groups),
            weaknesses.section(folder.path, groups),
            sections.calibration(groups),
            sections.favoured(groups),
            judgements.section(folder.path, groups),
            sections.provenance(settings.stored(), groups),
        ],
    )
