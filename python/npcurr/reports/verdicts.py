"""A study's findings in words and tables, for the terminal and the page."""

import numpy as np

from npcurr.experiments.studies import statistics
from npcurr.experiments.studies.findings import Findings, SpeedUp, Value, Verdict, score
from npcurr.reports.sections import means_table
from npcurr.reports.tables import HEADINGS, Table
from npcurr.text import interval

_SHAPE_THE_TESTS = {
    "tasks",
    "data",
    "context",
    "targets",
    "id",
    "x",
    "y",
    "group",
    "window",
    "log_y",
}


def sentences(findings: Findings) -> list[str]:
    count = len(findings.rivals)
    method = f"Differences from {findings.baseline} are paired by seed, and lower is better. " + (
        f"The {count} t intervals hold together at 95%."
        if count > 1
        else "The t interval holds at 95%."
    )
    found = [
        *(_verdict(findings, one) for one in findings.verdicts),
        *(_speed_up(findings, one) for one in findings.speed_ups),
        method,
    ]
    if varied := sorted(_SHAPE_THE_TESTS.intersection(findings.plan.varied())):
        found.append(
            f"The variants differ in {' and '.join(varied)}, so each is scored on its own test "
            "tasks, which may be easier or harder."
        )
    return found


def _verdict(findings: Findings, found: Verdict) -> str:
    baseline, seeds = findings.baseline, len(findings.plan.seeds)
    if found.verdict == statistics.TOO_FEW_SEEDS:
        return f"{found.variant}: no verdict; fewer than 2 seeds finished under it and {baseline}."
    link = "from" if found.verdict == statistics.NO_DIFFERENCE else "than"
    over = (
        f"{seeds} seeds"
        if found.pairs == seeds
        else f"only {found.pairs} of {seeds} seeds; the missing runs could change this"
    )
    return (
        f"{found.variant}: {found.verdict} {link} {baseline}. "
        f"{HEADINGS[findings.plan.metric]} {interval(found.difference)}, over {over}."
    )


def _speed_up(findings: Findings, found: SpeedUp) -> str:
    least, most = found.measured
    beyond = {0: f"under {least:.2g}", np.inf: f"over {most:.2g}"}
    estimate, low, high = (beyond.get(part, f"{part:.2g}") for part in found.factor)
    doubt = "at 95% confidence" if low == high else f"(95% interval: {low} to {high})"
    return (
        f"To match {found.variant}, {findings.baseline} needs {estimate} times its budget {doubt}."
    )


def means(findings: Findings, columns: dict[str, Value], caption: str = "") -> Table:
    formatted = {name: (value, "#.4g") for name, value in columns.items()}
    return means_table(findings.groups, formatted, caption)


def differences(findings: Findings, columns: dict[str, Value], caption: str) -> Table:
    rows = [
        [
            name,
            *(interval(findings.difference(name, findings.baseline, v)) for v in columns.values()),
        ]
        for name in findings.rivals
    ]
    return Table(["", *columns], rows, caption=caption)


def mean_scores(findings: Findings) -> Table:
    columns = {heading: score(metric) for metric, heading in HEADINGS.items()}
    return means(findings, columns, "Means over seeds.")


def budgets(findings: Findings) -> Table:
    labels = findings.baseline_labels
    rows = [
        [name, *(interval(findings.difference(name, label, findings.primary)) for label in labels)]
        for name in findings.rivals
    ]
    caption = (
        f"{HEADINGS[findings.plan.metric]} minus that of {findings.baseline} at each budget, with "
        "95% intervals. Each budget has its own whole schedule."
    )
    return Table(["", *(f"minus {label}" for label in labels)], rows, caption=caption)


def failures(findings: Findings) -> Table:
    rows = [list(map(str, failure)) for failure in findings.failures]
    return Table(["", "seed", "left out because"], rows, 3)
