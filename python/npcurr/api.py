"""The public functions. Each checks what it can before JAX, which is slow to load, starts."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from npcurr.config import names
from npcurr.config.recipes import FRAME
from npcurr.config.resolve import resolve, validate
from npcurr.errors import InputError
from npcurr.runs.folder import Run, RunFolder

if TYPE_CHECKING:
    from npcurr.evaluation.metrics import Scores
    from npcurr.runs.loading import TrainedModel


def train(
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    data: Any = None,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Train a model and return its run.

    Args:
        out: A new or empty folder for the run; by default a new one under `runs/`.
        config: A TOML file of settings, such as another run's `config.toml`.
        data: A table to train on in place of a task set: a file or a DataFrame.
        progress: Whether to show progress on standard error.
        **options: Any of `npcurr train`'s options, such as `strategy="active_bias"` or `seed=1`.
    """
    is_frame = data is not None and not isinstance(data, str | Path)
    settings = resolve(options | {"data": FRAME if is_frame else data}, config)
    if out is not None:
        RunFolder(out).check_unused()
    dataset = None
    if settings.data:
        from npcurr.tables.dataset import read_dataset

        dataset = read_dataset(data if is_frame else settings.data, settings)
        if not is_frame:
            # A run must resume from any working directory.
            settings = settings.model_copy(
                update={"data": str(Path(settings.data).expanduser().resolve())}
            )
    from npcurr.runs import driver

    return driver.start(settings, dataset, out, progress)


def resume(
    run: str | Path | Run, *, data: Any = None, devices: int | None = None, progress: bool = True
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

    return driver.resume(folder, data, devices, progress)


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
