"""The public functions. Each checks what it can before JAX, which is slow to load, starts."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from npcurr.config import names
from npcurr.config.resolve import resolve, validate
from npcurr.errors import InputError
from npcurr.runs.folder import Run, RunFolder

if TYPE_CHECKING:
    from npcurr.evaluation.metrics import Scores
    from npcurr.evaluation.predictor import Predictor


def train(
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Train a model and return its run.

    Args:
        out: A new or empty folder for the run; by default a new one under `runs/`.
        config: A TOML file of settings, such as another run's `config.toml`.
        progress: Whether to show progress on standard error.
        **options: Any of `npcurr train`'s options, such as `strategy="active_bias"` or `seed=1`.
    """
    settings = resolve(options, config)
    if out is not None:
        RunFolder(out).check_unused()
    from npcurr.runs import driver

    return driver.start(settings, out, progress)


def resume(run: str | Path | Run, *, devices: int | None = None, progress: bool = True) -> Run:
    """Continue a run from its last checkpoint. A finished run is returned as it is.

    Args:
        run: The run's folder.
        devices: How many devices to use, if not as many as the run began with.
    """
    validate({"devices": devices})
    folder = RunFolder(run)
    if folder.is_finished():
        return Run(folder.path)
    from npcurr.runs import driver

    return driver.resume(folder, devices, progress)


def load(run: str | Path | Run) -> Predictor:
    """The model of a run, finished or not."""
    saved = RunFolder(run).read_model()
    from npcurr.runs.loading import predictor

    return predictor(saved)


def evaluate(
    run: str | Path | Run, *, suite: str | None = None, tasks: str | None = None
) -> dict[str, Scores]:
    """Every metric on each row of a suite, on a task set, or by default on the run's test tasks.

    On a GP task set, a further row gives the exact GP's scores.
    """
    if suite and tasks:
        raise InputError("give either a suite or a task set, not both")
    saved = RunFolder(run).read_model()
    own = saved.settings
    if suite:
        rows = names.suite(suite)
    elif tasks:
        rows = {tasks: names.task_set(tasks)}
    else:
        rows = {own.tasks: names.task_set(own.tasks, own.context, own.targets)}
    from npcurr.evaluation.suites import score_task_sets
    from npcurr.runs.loading import predictor

    return score_task_sets(predictor(saved), rows)
