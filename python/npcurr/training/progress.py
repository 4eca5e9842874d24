"""Progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from npcurr import devices
from npcurr.training.loop import Callback, TrainingState

_SECONDS_BETWEEN_LINES = 10


class ProgressDisplay(Callback):
    def __init__(self, where: str = "") -> None:
        self._where = where
        self._console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False)
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self._console,
            refresh_per_second=4,
            disable=not (self._console.is_terminal or self._console.is_jupyter),
        )
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def on_start(self, state: TrainingState) -> None:
        self._task = self._bar.add_task("training", total=state.steps, completed=state.step)
        verb = f"Resuming at step {state.step}" if state.step else "Training"
        place = devices.describe(state.trainer.program.devices)
        self._console.print(f"{verb} on {place}" + (self._where and f", in {self._where}"))

    def on_block(self, state: TrainingState) -> None:
        description = f"loss {state.loss:6.3f}"
        self._bar.update(self._task, completed=state.step, description=description)
        if self._bar.disable and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line, task = time.monotonic(), self._bar.tasks[0]
            left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
            self._console.print(f"step {state.step}/{state.steps}, {description}{left}")
