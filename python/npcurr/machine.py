"""This process's cores. macOS has no affinity, so there it has them all."""

import os

import psutil


def usable_cores() -> list[int]:
    affinity = getattr(psutil.Process(), "cpu_affinity", None)
    return affinity() if affinity else list(range(os.cpu_count() or 1))


def pin_to(cores: list[int]) -> None:
    if affinity := getattr(psutil.Process(), "cpu_affinity", None):
        affinity(cores)
