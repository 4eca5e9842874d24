"""Parity and speed on whatever device JAX finds. The targets are for an H100.

python benches/device.py [--steps 15000] [--seeds 5] [--workers N]
"""

import argparse
import os
import tempfile
import time

import jax
import numpy as np

import npcurr
from npcurr import devices
from npcurr.experiments import assembly
from npcurr.experiments.resolve import resolve
from npcurr.experiments.runs import driver
from npcurr.models.base import latent_width, run_model, task_losses
from npcurr.models.compilation import compiled


def parity(model: str) -> float:
    """The largest difference from the CPU, in a batch's loss and its gradient."""
    settings = resolve({"model": model, "pool_size": 16, "depth": 2})
    network = assembly.model(settings)
    source = assembly.tasks(settings).source(assembly.source_options(settings))
    tasks = source.scaling.to_model(next(source.test_batches()).take(slice(16)))
    noise = np.random.default_rng(0).standard_normal((1, 16, latent_width(network)), np.float32)
    params = compiled(network.init, static_argnums=3)(jax.random.key(0), tasks, noise, True)

    @compiled
    @jax.value_and_grad
    def loss(params, tasks, noise):
        return task_losses(tasks, run_model(network, params, tasks, noise, True)).mean()

    here, on_cpu = (
        jax.tree.leaves(jax.device_get(loss(*jax.device_put((params, tasks, noise), device))))
        for device in (jax.devices()[0], jax.devices("cpu")[-1])
    )
    return max(np.abs(ours - theirs).max() for ours, theirs in zip(here, on_cpu, strict=True))


def one_run(steps: int) -> tuple[float, float]:
    """Its seconds, and the share of them in which the device had nothing to do."""
    settings = resolve({"preset": "mihai2024", "strategy": "active_bias", "steps": steps})
    _, trainer = driver.prepare(settings, assembly.tasks(settings))
    run_block, busy = trainer._run, []

    def timed_block(*arguments):
        # The preset does not draw ahead, so the host would wait for this block anyway.
        began = time.perf_counter()
        result = jax.block_until_ready(run_block(*arguments))
        busy.append(time.perf_counter() - began)
        return result

    trainer._run, began = timed_block, time.perf_counter()
    while trainer.step < steps:
        trainer.advance()
    seconds = time.perf_counter() - began
    return seconds, 1 - sum(busy) / seconds


def thesis(steps: int, seeds: int, workers: int | None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        options = {"parts": ["families", "noisy"], "steps": steps, "seeds": seeds}
        study = npcurr.reproduce("mihai2024", out=folder, workers=workers, **options)
        assert not study.summary["failures"], study.summary["failures"]
        return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=15_000)
    parser.add_argument("--seeds", type=int, default=5, help="0 leaves out the thesis's runs")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--models", nargs="*", default=["np", "cnp", "anp", "tnp", "convcnp"])
    given = parser.parse_args()
    # The study's workers need the GPU's memory too.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    print(devices.describe(devices.available()))
    for name in given.models:
        print(f"{name} differs from the CPU by at most {parity(name):.1e} (target 1e-4)")
    seconds, host = one_run(given.steps)
    print(f"{given.steps:,} steps of mihai2024: {seconds:.1f} s (target for 15,000: 10 s)")
    print(f"the host's share: {host:.2%} (target 5%)")
    if given.seeds:
        seconds = thesis(given.steps, given.seeds, given.workers)
        print(f"the thesis's {8 * given.seeds} runs: {seconds:.0f} s (goal for 40: 180 s)")
