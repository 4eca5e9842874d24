"""Kills runs at random moments, resumes them, and compares them with unbroken runs. Needs Unix.

python benches/kills.py 100     # SIGKILLs, spread over every combination of parts
python benches/kills.py --suspend 120
"""

import argparse
import itertools
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import npcurr
from npcurr.cli.environment import prepare_for_jax
from npcurr.experiments.runs import checkpoint

SMALL = {
    "steps": 400,
    "batch_size": 8,
    "block_steps": 4,
    "pool_size": 48,
    "width": 16,
    "depth": 1,
    "devices": 2,
    "eval_every": 12,
    "eval_tasks": 20,
    "round_every": 128,
    "round_share": 0.25,
    "generations": 2,
}
PARTS = (
    ["uniform", "active_bias", "replay", "regret", "learnable"],
    ["", "screenernet"],
    ["", "fresh", "genetic"],
)
rng = np.random.default_rng(0)


def outcome(run: Path) -> object:
    finished = npcurr.resume(run, progress=False)
    rows = [row | {"seconds": 0} for row in [*finished.metrics, finished.summary]]
    saved = checkpoint.read(run / "checkpoint.npz")
    return saved["model"], saved["trainer"], rows


def started(run: Path, options: dict[str, object]) -> subprocess.Popen:
    """A process that has just begun, or resumed, its steps."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = ["resume", str(run)] if run.exists() else ["train", *flags, f"--out={run}"]
    process = subprocess.Popen(
        [sys.executable, "-m", "npcurr", *command],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    while b"devices" not in (line := process.stderr.readline()):
        assert line, "the run did not start"
    return process


def kill(total: int, folder: Path) -> None:
    strategies = ["+".join(filter(None, parts)) for parts in itertools.product(*PARTS)]
    during_saves = 0
    for place, strategy in enumerate(strategies):
        options, broken = SMALL | {"strategy": strategy}, folder / f"{place}-broken"
        unbroken = npcurr.train(out=folder / f"{place}", progress=False, **options)
        for _ in range(place, total, len(strategies)):
            with started(broken, options | {"checkpoint_every": 0}) as process:
                time.sleep(rng.uniform(0, 0.5))
                process.kill()
            assert process.returncode == -signal.SIGKILL
            during_saves += any(broken.glob("checkpoint*.partial"))
        np.testing.assert_equal(outcome(broken), outcome(unbroken.path))
    print(f"{total} kills, {len(strategies)} strategies, {during_saves} in a save: all identical")


def suspend(seconds: float, folder: Path) -> None:
    """Several at once, so that some stop while one device waits for another."""
    options = SMALL | {"steps": 4000, "eval_every": 4000}
    unbroken, processes = npcurr.train(out=folder / "unbroken", progress=False, **options), []
    for place in range(4):
        processes.append(started(folder / f"{place}", options))
        time.sleep(rng.uniform(0.3, 1))
        processes[-1].send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    for process in processes:
        process.send_signal(signal.SIGCONT)
    for place, process in enumerate(processes):
        assert process.wait() == 0
        np.testing.assert_equal(outcome(folder / f"{place}"), outcome(unbroken.path))
    print(f"4 runs suspended for {seconds:.0f} s, then sharing the cores: all finished, identical")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=100)
    parser.add_argument("--suspend", type=float)
    given = parser.parse_args()
    prepare_for_jax()
    with tempfile.TemporaryDirectory() as scratch:
        if given.suspend:
            suspend(given.suspend, Path(scratch))
        else:
            kill(given.kills, Path(scratch))
