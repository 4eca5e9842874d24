"""The report's section on where in the genes' space a model is weakest."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from npcurr.experiments.runs.results import Groups
from npcurr.reports.page import Picture, Section
from npcurr.reports.tables import Table
from npcurr.text import number

TABLE, PICTURE = "weaknesses.csv", "weaknesses.png"
NOT_GENES = ["nll", "found_by", "kind"]
_BINS, _SHOWN_GENES, _WORST_LISTED = 8, 3, 10


def section(folder: Path, groups: Groups) -> Section | None:
    """Of the last strategy's first run: in a study, the baseline comes first."""
    runs = [(label, min(seeds), seeds[min(seeds)].path) for label, seeds in groups.items() if seeds]
    found = next((run for run in reversed(runs) if (run[2] / PICTURE).exists()), None)
    if found is None:
        return None
    label, seed, path = found
    frame = pd.read_csv(path / TABLE)
    random = frame[frame.found_by == "chance"]
    genes = [name for name in frame.columns.drop(NOT_GENES) if random[name].nunique() > 1]
    trends = {name: _trend(random, name) for name in genes}
    genes = sorted(genes, key=lambda name: -trends[name].nll.std(ddof=0))[:_SHOWN_GENES]
    if not genes:
        return None
    top = trends[genes[0]].iloc[trends[genes[0]].nll.argmax()]
    where = f"At {top.low:.3g}" if top.low == top.high else f"From {top.low:.3g} to {top.high:.3g}"
    worst = frame.head(_WORST_LISTED).dropna(axis=1, how="all")
    rows = [
        [row.found_by, row.kind, *(number(value, ".3g") for value in row.drop(NOT_GENES[1:]))]
        for _, row in worst.iterrows()
    ]
    header = ["found by", "kind", "NLL", *worst.columns.drop(NOT_GENES)]
    return Section(
        "Where the model is weakest",
        [
            f"Under {label}, seed {seed}, the NLL depends most on the gene “{genes[0]}”. "
            f"{where} the NLL is {top.nll:.2f}, against {random.nll.mean():.2f} over all random "
            "tasks."
        ],
        [Table(header, rows, 2, "The worst tasks that were found.")],
        [
            Picture(
                "Each point is a task, against the genes that matter most. The line is the mean "
                "of the random ones.",
                _draw(frame, {name: trends[name] for name in genes}),
                "weak-genes",
            ),
            Picture("The worst tasks.", path / PICTURE),
        ],
        {"Every task's genes and NLL": (path / TABLE).relative_to(folder).as_posix()},
    )


def _trend(tasks: pd.DataFrame, gene: str) -> pd.DataFrame:
    """The mean NLL at each of a gene's few values, or in ranges that hold equally many tasks."""
    values = tasks[gene]
    ranges = values if values.nunique() <= _BINS else pd.qcut(values, _BINS, duplicates="drop")
    return tasks.groupby(ranges, observed=True).agg(
        low=(gene, "min"), centre=(gene, "mean"), high=(gene, "max"), nll=("nll", "mean")
    )


def _draw(frame: pd.DataFrame, trends: dict[str, pd.DataFrame]) -> Figure:
    genes = list(trends)
    has_map = len(genes) > 1 and frame[genes[:2]].notna().all(axis=1).any()
    figure = Figure(figsize=(1 + 3 * (len(genes) + has_map), 3.2), layout="constrained")
    all_axes = figure.subplots(1, len(genes) + has_map, squeeze=False)[0]
    for axes, (gene, trend) in zip(all_axes, trends.items(), strict=False):
        for (name, own), colour in zip(frame.groupby("found_by"), ("C0", "C3"), strict=False):
            axes.plot(
                own[gene], own.nll, ".", ms=3, alpha=0.5, color=colour, label=f"found by {name}"
            )
        axes.plot(trend.centre, trend.nll, color="black")
        axes.set_xlabel(gene, parse_math=False)
        axes.set_ylabel("NLL")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    if has_map:
        axes, shown = all_axes[-1], frame[::-1]
        limits = shown.nll.quantile([0.02, 0.98]).tolist()
        dots = axes.scatter(*shown[genes[:2]].T.to_numpy(), 10, shown.nll, clim=limits)
        axes.set_xlabel(genes[0], parse_math=False)
        axes.set_ylabel(genes[1], parse_math=False)
        figure.colorbar(dots, label="NLL")
    return figure
