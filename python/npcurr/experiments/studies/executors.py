"""Where a study's jobs run: in processes on this machine, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import loky
import numpy as np

from npcurr import machine
from npcurr.errors import InputError, RunError
from npcurr.experiments.studies.options import Workers

_BYTES_FOR_A_WORKER = 1.2e9
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # loky replaces a worker that grows by 300 MB, as one does by compiling a second program.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9",
}
_WORKERS_FOR_A_GPU = 4
_MEMORY_LIMITS = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
_USUAL_MEMORY_LIMIT = 0.75
_SECONDS_TO_CONNECT = 10


class WorkerShare(NamedTuple):
    """A worker's share of the machine."""

    cores: list[int]
    environment: dict[str, str]


def visible_gpus() -> list[str]:
    """Asked in another process, since JAX would take their memory from the workers."""
    if not entry_points(group="jax_plugins"):
        return []
    with loky.ProcessPoolExecutor(1, env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}) as process:
        count = process.submit(_count_gpus).result()
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (chosen.split(",") if chosen else [str(index) for index in range(count)])[:count]


def _count_gpus() -> int:
    import jax

    return sum(device.platform == "gpu" for device in jax.local_devices())


def worker_shares(
    wanted: int | None, jobs: int, cores: list[int], at_once: int, gpus: list[str]
) -> list[WorkerShare]:
    """Each worker gets its own cores, and its own part of one GPU's memory.

    A quota may allow only `at_once` of the cores to be busy. Several workers share a GPU, since a
    small run spends much of its time on the host.
    """
    room = max(1, int(machine.free_memory() / _BYTES_FOR_A_WORKER))
    usual = at_once
    if gpus:
        usual = max(len(gpus), min(at_once // 2, _WORKERS_FOR_A_GPU * len(gpus)))
    count = min(jobs, wanted or min(usual, room))
    groups = np.array_split(cores, min(count, len(cores)))
    return [
        WorkerShare(
            groups[place % len(groups)].tolist(),
            _ENVIRONMENT | (_part_of_a_gpu(gpus, place, count) if gpus else {}),
        )
        for place in range(count)
    ]


def _part_of_a_gpu(gpus: list[str], place: int, workers: int) -> dict[str, str]:
    # JAX knows the limit by two names, and refuses to be given both.
    name = next(filter(os.environ.get, _MEMORY_LIMITS), _MEMORY_LIMITS[0])
    whole = float(os.environ.get(name) or _USUAL_MEMORY_LIMIT)
    sharing = len(range(place % len(gpus), workers, len(gpus)))
    return {
        "CUDA_VISIBLE_DEVICES": gpus[place % len(gpus)],
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        name: str(whole / sharing),
    }


def _settle(cores: list[int], lifeline: Any) -> None:
    machine.pin_to(cores)
    machine.collect_garbage_rarely()
    # Ctrl-C reaches every process on the terminal; it is the study that acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_stop_when_cut, args=[lifeline], daemon=True).start()


def _stop_when_cut(lifeline: Any) -> None:
    """The study has stopped or died. A run in training saves first; the next signal ends us."""
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv()
    while True:
        signal.raise_signal(signal.SIGTERM)
        time.sleep(0.2)


class LocalExecutor(Executor):
    """Each worker is one lasting process, so a program compiles once a worker and a crash costs one
    job. loky spawns them, and unlike `multiprocessing` does not run the caller's script again."""

    def __init__(self, shares: list[WorkerShare]) -> None:
        self._threads = ThreadPoolExecutor(len(shares))
        self._lifeline, self._our_end = multiprocessing.Pipe(duplex=False)
        self._idle: queue.SimpleQueue[tuple[WorkerShare, Executor]] = queue.SimpleQueue()
        for share in shares:
            self._idle.put((share, self._process(share)))

    def _process(self, share: WorkerShare) -> Executor:
        return loky.ProcessPoolExecutor(
            1, initializer=_settle, initargs=(share.cores, self._lifeline), env=share.environment
        )

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        def in_an_idle_process() -> Any:
            share, process = self._idle.get()
            try:
                return process.submit(function, *arguments, **keywords).result()
            except loky.BrokenProcessPool as error:
                process = self._process(share)
                raise RunError("its process died, perhaps for lack of memory") from error
            finally:
                self._idle.put((share, process))

        return self._threads.submit(in_an_idle_process)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Always cancels what has not begun, and waits for the rest to save and stop."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._our_end.close()
        self._threads.shutdown()
        while not self._idle.empty():
            self._idle.get()[1].shutdown()
        self._lifeline.close()


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, str]]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('a scheduler needs Dask: pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    # Closing the client cancels the jobs that have not begun.
    with client:
        count = len(client.nthreads())
        where = f"{count} Dask workers" if count else "Dask, once a worker joins"
        yield client.get_executor(pure=False), where


@contextlib.contextmanager
def open_executor(workers: Workers, jobs: int) -> Iterator[tuple[Executor, str]]:
    """The executor, and where it runs in words."""
    if workers.scheduler:
        with _cluster(workers.scheduler) as opened:
            yield opened
    else:
        gpus = visible_gpus()
        taken = worker_shares(
            workers.workers, jobs, machine.usable_cores(), machine.core_count(), gpus
        )
        with LocalExecutor(taken) as executor:
            yield (
                executor,
                f"{len(taken)} {'GPU' if gpus else 'CPU'} worker{'s' * (len(taken) > 1)}",
            )
