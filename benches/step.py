"""The training step beside the machine's floor, and what each part of a curriculum adds to it.

python benches/step.py [--all]
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from npcurr.experiments import assembly
from npcurr.experiments.resolve import resolve
from npcurr.experiments.runs import driver
from npcurr.training.trainer import Trainer
from timing import seconds_each

GFLOP_A_STEP = 3.1
BLOCK = 10


def trainer(**options: object) -> Trainer:
    settings = resolve({"block_steps": BLOCK, "burn_in": 0, "screener_burn_in": 0} | options)
    return driver.prepare(settings, assembly.tasks(settings))[1]


def block(**options: object) -> Callable[[], object]:
    built = trainer(steps=10**6, **options)
    return lambda: (built.advance(), built.wait())


def floor_seconds() -> float:
    matrix = np.random.default_rng(0).random((3000, 3000), np.float32)
    seconds = seconds_each({"product": lambda: matrix @ matrix}, rounds=5)["product"]
    time.sleep(0.5)  # BLAS's threads spin for a while
    return GFLOP_A_STEP / (2 * 3000**3 / 1e9 / seconds)


def steps(preset: str) -> dict[str, float]:
    cases = {
        name: block(preset=preset, strategy=name)
        for name in ("uniform", "active_bias", "screenernet")
    }
    if preset == "mihai2024":
        genetic = trainer(preset="yoner2024", block_steps=8)
        cases["genetic round"] = genetic._renew_pool
    with threadpool_limits(1):
        times = seconds_each(cases, rounds=25, least_seconds=0.3)
    for name, seconds in times.items():
        each = seconds if name == "genetic round" else seconds / BLOCK
        print(
            f"{preset:<10} {name:<14} {each * 1e3:7.2f} ms "
            f"{each / times['uniform'] * BLOCK:6.3f}× uniform's step"
        )
    return times


def sampler_seconds(strategy: str) -> float:
    """A step's share of the host's work. Every sampler runs the same compiled step."""
    sampler = trainer(preset="mihai2024", strategy=strategy).sampler
    losses = np.random.default_rng(0).random(128 * BLOCK)
    return (
        seconds_each({"": lambda: sampler.update(sampler.sample(len(losses)), losses)})[""] / BLOCK
    )


if __name__ == "__main__":
    before = floor_seconds()
    step = steps("mihai2024")["active_bias"] / BLOCK
    floor = min(before, floor_seconds())
    print(
        f"floor {floor * 1e3:.1f} ms; the mihai2024 step with Active Bias is at {step / floor:.2f}×"
    )
    extra = sampler_seconds("active_bias") - sampler_seconds("uniform")
    print(f"Active Bias's own work is {extra * 1e6:.1f} µs a step, {extra / step:.3%} of it")
    if "--all" in sys.argv:
        steps("default")
