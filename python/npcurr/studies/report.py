"""A study's report."""

from pathlib import Path

from npcurr import files
from npcurr.reports import judgements, plots, sections
from npcurr.reports.page import Picture, Section, write_page
from npcurr.reports.results import TEST, any_result, write_tidy_tables
from npcurr.reports.tables import HEADINGS
from npcurr.studies.findings import Findings, score

_DESCRIPTIVE = "These 95% intervals describe; they are not corrected for their number."
BOXES = "Each point is a seed. A box spans the quartiles."


def write_study_report(findings: Findings) -> Path:
    plan, groups = findings.plan, findings.groups
    files.write_json(findings.path / "summary.json", findings.summary())
    failed = [findings.failure_table()] if findings.failures else []
    parts: list[Section | None] = [Section("Verdict", findings.sentences(), failed)]
    if any(groups.values()):
        write_tidy_tables(findings.path, groups)
        rivals = {name: groups[name] for name in plan.strategies}
        parts += [
            _test_scores(findings),
            sections.learning(groups, plan.metric),
            *(_suite(findings, name) for name in any_result(groups).suites if name != TEST),
            sections.fits(rivals),
            sections.calibration(groups),
            sections.favoured(groups),
            judgements.section(findings.path, groups),
            sections.provenance(plan.shared() | {"seeds": plan.seeds}, groups),
        ]
    title = f"{', '.join(findings.rivals)} against {findings.baseline}"
    return write_page(
        findings.path, f"{title}: {plan.settings.model} on {plan.settings.subject()}", parts
    )


def _boxed_metrics(findings: Findings) -> list[str]:
    return [findings.plan.metric, "rmse" if findings.plan.metric == "nll" else "nll"]


def _test_scores(findings: Findings) -> Section:
    columns = {heading: score(metric) for metric, heading in HEADINGS.items()}
    caption = f"Paired differences from {findings.baseline}. {_DESCRIPTIVE}"
    tables = [findings.test_means(), findings.differences(columns, caption)]
    if findings.plan.budgets:
        tables.append(findings.budget_table())
    boxes = plots.draw_boxes(findings.groups, TEST, [*_boxed_metrics(findings), "coverage_90"])
    return Section("The test tasks", tables=tables, pictures=[Picture(BOXES, boxes, TEST)])


def _suite(findings: Findings, suite: str) -> Section:
    metric, tasks = findings.plan.metric, findings.plan.suite_tasks
    names = any_result(findings.groups).suites[suite]
    columns = {name: score(metric, suite, row) for row, name in enumerate(names)}
    size = f", on {tasks:,} tasks a row" if tasks else ""
    boxes = plots.draw_boxes(findings.groups, suite, _boxed_metrics(findings))
    return Section(
        f"Suite: {suite}",
        tables=[
            findings.means(columns, f"Mean {HEADINGS[metric]}{size}."),
            findings.differences(columns, f"Minus that of {findings.baseline}. {_DESCRIPTIVE}"),
        ],
        pictures=[Picture(BOXES, boxes, suite)],
    )
