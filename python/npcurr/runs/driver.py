"""Takes a run to its end: trains, evaluates and saves."""

import platform
import shlex
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

from npcurr import files
from npcurr.config import names
from npcurr.config.resolve import eval_steps
from npcurr.config.settings import Settings
from npcurr.curricula.protocols import Judge
from npcurr.curricula.sources import Source, SyntheticSource, pool_size
from npcurr.curricula.table_source import TableSource
from npcurr.errors import Interrupted
from npcurr.evaluation import baselines, metrics
from npcurr.models.population_gp import PopulationGP
from npcurr.runs import loading, signals
from npcurr.runs.clock import Clock
from npcurr.runs.folder import Run, RunFolder
from npcurr.runs.progress import ProgressDisplay
from npcurr.tables.dataset import Dataset
from npcurr.training import devices
from npcurr.training.loop import Trainer

_MOST_TIME_SAVING = 0.005


def start(
    settings: Settings, dataset: Dataset | None, out: str | Path | None, progress: bool
) -> Run:
    clock = Clock()
    count = devices.choose_count(settings.devices, settings.batch_size)
    settings = settings.model_copy(update={"devices": count})
    # A run that cannot start leaves no folder in the way of the corrected command.
    trainer = build_trainer(settings, count, dataset)
    with clock.timing("compile"):
        trainer.compile()
    folder = RunFolder.with_new_name(settings) if out is None else RunFolder(out)
    with files.locked(folder.path):
        folder.check_unused()
        folder.write_settings(settings)
        return Driver(folder, trainer, clock, []).finish(progress)


def resume(folder: RunFolder, data: Any, device_count: int | None, progress: bool) -> Run:
    clock = Clock()
    with files.locked(folder.path):
        saved = folder.read_checkpoint()
        settings = folder.read_settings(saved)
        table = saved and saved["model"]["table"]
        dataset = loading.same_dataset(settings, data, table) if settings.data else None
        if device_count is None and settings.devices:
            device_count = min(settings.devices, len(devices.available(settings.devices)))
        device_count = devices.choose_count(device_count, settings.batch_size)
        trainer = build_trainer(
            settings, device_count, dataset, loading.saved_prior(table) if table else None
        )
        if saved:
            trainer.load_state_dict(saved["trainer"])
            clock.add(saved["seconds"])
        with clock.timing("compile"):
            trainer.compile()
        return Driver(folder, trainer, clock, saved["metrics"] if saved else []).finish(progress)


def build_trainer(
    settings: Settings,
    device_count: int,
    dataset: Dataset | None = None,
    prior: PopulationGP | None = None,
) -> Trainer:
    source: Source
    with threadpool_limits(1):
        source = (
            TableSource(dataset, settings, prior) if dataset else _synthetic(settings, device_count)
        )
    return Trainer(settings, loading.network(settings, source.table_facts()), source, device_count)


def _synthetic(settings: Settings, device_count: int) -> SyntheticSource:
    task_set = names.task_set(settings.tasks, settings.context, settings.targets)
    values = pool_size(settings) * task_set.points * sum(task_set.widths)
    # Points are drawn and scaled in float64, and each CPU device keeps a float32 copy.
    needed = values * (20 + 4 * device_count)
    devices.check_memory(needed, psutil.virtual_memory().available, "pool_size, context or targets")
    return SyntheticSource(task_set, settings)


class Driver:
    def __init__(
        self, folder: RunFolder, trainer: Trainer, clock: Clock, rows: list[dict[str, Any]]
    ) -> None:
        self._folder, self._trainer, self._clock, self._rows = folder, trainer, clock, rows
        self._settings = settings = trainer.settings
        self._eval_every = eval_steps(settings)
        self._curve_tasks = next(trainer.source.test_batches()).take(slice(settings.eval_tasks))
        self._next_save = time.monotonic() + settings.checkpoint_every

    def finish(self, progress: bool) -> Run:
        trainer, steps = self._trainer, self._settings.steps
        # Idle BLAS threads spin, and would take the cores from JAX.
        with (
            threadpool_limits(1),
            signals.deferred() as received,
            ProgressDisplay(trainer.step, steps, progress) as display,
        ):
            self._folder.write_metrics(self._rows)
            verb = f"Resuming at step {trainer.step}" if trainer.step else "Training"
            display.say(
                f"{verb} on {devices.describe(trainer.program.devices)}, in {self._folder.path}"
            )
            if trainer.step == 0:
                # Any part whose state cannot be saved fails now, not after hours.
                self._save()
            while trainer.step < steps:
                self._advance()
                # Read once: a signal that arrives after the decision not to save must wait a block.
                stopping = bool(received)
                if stopping or trainer.step == steps or self._is_time_to_save():
                    self._save()
                display.show(trainer.step, trainer.loss)
                if stopping:
                    raise Interrupted(
                        f"Stopped and saved at step {trainer.step} of {steps}. To continue:\n"
                        f"npcurr resume {shlex.quote(str(self._folder.path))}",
                        received[0],
                    )
        self._conclude()
        return Run(self._folder.path)

    def _advance(self) -> None:
        trainer = self._trainer
        with self._clock.timing("train"):
            trainer.advance()
        if trainer.step % self._eval_every and trainer.step < self._settings.steps:
            return
        self._wait()
        with self._clock.timing("evaluate"):
            scores = trainer.predictor().score([self._curve_tasks])
        row = (
            self._counts() | {"seconds": self._clock.read()["train"], "loss": trainer.loss} | scores
        )
        self._rows.append(row)
        self._folder.append_metrics(row)

    def _wait(self) -> None:
        with self._clock.timing("train"):
            self._trainer.wait()

    def _counts(self) -> dict[str, Any]:
        return {
            "steps": self._trainer.step,
            "visits": self._trainer.step * self._settings.batch_size,
            "extra_forward_passes": self._trainer.extra_forward_passes,
        }

    def _is_time_to_save(self) -> bool:
        """A run that is failing must not write over its last good checkpoint."""
        if time.monotonic() < self._next_save:
            return False
        self._wait()
        return self._trainer.is_sound()

    def _save(self) -> None:
        source = self._trainer.source
        self._wait()
        began = time.monotonic()
        with self._clock.timing("save"):
            self._folder.write_checkpoint(
                {
                    "settings": self._settings.model_dump(),
                    "step": self._trainer.step,
                    "model": self._trainer.best_predictor().state_dict()
                    | {"ranges": source.ranges._asdict(), "table": source.table_facts()},
                    "trainer": self._trainer.state_dict(),
                    "metrics": self._rows,
                    "seconds": self._clock.read(),
                }
            )
        now, interval = time.monotonic(), self._settings.checkpoint_every
        self._next_save = now + (interval and max(interval, (now - began) / _MOST_TIME_SAVING))

    def _conclude(self) -> None:
        from npcurr.reports.fits import draw_fits
        from npcurr.reports.judgements import write_judgements

        trainer, model, settings = self._trainer, self._trainer.best_predictor(), self._settings
        results: dict[str, Any] = {}
        with self._clock.timing("evaluate"):
            results["test"], results["calibration"] = metrics.assess(
                (tasks, model.predict_tasks(tasks)) for tasks in trainer.source.test_batches()
            )
            if isinstance(trainer.source, TableSource) and trainer.selection:
                results["best_step"] = trainer.selection.best["step"]
                results["comparison"] = baselines.compare(
                    model, trainer.source.dataset.test, settings.outputs()
                )
        files.write_figure(
            self._folder.path / "fits.png",
            draw_fits(model, self._curve_tasks, *trainer.source.axis_names),
        )
        if isinstance(sampler := trainer.curriculum.sampler, Judge):
            judged = {**sampler.judge(), "draws": trainer.record.slot_draws}
            results["judged"] = write_judgements(self._folder.path, trainer.source.ids(), judged)
        packages = {name: version(name) for name in ("npcurr", "jax", "flax", "optax", "numpy")}
        self._folder.write_summary(
            self._counts()
            | {
                "skipped_steps": trainer.skipped_steps,
                **results,
                "seconds": self._clock.read(),
                "device": devices.describe(trainer.program.devices),
                "versions": packages | {"python": platform.python_version()},
                "curriculum": trainer.record.summary(),
            }
        )
