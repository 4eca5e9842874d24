"""This process's cores and collector. macOS has no affinity, so there it has all the cores."""

import atexit
import gc
import os
from typing import Any


def _affinity() -> Any:
    import psutil

    return getattr(psutil.Process(), "cpu_affinity", None)


def usable_cores() -> list[int]:
    affinity = _affinity()
    return affinity() if affinity else list(range(os.cpu_count() or 1))


def pin_to(cores: list[int]) -> None:
    if affinity := _affinity():
        affinity(cores)


def collect_garbage_rarely() -> None:
    """For our own processes. Importing and tracing make many lasting objects, and by default the
    collector walks them again and again, and once more at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
