"""The public functions. Each checks what it can before JAX, which is slow to load, starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npcurr.config import names
from npcurr.config.recipes import FRAME
from npcurr.config.resolve import resolve, validate
from npcurr.errors import InputError
from npcurr.runs.folder import Run, RunFolder
from npcurr.studies import theses
from npcurr.studies.folder import PLAN_FILE, Study, StudyFolder
from npcurr.studies.options import split_options
from npcurr.studies.plan import make_plan

if TYPE_CHECKING:
    from npcurr.config.settings import Settings
    from npcurr.evaluation.metrics import Scores
    from npcurr.runs.loading import TrainedModel
    from npcurr.tables.dataset import Dataset


def train(
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    data: Any = None,
    progress: bool = True,
    report: bool = True,
    **options: Any,
) -> Run:
    """Train a model and return its run.

    Args:
        out: A new or empty folder for the run; by default a new one under `runs/`.
        config: A TOML file of settings, such as another run's `config.toml`.
        data: A table to train on in place of a task set: a file or a DataFrame.
        progress: Whether to show progress on standard error.
        report: Whether to write `report.html` at the end.
        **options: Any of `npcurr train`'s options, such as `strategy="active_bias"` or `seed=1`.
    """
    settings = resolve(options | {"data": _data_setting(data)}, config)
    if out is not None:
        RunFolder(out).check_unused()
    settings, dataset = _read_table(settings, data)
    from npcurr.runs import driver

    run = driver.start(settings, dataset, out, progress)
    return _reported(run) if report else run


def _data_setting(data: Any) -> Any:
    return data if data is None or isinstance(data, str | Path) else FRAME


def _read_table(settings: Settings, data: Any) -> tuple[Settings, Dataset | None]:
    """The settings get the file's full path, so that a run resumes from any working directory."""
    if not settings.data:
        return settings, None
    from npcurr.tables.dataset import read_dataset

    options = settings.columns(), settings.reading()
    if settings.data == FRAME and data is not None:
        return settings, read_dataset(data, *options)
    path = str(Path(settings.data).expanduser().resolve())
    return settings.model_copy(update={"data": path}), read_dataset(settings.data, *options)


def _reported(run: Run) -> Run:
    report(run)
    return run


def resume(
    run: str | Path | Run,
    *,
    data: Any = None,
    devices: int | None = None,
    progress: bool = True,
    report: bool = True,
) -> Run:
    """Continue a run from its last checkpoint. A finished run is returned as it is.

    Args:
        run: The run's folder.
        data: The run's table, if it has moved or was a DataFrame.
        devices: How many devices to use, if not as many as the run began with.
    """
    validate({"devices": devices})
    folder = RunFolder(run)
    if folder.is_finished():
        return Run(folder.path)
    from npcurr.runs import driver

    finished = driver.resume(folder, data, devices, progress)
    return _reported(finished) if report else finished


def load(run: str | Path | Run) -> TrainedModel:
    """The model of a run, finished or not."""
    saved = RunFolder(run).read_model()
    from npcurr.runs.loading import TrainedModel

    return TrainedModel(*saved)


def evaluate(
    run: str | Path | Run,
    *,
    suite: str | None = None,
    tasks: str | None = None,
    data: Any = None,
    **reading: Any,
) -> dict[str, Scores]:
    """Every metric on each row of a suite, on a task set, on a table, or on the run's test tasks.

    A GP task set has a further row for the exact GP, and a table has rows for the baselines.
    `reading` says how the table's file is written, as in `train`.
    """
    if sum(choice is not None for choice in (suite, tasks, data)) > 1:
        raise InputError("give only one of a suite, a task set and a table")
    rows = names.suite(suite) if suite else {tasks: names.task_set(tasks)} if tasks else {}
    model = load(run)
    own = model.settings
    if data is not None or (own.data and not rows):
        return model.score_table(data, **reading)
    from npcurr.evaluation.suites import score_task_sets

    return score_task_sets(
        model.predictor, rows or {own.tasks: names.task_set(own.tasks, own.context, own.targets)}
    )


def compare(
    strategies: Sequence[str],
    *,
    out: str | PathLike | None = None,
    config: str | Path | None = None,
    data: Any = None,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Compare each strategy with the first, over runs paired by seed.

    The same call finishes what is missing. Runs that fail are in the summary's `failures`.

    Args:
        strategies: Two or more.
        out: The study's folder; by default one under `runs/` that the settings name.
        **options: Any of `npcurr compare`'s options, such as `seeds=5` or `tasks="noisy"`.
    """
    design, workers, options = split_options(options | {"data": _data_setting(data)})
    plan = make_plan(strategies, design, options, config)
    settings, dataset = _read_table(plan.settings, data)
    plan = replace(plan, settings=settings, table=dataset.fingerprint if dataset else "")
    path = StudyFolder.default_path(plan) if out is None else Path(out).expanduser()
    from npcurr.studies import runner

    with runner.opened({path: plan}) as studies:
        runner.complete(studies, dataset, workers, progress)
        report(path)
    return Study(path)


def reproduce(
    thesis: str,
    *,
    recipe: str = "published",
    parts: Sequence[str] = (),
    out: str | PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Re-run `mihai2024` or `yoner2024`. The summary has the `claims`, and each part is a study.

    Args:
        recipe: The thesis's settings, "published", or ours, "default".
        parts: Which of the thesis's studies to run, if not all.
        out: The folder; by default `runs/THESIS-RECIPE`.
        **options: Any of `npcurr compare`'s options, such as `seeds=3`.
    """
    design, workers, options = split_options(options)
    plans = theses.thesis_plans(thesis, recipe, parts, design, options)
    path = Path("runs", f"{thesis}-{recipe}") if out is None else Path(out).expanduser()
    theses.claim_folder(path, thesis, recipe)
    from npcurr.studies import runner

    with runner.opened({path / name: plan for name, plan in plans.items()}) as studies:
        runner.say(theses.expected_time(studies), progress)
        runner.complete(studies, None, workers, progress)
        report(path)
    return Study(path)


def report(folder: str | PathLike) -> Path:
    """Write the report of a run, a study or a re-run thesis, and return the page's path."""
    path = Path(folder).expanduser()
    if (path / theses.REPRODUCTION_FILE).exists():
        from npcurr.studies.reproduction import Reproduction

        return Reproduction(path).write_report()
    if (path / PLAN_FILE).exists():
        from npcurr.studies.findings import Findings
        from npcurr.studies.report import write_study_report

        return write_study_report(Findings(StudyFolder.open(path)))
    if not RunFolder(path).has_settings():
        raise InputError(f"{path} is neither a run nor a study")
    from npcurr.runs.report import write_run_report

    return write_run_report(RunFolder(path))
