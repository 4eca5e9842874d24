"""The files of a study."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from npcurr import files
from npcurr.config.resolve import read_toml, validate
from npcurr.errors import InputError
from npcurr.runs.folder import RunFolder
from npcurr.studies.plan import Arm, Plan

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
PLAN_FILE = "study.toml"
SUITES_FILE = "suites.json"


@dataclass(frozen=True)
class Study:
    """A study's folder. It can stand wherever a path can."""

    path: Path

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


def read_suites(run: Path, tasks: int) -> dict[str, Any] | None:
    """A run's scores on the suites, or None if it has none at this many tasks a row."""
    if not tasks:
        return {}
    path = run / SUITES_FILE
    saved = json.loads(path.read_bytes()) if path.exists() else {}
    return saved["scores"] if saved.get("tasks") == tasks else None


class StudyFolder:
    def __init__(self, path: Path, plan: Plan, failures: Mapping[str, str] = {}) -> None:
        self.path, self.plan = path, plan
        self.failures = dict(failures)
        """Why each failed run did, by its name."""

    @classmethod
    def open(cls, path: Path) -> "StudyFolder":
        saved = read_toml(path / PLAN_FILE)
        if saved.pop("format", None) != FORMAT:
            raise InputError(f"{path / PLAN_FILE} is not of format {FORMAT}; upgrade npcurr")
        try:
            failures = saved.pop("failures")
            settings = validate(saved.pop("settings"), f"{path / PLAN_FILE}: ")
            return cls(path, Plan(settings, **saved), failures)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path / PLAN_FILE} is damaged ({error})") from error

    @staticmethod
    def default_path(plan: Plan) -> Path:
        """The same for the same settings, so that the same command continues the study."""
        chosen = plan.settings.model_dump(exclude_defaults=True, exclude={"strategy", "seed"})
        digest = zlib.crc32(repr([chosen, plan.charge_passes, plan.table]).encode())
        name = f"study-{plan.settings.model}-{plan.settings.tasks}-{digest:08x}"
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
        budgets = {arm.budget for arm, _ in begun if arm.strategy == plan.strategies[0]}
        wider = replace(
            plan,
            strategies=list(dict.fromkeys(plan.strategies + [arm.strategy for arm, _ in begun])),
            seeds=sorted({*plan.seeds, *(seed for _, seed in begun)}),
            budgets=sorted({*plan.budgets, *budgets} - {1}),
        )
        return cls(path, wider)

    def _check_same(self, plan: Plan) -> None:
        if self.plan.table != plan.table:
            raise InputError(f"{self.path} is a study of other data; choose another folder")
        was, now = (p.shared() | {"charge_passes": p.charge_passes} for p in (self.plan, plan))
        # A table may move; its fingerprint has shown that it is the same.
        for name in sorted((was.keys() | now.keys()) - {"data"}):
            if was.get(name) != now.get(name):
                raise InputError(
                    f"{self.path} is a study with {name} {was.get(name)!r}, not {now.get(name)!r}; "
                    "give the same settings to continue it, or choose another folder"
                )

    def save(self) -> None:
        plan = asdict(self.plan) | {"settings": self.plan.shared()}
        saved = {"format": FORMAT, **plan, "failures": self.failures}
        files.write_text(self.path / PLAN_FILE, tomli_w.dumps(saved))

    def is_done(self, arm: Arm, seed: int) -> bool:
        run = self.path / arm.run_name(seed)
        return RunFolder(run).has_summary() and read_suites(run, self.plan.suite_tasks) is not None

    def missing(self) -> list[tuple[Arm, int]]:
        return [run for run in self.plan.runs() if not self.is_done(*run)]
