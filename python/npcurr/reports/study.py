"""A study's report."""

from pathlib import Path

from npcurr import files
from npcurr.descriptions import label
from npcurr.experiments.runs.results import TEST, any_result
from npcurr.experiments.studies.findings import Findings, score
from npcurr.reports import judgements, plots, sections, verdicts, weaknesses
from npcurr.reports.page import Picture, Section, write_page
from npcurr.reports.tables import HEADINGS, Table
from npcurr.reports.tidy import write_tidy_tables

_DESCRIPTIVE = "These 95% intervals describe; they are not corrected for their number."
BOXES = "Each point is a seed. A box spans the quartiles."


def write_study_report(findings: Findings) -> Path:
    plan, groups = findings.plan, findings.groups
    files.write_json(findings.path / "summary.json", findings.to_json())
    failed = [verdicts.failures(findings)] if findings.failures else []
    parts: list[Section | None] = [Section("Verdict", verdicts.sentences(findings), failed)]
    if any(groups.values()):
        write_tidy_tables(findings.path, groups)
        rivals = {name: groups[name] for name in plan.variants}
        parts += [
            _test_scores(findings),
            sections.learning(groups, plan.metric),
            *(_suite(findings, name) for name in _shared_suites(findings) if name != TEST),
            sections.fits(rivals),
            weaknesses.section(findings.path, rivals),
            sections.calibration(groups),
            sections.favoured(groups),
            judgements.section(findings.path, groups),
            _differing_settings(findings),
            sections.provenance(plan.shared() | {"seeds": plan.seeds}, groups),
        ]
    title = f"{', '.join(findings.rivals)} against {findings.baseline}"
    model = "" if "model" in plan.varied() else f": {label(plan.settings.model)}"
    return write_page(findings.path, f"{title}{model} on {plan.settings.subject()}", parts)


def _shared_suites(findings: Findings) -> list[str]:
    """Those that every run has, with the same rows."""
    runs = [run for seeds in findings.groups.values() for run in seeds.values()]
    return [
        name
        for name, rows in runs[0].suites.items()
        if all(list(run.suites.get(name, ())) == list(rows) for run in runs)
    ]


def _differing_settings(findings: Findings) -> Section:
    plan = findings.plan
    rows = [
        [name, *(str(plan.stored(variant).get(name, "-")) for variant in plan.variants)]
        for name in plan.varied()
    ]
    header = ["setting", *plan.variants]
    return Section("How the variants differ", tables=[Table(header, rows, len(header))])


def _boxed_metrics(findings: Findings) -> list[str]:
    return [findings.plan.metric, "rmse" if findings.plan.metric == "nll" else "nll"]


def _test_scores(findings: Findings) -> Section:
    # The table is wide, so the verdict's own metric comes first.
    columns = {HEADINGS[metric]: score(metric) for metric in [findings.plan.metric, *HEADINGS]}
    caption = f"Paired differences from {findings.baseline}. {_DESCRIPTIVE}"
    tables = [verdicts.mean_scores(findings), verdicts.differences(findings, columns, caption)]
    if findings.plan.budgets:
        tables.append(verdicts.budgets(findings))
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
            verdicts.means(findings, columns, f"Mean {HEADINGS[metric]}{size}."),
            verdicts.differences(
                findings, columns, f"Minus that of {findings.baseline}. {_DESCRIPTIVE}"
            ),
        ],
        pictures=[Picture(BOXES, boxes, suite)],
    )
