"""The callbacks that turn training into a run folder."""

import contextlib
import logging
import platform
import shlex
import time
from collections.abc import Sequence
from importlib.metadata import version
from typing import Self

from npcurr import devices, files
from npcurr.arithmetic import ceil_divide
from npcurr.curricula.protocols import Judge
from npcurr.errors import Interrupted
from npcurr.evaluation import metrics
from npcurr.experiments.runs.folder import RunFolder
from npcurr.experiments.runs.results import Cost, CurvePoint, Summary
from npcurr.experiments.settings import Settings
from npcurr.experiments.trained import Trained
from npcurr.tasks import Tasks
from npcurr.training import signals
from npcurr.training.loop import Callback, TrainingState
from npcurr.training.trainer import Trainer

_log = logging.getLogger("npcurr")
_MOST_TIME_SAVING = 0.005
_CURVE_POINTS = 10


def _cost(trainer: Trainer) -> Cost:
    visits = trainer.step * trainer.budget.batch_size
    return Cost(trainer.step, visits, trainer.counters.extra_forward_passes)


class LearningCurve(Callback):
    """Scores the model on a few test tasks now and then, into metrics.jsonl."""

    def __init__(
        self, folder: RunFolder, settings: Settings, tasks: Tasks, points: Sequence[CurvePoint]
    ) -> None:
        self._folder, self._tasks, self.points = folder, tasks, list(points)
        interval = settings.eval_every or ceil_divide(settings.steps, _CURVE_POINTS)
        self._interval = ceil_divide(interval, settings.block_steps) * settings.block_steps

    def on_start(self, state: TrainingState) -> None:
        self._folder.write_metrics([point.to_json() for point in self.points])

    def on_block(self, state: TrainingState) -> None:
        if state.step % self._interval and not state.finished:
            return
        trainer = state.trainer
        trainer.wait()
        model = trainer.best_predictor() if trainer.program.keeps_lowest else trainer.predictor()
        with trainer.clock.timing("evaluate"):
            scores = metrics.score(metrics.predictions(model, [self._tasks]))
        seconds = trainer.clock.read()["train"]
        self.points.append(CurvePoint(_cost(trainer), seconds, trainer.counters.loss, scores))
        self._folder.append_metrics(self.points[-1].to_json())


class Checkpoints(Callback):
    """Saves at the start, at intervals and at the end, and before a signal stops the run."""

    def __init__(self, folder: RunFolder, settings: Settings, curve: LearningCurve) -> None:
        self._folder, self._settings, self._curve = folder, settings, curve
        self._next_save = time.monotonic() + settings.checkpoint_every
        self._listening = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._received = self._listening.enter_context(signals.deferred())
        return self

    def __exit__(self, *_: object) -> None:
        self._listening.close()

    def on_start(self, state: TrainingState) -> None:
        if state.step == 0:
            # Any part whose state cannot be saved fails now, not after hours.
            self._save(state.trainer)

    def on_block(self, state: TrainingState) -> None:
        # Read once: a signal that arrives after the decision not to save must wait a block.
        stopping = bool(self._received)
        if stopping or state.finished:
            self._save(state.trainer)
        elif self._is_due(state.trainer):
            try:
                self._save(state.trainer)
            except files.InUse as error:
                _log.warning("%s The run goes on, and will try again.", error)
        if stopping:
            raise Interrupted(
                f"Stopped and saved at step {state.step} of {state.steps}. To continue:\n"
                f"npcurr resume {shlex.quote(str(self._folder.path))}",
                self._received[0],
            )

    def on_end(self, state: TrainingState) -> None:
        """All is saved, so from here a signal may stop the process at once."""
        self._listening.close()

    def _is_due(self, trainer: Trainer) -> bool:
        """A run that is failing must not write over its last good checkpoint."""
        if time.monotonic() < self._next_save:
            return False
        trainer.wait()
        return trainer.is_sound()

    def _save(self, trainer: Trainer) -> None:
        trainer.wait()
        began, interval = time.monotonic(), self._settings.checkpoint_every
        self._next_save = began + interval
        with trainer.clock.timing("save"):
            self._folder.write_checkpoint(
                Trained.of(self._settings, trainer.best_predictor(), trainer).state_dict()
                | {
                    "finished": trainer.finished,
                    "trainer": trainer.state_dict(),
                    "metrics": [point.to_json() for point in self._curve.points],
                    "seconds": trainer.clock.read(),
                }
            )
        now = time.monotonic()
        self._next_save = now + (interval and max(interval, (now - began) / _MOST_TIME_SAVING))


class FinalScores(Callback):
    """Writes summary.json, which marks the run as finished."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def on_end(self, state: TrainingState) -> None:
        trainer, source = state.trainer, state.trainer.source
        model, judged, last = trainer.best_predictor(), None, None
        with trainer.clock.timing("evaluate"):
            test, calibration = metrics.assess(metrics.predictions(model, source.test_batches()))
            comparison = source.comparison(model)
            if trainer.program.keeps_lowest:
                last = metrics.score(
                    metrics.predictions(trainer.predictor(), source.test_batches())
                )
        if isinstance(trainer.sampler, Judge):
            from npcurr.experiments.runs.judgements import write_judgements

            columns = {**trainer.sampler.judge(), "draws": trainer.record.slot_draws}
            judged = write_judgements(self._folder.path, source.ids(), columns)
        packages = {name: version(name) for name in ("npcurr", "jax", "flax", "optax", "numpy")}
        summary = Summary(
            cost=_cost(trainer),
            skipped_steps=trainer.counters.skipped_steps,
            test=test,
            calibration=calibration,
            best_step=trainer.best_step,
            last_weights=last,
            comparison=comparison,
            judged=judged,
            seconds=trainer.clock.read(),
            device=devices.describe(trainer.program.devices),
            versions=packages | {"python": platform.python_version()},
            curriculum=trainer.record.summary(),
        )
        self._folder.write_summary(summary.to_json())
