"""The parts that a run's report and a study's share. A run is a study of one strategy and seed."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from npcurr.experiments.runs.results import Groups, Result
from npcurr.reports import plots
from npcurr.reports.page import Picture, Section
from npcurr.reports.tables import Table
from npcurr.text import number


def _only(groups: Groups, keep: Callable[[Result], Any]) -> Groups:
    """Every strategy keeps its place, and so its colour."""
    return {
        label: {seed: run for seed, run in runs.items() if keep(run)}
        for label, runs in groups.items()
    }


def _bands(groups: Groups) -> str:
    many = max(map(len, groups.values())) > 1
    return " Lines are means over seeds, and bands their 95% intervals." if many else ""


def means_table(
    groups: Groups, columns: Mapping[str, tuple[Callable[[Result], Any], str]], caption: str = ""
) -> Table:
    """Means over seeds. Each column is a function of a run, and the format of its mean."""

    def cell(runs: Mapping[int, Result], value: Callable[[Result], Any], form: str) -> str:
        values = np.array([value(run) for run in runs.values()], np.float64)
        return number(values.mean() if runs else None, form)

    rows = [
        [label, *(cell(runs, *column) for column in columns.values())]
        for label, runs in groups.items()
    ]
    return Table(["", *columns], rows, caption=caption)


def cost_table(groups: Groups) -> Table:
    return means_table(
        groups,
        {
            "steps": (lambda run: run.summary.cost.steps, ",.0f"),
            "visits": (lambda run: run.summary.cost.visits, ",.0f"),
            "extra forward passes": (lambda run: run.summary.cost.extra_forward_passes, ",.0f"),
            "skipped steps": (lambda run: run.summary.skipped_steps, ",g"),
            "seconds training": (lambda run: run.summary.seconds["train"], ",.1f"),
            "seconds in all": (lambda run: run.summary.seconds["total"], ",.1f"),
        },
        "The cost of a run. A visit is one task in one training batch.",
    )


def learning(groups: Groups, metric: str) -> Section:
    figure = plots.draw_curves(groups, [metric, "loss"], ["visits", "seconds"])
    caption = (
        "The score on the first test tasks, and the loss on the tasks that the curriculum drew."
    )
    picture = Picture(caption + _bands(groups), figure, "learning")
    return Section("Learning and its cost", tables=[cost_table(groups)], pictures=[picture])


def fits(groups: Groups) -> Section:
    pictures = [
        Picture(f"{label}, seed {min(runs)}", path)
        for label, runs in groups.items()
        if runs and (path := runs[min(runs)].path / "fits.png").exists()
    ]
    return Section("Example fits", pictures=pictures)


def calibration(groups: Groups) -> Section | None:
    recorded = _only(groups, lambda run: run.summary.calibration)
    if not any(recorded.values()):
        return None
    caption = "How often test points fall inside each interval. Below 0, the model is too sure."
    picture = Picture(caption + _bands(groups), plots.draw_calibration(recorded), "calibration")
    return Section("Calibration", pictures=[picture])


def favoured(groups: Groups) -> Section:
    def recorded(key: str) -> Callable[[Result], Any]:
        return lambda run: getattr(run.summary.curriculum, key)

    def by_kind(key: str, form: str, caption: str) -> Table:
        def value(kind: str) -> Callable[[Result], Any]:
            return lambda run: getattr(run.summary.curriculum.kinds.get(kind), key, None)

        return means_table(groups, {kind: (value(kind), form) for kind in kinds}, caption)

    runs = (run for seeds in groups.values() for run in seeds.values())
    kinds = dict.fromkeys(kind for run in runs for kind in run.summary.curriculum.kinds)
    evenness = {
        "effective tasks": (recorded("effective_tasks"), ",.0f"),
        "largest share of draws": (recorded("largest_share_of_draws"), ".3%"),
        "effective visits": (recorded("effective_visits"), ",.0f"),
    }
    tables = [
        by_kind("share_of_draws", ".1%", "Each kind of task's share of the draws."),
        by_kind("mean_weight", ".2f", "The mean weight of its losses."),
        means_table(
            groups,
            evenness,
            "The size of a pool that would be drawn as evenly, the most drawn task's share, and "
            "the number of visits that would weigh as evenly.",
        ),
    ]
    evolved = _only(groups, lambda run: any("mean_fitness" in r for r in recorded("rounds")(run)))
    caption = "How hard the evolved tasks were for the model, at each round."
    return Section(
        "What the curriculum favoured",
        tables=tables if len(kinds) > 1 else tables[2:],
        pictures=[Picture(caption, plots.draw_fitness(evolved), "fitness")]
        if any(evolved.values())
        else [],
    )


def provenance(settings: Mapping[str, Any], groups: Groups) -> Section:
    machines = {
        f"{run.summary.device}; "
        + ", ".join(f"{name} {version}" for name, version in run.summary.versions.items())
        for runs in groups.values()
        for run in runs.values()
    }
    return Section(
        "Settings",
        [f"Run on {machine}." for machine in sorted(machines)],
        [Table(["setting", "value"], [[name, str(value)] for name, value in settings.items()], 2)],
        links={"Every score and cost": "results.csv", "The learning curves": "curves.csv"},
    )
