"""The samplers beside their peers. One cycle draws a batch, then updates variances and scores.

python benches/samplers.py           # needs the `bench` extra
python benches/samplers.py --sweep   # other sizes, skewed weights, construction, saving, memory
"""

import argparse
import itertools
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import psutil

from npcurr.samplers import (
    ActiveBiasSampler,
    LearnableSampler,
    RegretSampler,
    ReplaySampler,
    Sampler,
    WeightedSampler,
)
from timing import seconds_each

Cycle = Callable[[], object]
rng = np.random.default_rng(0)


def ours(sampler: Sampler, batch: int, replace: bool = True, skew: float = 0.0) -> Cycle:
    everyone = np.arange(len(sampler))
    scale = (1.0 + rng.permutation(everyone)) ** -skew
    for _ in range(3):
        sampler.update(everyone, rng.random(len(sampler)) * scale)
    losses = itertools.cycle(rng.random((16, batch)))

    def cycle() -> None:
        indices = sampler.sample(batch, replace=replace)
        sampler.update(indices, next(losses) * scale[indices] if skew else next(losses))

    return cycle


def learning(size: int, batch: int) -> Cycle:
    """With the weights, and losses as late in training: most are small, so passes are short."""
    sampler, difficulty = LearnableSampler(size, seed=0), rng.random(size) ** 8
    sampler.update(np.arange(size), difficulty)

    def cycle() -> None:
        indices = sampler.sample(batch)
        sampler.loss_weights(indices)
        sampler.update(indices, difficulty[indices])

    return cycle


def compare() -> None:
    from sampler_peers import PEERS

    for size in (12_800, 1_000_000):
        peers = {name: peer(size, 128) for name, peer in PEERS.items()}
        own = {
            "Active Bias": ours(ActiveBiasSampler(size, seed=0), 128),
            "Learnable": ours(LearnableSampler(size, seed=0), 128),
            "Learnable, weighing": learning(size, 128),
            "Replay": ours(ReplaySampler(size, seed=0), 128),
        }
        # Each timing of ours covers two passes over the tasks, and so the periodic work.
        times = seconds_each(
            peers | own, dict.fromkeys(own, 2 * size // 128), clock=time.process_time
        )
        for name, seconds in times.items():
            ratio = seconds / times["Active Bias"]
            print(f"{size:>10,} {name:<20} {seconds * 1e6:8.1f} µs {ratio:6.2f}×")


def sweep() -> None:
    makers: dict[str, Callable[[int], Sampler]] = {
        "ActiveBias": lambda size: ActiveBiasSampler(size, seed=0),
        "Learnable": lambda size: LearnableSampler(size, seed=0),
        "Regret": lambda size: RegretSampler(np.zeros(size), np.arange(size) % 2, seed=0),
        "Replay": lambda size: ReplaySampler(size, seed=0),
        "Weighted": lambda size: WeightedSampler(np.ones(size), seed=0),
    }
    for (name, make), size in itertools.product(makers.items(), (12_800, 10**6, 10**7)):
        sampler = make(size)
        cases = {
            "batch 1": partial(ours, sampler, 1),
            "batch 128": partial(ours, sampler, 128),
            "batch 65,536": partial(ours, sampler, 65_536),
            "128 distinct": partial(ours, sampler, 128, replace=False),
            "128 skewed": partial(ours, sampler, 128, skew=1.0),
            "construct": lambda make=make, size=size: partial(make, size),
            "save": lambda sampler=sampler: sampler.state_dict,
            "load": lambda sampler=sampler: partial(sampler.load_state_dict, sampler.state_dict()),
        }
        # A pass over the tasks takes in the periodic work; at batch 1 that would take too long.
        calls = {k: size // 128 for k in cases if "128" in k} | {"batch 65,536": size // 65_536}
        row = [seconds_each({k: case()}, calls, rounds=1)[k] for k, case in cases.items()]
        print(
            name,
            f"{size:,}",
            *(f"| {k}: {s * 1e6:,.1f} µs" for k, s in zip(cases, row, strict=True)),
        )


def footprint() -> None:
    before = psutil.Process().memory_info().rss
    sampler = ActiveBiasSampler(10**7, burn_in=5, seed=0)
    for start in range(0, 10**7, 10**4):
        sampler.update(np.arange(start, start + 10**4), np.ones(10**4))
    print(f"Active Bias: {(psutil.Process().memory_info().rss - before) / 1e7:.1f} bytes a task")
    code = (
        "import numpy; from time import perf_counter as now; "
        "began = now(); import npcurr.samplers; print(now() - began)"
    )
    times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
    print(f"import npcurr.samplers, after NumPy: {np.median(times) * 1e3:.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", action="store_true")
    if parser.parse_args().sweep:
        footprint()
        sweep()
    else:
        compare()
