"""The files of a study."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from npcurr import descriptions, files
from npcurr.errors import InputError
from npcurr.evaluation.scores import Scores
from npcurr.experiments import migrations
from npcurr.experiments.resolve import read_toml, validate
from npcurr.experiments.runs.folder import RunFolder
from npcurr.experiments.runs.results import Suites
from npcurr.experiments.settings import Settings
from npcurr.experiments.studies.plan import Arm, Plan

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
PLAN_FILE = "study.toml"
SUITES_FILE = "suites.json"


@dataclass(frozen=True)
class Study:
    """A study's folder. It can stand wherever a path can."""

    path: Path

    def __repr__(self) -> str:
        finished = (self.path / "summary.json").exists()
        verdicts = self.summary.get("verdicts", []) if finished else []
        found = "".join(f", {one['strategy']}: {one['verdict']}" for one in verdicts)
        return f"Study({str(self.path)!r}{found})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def summary(self) -> dict[str, Any]:
        """The verdicts, the speed-ups, and the runs that failed."""
        return json.loads((self.path / "summary.json").read_bytes())

    @property
    def results(self) -> "pd.DataFrame":
        """A row for each strategy, seed, suite, row and metric."""
        import pandas as pd

        return pd.read_csv(self.path / "results.csv")


def read_suites(run: Path, tasks: int) -> Suites | None:
    """A run's scores on the suites, or None if it has none at this many tasks a row."""
    if not tasks:
        return {}
    path = run / SUITES_FILE
    saved = json.loads(path.read_bytes()) if path.exists() else {}
    if saved.get("tasks") != tasks:
        return None
    return {
        suite: {row: Scores.from_json(scores) for row, scores in rows.items()}
        for suite, rows in saved["scores"].items()
    }


def write_suites(run: Path, tasks: int, suites: Suites) -> None:
    scores = {
        suite: {row: scores.to_json() for row, scores in rows.items()}
        for suite, rows in suites.items()
    }
    files.write_json(run / SUITES_FILE, {"tasks": tasks, "scores": scores})


class StudyFolder:
    def __init__(self, path: Path, plan: Plan, failures: Mapping[str, str] = {}) -> None:
        self.path, self.plan = path, plan
        self.failures = dict(failures)
        """Why each failed run did, by its name."""

    @classmethod
    def open(cls, path: Path) -> "StudyFolder":
        saved = read_toml(path / PLAN_FILE)
        if (stored_format := saved.pop("format", None)) not in (1, FORMAT):
            raise InputError(
                f"{path / PLAN_FILE} is not of a format up to {FORMAT}; upgrade npcurr"
            )
        try:
            saved = migrations.study(saved) if stored_format == 1 else saved
            failures = saved.pop("failures")
            variants = {
                label: validate(stored, f"{path / PLAN_FILE}: ")
                for label, stored in saved.pop("variants").items()
            }
            return cls(path, Plan(variants, **saved), failures)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path / PLAN_FILE} is damaged ({error})") from error

    @classmethod
    def earlier_plan(cls, path: Path | None) -> Plan | None:
        """That of the study which is already there, if there is one."""
        return cls.open(path).plan if path and (path / PLAN_FILE).exists() else None

    @staticmethod
    def default_path(plan: Plan) -> Path:
        """The same for the same settings, so that the same command continues the study."""
        usual, plan = Settings().stored(), plan.with_usual_pools()
        chosen = {name: value for name, value in plan.shared().items() if value != usual.get(name)}
        # More strategies join a study, but other variants may reuse its labels.
        others = [] if plan.varied() == ["strategy"] else list(map(plan.stored, plan.variants))
        identity = [chosen, others, plan.charge_passes, sorted(set(plan.fingerprints.values()))]
        model, subject = descriptions.label(plan.settings.model), Path(plan.settings.subject()).stem
        name = f"study-{model}-{subject}-{zlib.crc32(repr(identity).encode()):08x}"
        return Path("runs", files.safe_name(name))

    @classmethod
    def extended(cls, path: Path, plan: Plan) -> "StudyFolder":
        """With the plan widened to the runs that the folder has, so that none drops out."""
        if not (path / PLAN_FILE).exists():
            files.check_empty(path)
            return cls(path, plan)
        old = cls.open(path)
        if not any(path.glob("*/seed-*/config.toml")):
            # Nothing could start, so the corrected command may have other settings.
            return cls(path, plan)
        old._check_same(plan)
        begun = [
            (arm, seed)
            for arm, seed in old.plan.runs()
            if (path / arm.run_name(seed) / "config.toml").exists()
        ]
        budgets = {arm.budget for arm, _ in begun if arm.variant == plan.baseline}
        kept = [arm.variant for arm, _ in begun if arm.variant not in plan.variants]
        wider = replace(
            plan,
            variants=plan.variants | {label: old.plan.variants[label] for label in kept},
            fingerprints=old.plan.fingerprints | plan.fingerprints,
            seeds=sorted({*plan.seeds, *(seed for _, seed in begun)}),
            budgets=sorted({*plan.budgets, *budgets} - {1}),
        )
        return cls(path, wider)

    def _check_same(self, plan: Plan) -> None:
        """A variant that the study has must be as it was, and so must what all of them share."""
        old, both = self.plan, [label for label in plan.variants if label in self.plan.variants]
        if not both:
            old, plan = old.with_usual_pools(), plan.with_usual_pools()
        # Data may move; its fingerprint shows that it is the same.
        ignored = {"data"} | ({"tasks"} if any(plan.fingerprints.values()) else set())
        varied = {*old.varied(), *plan.varied()}
        pairs = [(label, label, ignored) for label in both]
        for was, now, skipped in pairs or [(old.baseline, plan.baseline, ignored | varied)]:
            is_other_data = old.fingerprints.get(was, "") != plan.fingerprints.get(now, "")
            if is_other_data and (both or not varied & ignored):
                raise InputError(f"{self.path} is a study of other data; choose another folder")
            before = old.stored(was) | {"charge_passes": old.charge_passes}
            after = plan.stored(now) | {"charge_passes": plan.charge_passes}
            for name in sorted((before.keys() | after.keys()) - skipped):
                if before.get(name) != after.get(name):
                    raise InputError(
                        f"{self.path} is a study with {name} {before.get(name)!r}, not "
                        f"{after.get(name)!r}; give the same settings to continue it, or choose "
                        "another folder"
                    )

    def save(self) -> None:
        variants = {label: self.plan.stored(label) for label in self.plan.variants}
        saved = {
            "format": FORMAT,
            **vars(self.plan),
            "variants": variants,
            "failures": self.failures,
        }
        files.write_text(self.path / PLAN_FILE, tomli_w.dumps(saved))

    def is_done(self, arm: Arm, seed: int) -> bool:
        run = self.path / arm.run_name(seed)
        return RunFolder(run).has_summary() and read_suites(run, self.plan.suite_tasks) is not None

    def missing(self) -> list[tuple[Arm, int]]:
        return [run for run in self.plan.runs() if not self.is_done(*run)]
