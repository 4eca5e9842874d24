"""Takes settings to a trained model: in memory, into a new run folder, or on from a checkpoint."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from npcurr import devices, files
from npcurr.experiments import assembly
from npcurr.experiments.runs.callbacks import Checkpoints, FinalScores, LearningCurve
from npcurr.experiments.runs.folder import Run, RunFolder
from npcurr.experiments.runs.results import CurvePoint
from npcurr.experiments.settings import Settings
from npcurr.experiments.trained import Trained
from npcurr.inference.predictor import Predictor
from npcurr.tasks import Tasks
from npcurr.training import loop
from npcurr.training.progress import ProgressDisplay
from npcurr.training.trainer import Trainer


@dataclass(frozen=True)
class Observers:
    """Who watches a run. None of them changes its results, unless a callback stops it."""

    callbacks: Sequence[Any] = ()
    progress: bool = False
    model_class: type[Trained] = Trained
    """What callbacks are shown, and `fit` returns."""
    illustrate: Callable[[Path, Trainer], None] | None = None
    """Draws into a run's folder, once its summary is safe."""


def prepare(settings: Settings, tasks: Any) -> tuple[Settings, Trainer]:
    """A new run, compiled. The settings gain the number of devices."""
    count = devices.choose_count(settings.devices, settings.batch_size)
    settings = settings.model_copy(update={"devices": count})
    trainer = assembly.trainer(settings, tasks, count, _initial_model(settings))
    trainer.compile()
    return settings, trainer


def _initial_model(settings: Settings) -> Predictor | None:
    if isinstance(settings.init, Trained):
        return settings.init.predictor
    if not settings.goes_on:
        return None
    _, saved = RunFolder(settings.init).read_model()
    return Predictor.from_state(saved["model"], (), assembly.model(settings))


def fit(
    settings: Settings,
    trainer: Trainer,
    observers: Observers,
    own: Sequence[Any] = (),
    where: str = "",
) -> Trained:
    """`own` are the callbacks of a run folder."""
    as_model = partial(observers.model_class.of, settings)
    display = [ProgressDisplay(where)] if observers.progress else []
    loop.run(loop.TrainingState(trainer, as_model), [*observers.callbacks, *own, *display])
    return as_model(trainer.best_predictor(), trainer)


def start(settings: Settings, tasks: Any, out: str | PathLike | None, observers: Observers) -> Run:
    # A run that cannot start leaves no folder in the way of the corrected command.
    settings, trainer = prepare(settings, tasks)
    curve_tasks = _curve_tasks(settings, trainer)
    folder = RunFolder.with_new_name(settings) if out is None else RunFolder(out)
    with files.locked(folder.path):
        folder.check_unused()
        folder.write_settings(settings)
        return _finish(
            folder, settings, trainer, LearningCurve(folder, settings, curve_tasks, []), observers
        )


def resume(
    folder: RunFolder,
    objects: Callable[[Settings, Any], tuple[Settings, Any]],
    trust: Collection[str],
    device_count: int | None,
    observers: Observers,
) -> Run:
    """`objects` turns the stored settings and metadata into usable settings, and their tasks."""
    with files.locked(folder.path):
        saved = folder.read_checkpoint()
        settings, tasks = objects(folder.read_settings(saved), saved and saved["model"]["metadata"])
        if device_count is None and settings.devices:
            device_count = min(settings.devices, len(devices.available(settings.devices)))
        device_count = devices.choose_count(device_count, settings.batch_size)
        if saved:
            assembly.check_same_tasks(tasks, saved["model"]["metadata"])
            own = Trained.from_state(settings, saved, trust).predictor
            trainer = assembly.trainer(settings, tasks, device_count, own, resuming=True)
            trainer.load_state_dict(saved["trainer"])
            trainer.clock.add(saved["seconds"])
        else:
            trainer = assembly.trainer(settings, tasks, device_count, _initial_model(settings))
        trainer.compile()
        points = [CurvePoint.from_json(row) for row in saved["metrics"]] if saved else []
        curve = LearningCurve(folder, settings, _curve_tasks(settings, trainer), points)
        return _finish(folder, settings, trainer, curve, observers)


def _curve_tasks(settings: Settings, trainer: Trainer) -> Tasks:
    return next(trainer.source.test_batches()).take(slice(settings.eval_tasks))


def _finish(
    folder: RunFolder,
    settings: Settings,
    trainer: Trainer,
    curve: LearningCurve,
    observers: Observers,
) -> Run:
    own = [curve, Checkpoints(folder, settings, curve), FinalScores(folder)]
    fit(settings, trainer, observers, own, str(folder.path))
    if observers.illustrate:
        observers.illustrate(folder.path, trainer)
    return Run(folder.path)
