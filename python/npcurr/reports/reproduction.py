"""The report of a re-run thesis: its claims, and its figures from our runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from npcurr import files
from npcurr.experiments.resolve import read_toml
from npcurr.experiments.studies.claims import CLAIMS, PLATEAU_LOSS, STALLED_NLL, Assessment
from npcurr.experiments.studies.findings import Findings, score
from npcurr.experiments.studies.folder import PLAN_FILE, StudyFolder
from npcurr.experiments.studies.options import Design
from npcurr.experiments.studies.theses import REPRODUCTION_FILE, parts_of, thesis_plans
from npcurr.reports import plots
from npcurr.reports.page import Picture, Section, write_page
from npcurr.reports.study import BOXES, write_study_report
from npcurr.reports.tables import Table
from npcurr.text import number

_BANDS = "Means over seeds, with 95% bands."


class Reproduction:
    def __init__(self, path: Path) -> None:
        saved = read_toml(path / REPRODUCTION_FILE)
        self.path, self._thesis, self._recipe = path, saved["thesis"], saved["recipe"]
        self._all_parts = parts_of(self._thesis, self._recipe)
        self.parts = {
            name: Findings(StudyFolder.open(path / name))
            for name in self._all_parts
            if (path / name / PLAN_FILE).exists()
        }

    def claims(self) -> list[dict[str, Any]]:
        claims = [c for c in CLAIMS[self._thesis] if set(c.parts) <= self._all_parts.keys()]
        found = []
        for claim in claims:
            assessment = Assessment("-", "not run")
            if set(claim.parts) <= self.parts.keys():
                assessment = claim.test(len(claims), *(self.parts[name] for name in claim.parts))
            found.append(
                {"claim": claim.statement, "in the thesis": claim.in_thesis}
                | {
                    "here": assessment.verdict,
                    "measure": claim.measure,
                    "value": assessment.measured,
                }
            )
        return found

    def claims_table(self) -> Table:
        claims = self.claims()
        caption = f"Intervals are paired by seed, and all {len(claims)} hold together at 95%."
        return Table(list(claims[0]), [list(claim.values()) for claim in claims], 4, caption)

    def _scores_table(self) -> Table:
        rows = []
        for name, part in self.parts.items():
            for label, runs in part.groups.items():
                nll, rmse = ([score(m)(run) for run in runs.values()] for m in ("nll", "rmse"))
                means = (number(sum(v) / len(v) if v else None) for v in (nll, rmse))
                stalls = part.plan.settings.tasks == "noisy"
                rows.append(
                    [
                        name,
                        label,
                        f"{len(runs)} of {len(part.plan.seeds)}",
                        *means,
                        number(np.median(nll) if nll else None),
                        f"{min(nll):.3g} to {max(nll):.3g}" if nll else "-",
                        str(sum(value > STALLED_NLL for value in nll)) if stalls else "-",
                    ]
                )
        header = [
            "part",
            "strategy",
            "runs",
            "NLL",
            "RMSE",
            "median NLL",
            "range of NLL",
            "stalled",
        ]
        return Table(
            header, rows, 2, f"A run on noisy has stalled if its NLL is over {STALLED_NLL}."
        )

    def plateaus(self) -> list[dict[str, Any]]:
        """Of each run on `families`: when it left the plateau, if it did, and its scores."""
        found = []
        for label, runs in (
            self.parts["families"].groups.items() if "families" in self.parts else ()
        ):
            for seed, run in runs.items():
                below, summary = run.curve("steps")[run.curve("loss") < PLATEAU_LOSS], run.summary
                found.append(
                    {
                        "strategy": label,
                        "seed": seed,
                        "left_plateau": int(below[0]) if len(below) else None,
                        "kept_step": summary.best_step
                        if summary.last_weights
                        else summary.cost.steps,
                        "nll": summary.test.nll,
                        "last_nll": (summary.last_weights or summary.test).nll,
                    }
                )
        return found

    def tables(self) -> list[Table]:
        """Of the scores."""
        forms = ("d", ",d", ",d", ".3f", ".3f")
        rows = [
            [run["strategy"], *map(number, list(run.values())[1:], forms)]
            for run in self.plateaus()
        ]
        header = ["strategy", "seed", "left the plateau by step", "weights of step", "NLL"]
        caption = f"A run on families has left the plateau once its loss is under {PLATEAU_LOSS}."
        each = Table([*header, "NLL of the last weights"], rows, 1, caption)
        return [self._scores_table(), each] if rows else [self._scores_table()]

    def departures(self) -> list[str]:
        """Where the caller's settings replaced the thesis's."""
        own = thesis_plans(self._thesis, self._recipe, [], Design(), {})
        found = []
        for name, part in self.parts.items():
            expected = own[name].shared()
            changed = [f"{k} {v}" for k, v in part.plan.shared().items() if expected.get(k) != v]
            if changed:
                found.append(f"The part {name} ran with other settings: {', '.join(changed)}.")
        return found

    def write_report(self) -> Path:
        for part in self.parts.values():
            write_study_report(part)
        failures = [
            {"part": name} | run.to_json() for name, p in self.parts.items() for run in p.failures
        ]
        files.write_json(
            self.path / "summary.json",
            {"claims": self.claims(), "plateaus": self.plateaus(), "failures": failures},
        )
        missing = [f"{len(failures)} runs failed or have not finished."] if failures else []
        figures = self._mihai_figures() if self._thesis == "mihai2024" else self._yoner_figures()
        links = {f"The report of {name}": f"{name}/report.html" for name in self.parts}
        how = "as published" if self._recipe == "published" else "under the default recipe"
        return write_page(
            self.path,
            f"{self._thesis}, {how}",
            [
                Section("Claims", missing + self.departures(), [self.claims_table()]),
                Section("Scores", tables=self.tables(), links=links),
                Section("The thesis's figures", pictures=list(figures)),
            ],
        )

    def _finished(self) -> dict[str, Findings]:
        return {name: part for name, part in self.parts.items() if any(part.groups.values())}

    def _mihai_figures(self) -> Iterator[Picture]:
        parts, numbers = self._finished(), {"families": "Figure 8", "noisy": "Figure 9"}
        for name, part in parts.items():
            title = numbers.get(name, name)
            yield Picture(
                f"{title}: test NLL during training on {part.plan.settings.tasks}. {_BANDS}",
                plots.draw_curves(part.groups, ["nll"], ["visits"]),
                title.lower().replace(" ", "-"),
            )
        if "families" in parts and parts["families"].plan.suite_tasks:
            both = ["nll", "rmse"]
            suites = {"in-distribution": both, "near": ["nll"], "far": both}
            for figure, (suite, metrics) in enumerate(suites.items(), start=10):
                yield Picture(
                    f"Figure {figure}: the {suite} suite. {BOXES}",
                    plots.draw_boxes(parts["families"].groups, suite, metrics),
                    f"figure-{figure}",
                )

    def _yoner_figures(self) -> Iterator[Picture]:
        columns = {"loss": "training loss", "rmse": "test RMSE", "nll": "test NLL"}
        for part in self._finished().values():
            panels = [(column, label) for column in columns for label in ("fresh", "genetic")]
            for figure, (column, label) in enumerate(panels, start=1):
                alone = {name: runs if name == label else {} for name, runs in part.groups.items()}
                yield Picture(
                    f"Figure {figure}: {columns[column]} under {label}. {_BANDS}",
                    plots.draw_curves(alone, [column], ["visits"]),
                    f"figure-{figure}",
                )
