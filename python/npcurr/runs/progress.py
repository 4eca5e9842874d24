"""Progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 10


class ProgressDisplay:
    def __init__(self, first_step: int, steps: int, enabled: bool) -> None:
        self._console = Console(
            stderr=True, quiet=not enabled, soft_wrap=True, markup=False, highlight=False
        )
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self._console,
            refresh_per_second=4,
            disable=not (enabled and self._console.is_terminal),
        )
        self._task = self._bar.add_task("compiling", total=steps, completed=first_step)
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def show(self, step: int, loss: float | None) -> None:
        description = "training" if loss is None else f"loss {loss:6.3f}"
        self._bar.update(self._task, completed=step, description=description)
        if self._bar.disable and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line, task = time.monotonic(), self._bar.tasks[0]
            left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
            self.say(f"step {step}/{task.total}, {description}{left}")
