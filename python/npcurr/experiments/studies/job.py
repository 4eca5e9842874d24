"""What a worker does for one run. Doing it again continues from where the last attempt got to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from npcurr.errors import RunError
from npcurr.experiments.runs.folder import RunFolder
from npcurr.experiments.settings import Settings
from npcurr.experiments.studies.folder import PLAN_FILE, write_suites
from npcurr.tasks.catalogue import SUITES


@dataclass(frozen=True)
class Job:
    """The user's objects and data travel with it."""

    study: Path
    """Absolute, since a worker has its own working directory."""
    name: str
    settings: Settings
    tasks: Any
    suite_tasks: int
    illustrate: Callable[..., None] | None


def do(job: Job) -> None:
    from npcurr import devices
    from npcurr.experiments.runs import driver

    devices.use_one_cpu_thread()
    if not (job.study / PLAN_FILE).exists():
        raise RunError(f"the worker cannot see {job.study}; all must share it, at that path")
    folder, observers = RunFolder(job.study / job.name), driver.Observers(illustrate=job.illustrate)

    def own_objects(stored: Settings, metadata: Any) -> tuple[Settings, Any]:
        """Whatever the run's files name, only the study's own parts are used."""
        own = {name: getattr(job.settings, name) for name in ("model", "strategy", "init")}
        return stored.model_copy(update=own), job.tasks

    if not folder.has_settings():
        driver.start(job.settings, job.tasks, folder.path, observers)
    elif not folder.has_summary():
        driver.resume(folder, own_objects, (), 1, observers)
    if job.suite_tasks:
        _score_suites(folder, job)


def _score_suites(folder: RunFolder, job: Job) -> None:
    from npcurr.evaluation.suites import score_marginals
    from npcurr.experiments.trained import Trained

    model = Trained.from_state(job.settings, folder.read_model()[1], ()).predictor
    scores = {
        suite: {
            name: score_marginals(model, replace(row, test_tasks=job.suite_tasks))
            for name, row in rows.items()
        }
        for suite, rows in SUITES.items()
    }
    write_suites(folder.path, job.suite_tasks, scores)
