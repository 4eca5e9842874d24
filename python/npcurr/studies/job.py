"""What a worker does for one run. Doing it again continues from where the last attempt got to."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from npcurr import files
from npcurr.config.settings import Settings
from npcurr.errors import RunError
from npcurr.runs.folder import RunFolder
from npcurr.studies.folder import PLAN_FILE, SUITES_FILE
from npcurr.tasks.catalogue import SUITES

if TYPE_CHECKING:
    from npcurr.tables.dataset import Dataset


@dataclass(frozen=True)
class Job:
    study: Path
    """Absolute, since a worker has its own working directory."""
    name: str
    settings: Settings
    suite_tasks: int
    dataset: "Dataset | None"


def do(job: Job) -> None:
    from npcurr.runs import driver
    from npcurr.training import devices

    devices.use_one_cpu_thread()
    if not (job.study / PLAN_FILE).exists():
        raise RunError(f"the worker cannot see {job.study}; all must share it, at that path")
    folder = RunFolder(job.study / job.name)
    if not folder.has_settings():
        driver.start(job.settings, job.dataset, folder.path, progress=False)
    elif not folder.has_summary():
        driver.resume(folder, job.dataset, 1, progress=False)
    if job.suite_tasks:
        _score_suites(folder, job.suite_tasks)


def _score_suites(folder: RunFolder, tasks: int) -> None:
    from npcurr.evaluation.suites import score_task_sets
    from npcurr.runs.loading import TrainedModel

    model = TrainedModel(*folder.read_model()).predictor
    scores = {
        suite: score_task_sets(
            model, {name: replace(row, test_tasks=tasks) for name, row in rows.items()}
        )
        for suite, rows in SUITES.items()
    }
    files.write_json(folder.path / SUITES_FILE, {"tasks": tasks, "scores": scores})
