"""The cores and memory that this process may use, within a container's or a job's limits."""

import atexit
import contextlib
import gc
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from npcurr.arithmetic import ceil_divide
from npcurr.errors import InputError

_MEMBERSHIP, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEMORY_FILES = [
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
]
"""The limit, the use, and the part of that which is only cache: in cgroups 2, and then 1."""


def _affinity() -> Any:
    """macOS has none."""
    import psutil

    return getattr(psutil.Process(), "cpu_affinity", None)


def usable_cores() -> list[int]:
    """Those that the process may run on. A quota may allow fewer at once: see `core_count`."""
    affinity = _affinity()
    return affinity() if affinity else list(range(os.cpu_count() or 1))


def pin_to(cores: list[int]) -> None:
    if affinity := _affinity():
        affinity(cores)


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's folders, and those above them, whose limits bind it too."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (_CONTROL_GROUPS / controllers / part for part in [own, *own.parents])


def _numbers(*paths: Path) -> list[int]:
    """Empty if a file is absent, or says that there is no limit."""
    try:
        found = [int(word) for path in paths for word in path.read_text().split()]
    except (OSError, ValueError):
        return []
    return found if min(found, default=-1) >= 0 else []


@cache
def _quota() -> list[int]:
    quotas = [
        _numbers(group / "cpu.max")
        or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _control_groups("cpu")
    ]
    return [ceil_divide(*quota) for quota in quotas if quota] + _from_slurm("SLURM_CPUS_ON_NODE")


def _from_slurm(name: str) -> list[int]:
    """Slurm may enforce its limits by watching a job, in which case no cgroup shows them."""
    value = os.environ.get(name, "")
    return [int(value)] if value.isdigit() and int(value) else []


def core_count() -> int:
    """How many cores the process can keep busy."""
    return min([len(usable_cores()), *_quota()])


def free_memory() -> int:
    """In bytes."""
    import psutil

    free = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        for limit_file, use_file, cache_key in _MEMORY_FILES:
            if found := _numbers(group / limit_file, group / use_file):
                free.append(found[0] - found[1] + _statistic(group / "memory.stat", cache_key))
    megabytes = _from_slurm("SLURM_MEM_PER_NODE") or [
        each * core_count() for each in _from_slurm("SLURM_MEM_PER_CPU")
    ]
    free += [limit * 2**20 - psutil.Process().memory_info().rss for limit in megabytes]
    return max(0, min(free))


def _statistic(path: Path, key: str) -> int:
    with contextlib.suppress(OSError):
        return int(dict(line.split() for line in path.read_text().splitlines()).get(key, 0))
    return 0


def check_memory(needed: float, free: int, settings: str) -> None:
    if needed > free:
        raise InputError(
            f"this needs about {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free; "
            f"lower {settings}"
        )


def collect_garbage_rarely() -> None:
    """For our own processes. Importing and tracing make many lasting objects, and by default the
    collector walks them again and again, and once more at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
