"""What does not fit in memory raises MemoryError, where Rust's default is to abort."""

import copy
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import psutil
import pytest

from npcurr import samplers
from npcurr.genetic import GeneticAlgorithm

# An array of this many floats is 16 MB.
SIZE = 2**21
SIZED = [
    samplers.UniformSampler,
    samplers.ActiveBiasSampler,
    samplers.LearnableSampler,
    samplers.ReplaySampler,
    samplers.RunningVariance,
]


def large_calls():
    ones, small = np.ones(SIZE), samplers.UniformSampler(9, seed=0)
    active, regret = samplers.ActiveBiasSampler(SIZE, seed=0), samplers.RegretSampler(ones, seed=0)
    store, ga = samplers.RunningVariance(SIZE), GeneticAlgorithm([0], [1], population=SIZE, seed=0)
    calls = [partial(kind, 2**28) for kind in SIZED] + [
        partial(samplers.WeightedSampler, ones),
        partial(samplers.RegretSampler, ones),
        partial(GeneticAlgorithm, [0], [1], population=2**28),
        partial(small.sample, 2**28),
        partial(active.sample, SIZE, replace=False),
        partial(active.load_state_dict, active.state_dict()),
        *(active.probabilities, active.scores, active.statistics, active.state_dict),
        *(regret.standings, partial(copy.deepcopy, regret)),
        *(store.means, partial(store.merge, store)),
        *(ga.ask, partial(ga.tell, ones), partial(ga.select, ones, 2**28)),
    ]
    return calls, lambda: [part.state_dict()["generator"] for part in (small, active, ga)]


def calls_that_fail_with(room):
    import resource

    calls, generators = large_calls()
    failed, (_, hard) = [], resource.getrlimit(resource.RLIMIT_AS)
    for call in calls:
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + room, hard))
        try:
            call()
            failed.append(False)
        except MemoryError:
            failed.append(True)
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    np.testing.assert_equal(generators(), large_calls()[1]())
    return failed


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_too_little_memory_is_an_error_that_changes_nothing(monkeypatch):
    # Otherwise freed arrays stay mapped, and count as room.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert all(worker.submit(calls_that_fail_with, 8 * 2**20).result())
        # With room for Python's copies of the arguments, it is Rust that runs out.
        assert any(worker.submit(calls_that_fail_with, 40 * 2**20).result())
