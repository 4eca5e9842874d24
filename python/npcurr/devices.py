"""Which devices a run uses."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import jax

from npcurr import machine
from npcurr.errors import InputError

_TASKS_FOR_A_CORE = 8
_MOST_CPU_DEVICES = 16


def available(wanted: int | None = None) -> list[Any]:
    """JAX's devices. If JAX has not started yet, the CPU is first split into one device a core.

    Small matrices gain little from threads within an operation, but much from a core working
    through its own tasks in its own cache. Whatever starts JAX calls this first, so that a run
    gets the same devices whether or not a model was loaded before it.
    """
    if jax.config.jax_num_cpu_devices < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):  # type: ignore[attr-defined]
        with contextlib.suppress(RuntimeError):
            count = max(min(machine.core_count(), _MOST_CPU_DEVICES), wanted or 1)
            jax.config.update("jax_num_cpu_devices", count)
    return jax.local_devices()


def use_one_cpu_thread() -> None:
    """For a study's workers, before JAX starts. XLA splits sums among its threads, so a run would
    otherwise round differently on workers with different numbers of cores."""
    os.environ["PJRT_NPROC"] = "1"
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", 1)


def choose_count(wanted: int | None, batch_size: int) -> int:
    devices = available(wanted)
    if wanted is None:
        if devices[0].platform != "cpu":
            return 1
        return max(1, min(len(devices), machine.core_count(), batch_size // _TASKS_FOR_A_CORE))
    if wanted > len(devices):
        raise InputError(f"devices is {wanted}, but JAX has {describe(devices)} in this process")
    return wanted


def describe(devices: Sequence[Any]) -> str:
    if devices[0].platform == "cpu":
        return f"{len(devices)} CPU device{'s' * (len(devices) > 1)}"
    return f"{len(devices)} {devices[0].platform.upper()} ({devices[0].device_kind})"


def free_memory(device: Any) -> int:
    stats = device.memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats else machine.free_memory()
