"""Where a run's time goes."""

import contextlib
import time
from collections.abc import Iterator, Mapping


class Clock:
    """Seconds by activity, over all the processes that have worked on a run."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._seconds = dict.fromkeys(("total", "compile", "train", "evaluate", "save"), 0.0)

    def add(self, seconds: Mapping[str, float]) -> None:
        for activity, spent in seconds.items():
            self._seconds[activity] += spent

    @contextlib.contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.add({activity: time.perf_counter() - began})

    def read(self) -> dict[str, float]:
        return self._seconds | {"total": self._seconds["total"] + time.perf_counter() - self._began}
