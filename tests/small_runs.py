"""Runs small enough for tests. Most share one compiled program."""

import sys

import jax
import numpy as np

import npcurr
from npcurr.experiments import assembly
from npcurr.experiments.resolve import resolve
from npcurr.experiments.runs import checkpoint, driver

SMALL = {
    "model": "np",
    "steps": 42,
    "batch_size": 8,
    "block_steps": 4,
    "pool_size": 48,
    "width": 16,
    "depth": 1,
    "devices": 2,
    "eval_every": 8,
    "eval_tasks": 20,
    "round_every": 64,
    "round_share": 0.25,
    "generations": 2,
    "population": 75,
    "widen": False,  # it doubles what each model must compile
    "burn_in": 2 / 7,  # the two epochs that ActiveBiasSampler's subclasses take by default
}
COMMAND = [sys.executable, "-m", "npcurr"]


def train(out, **options):
    return npcurr.train(out=out, progress=False, **{"report": False} | SMALL | options)


def flags(**options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in (SMALL | options).items()]


def trainer(**options):
    settings = resolve(SMALL | options)
    return driver.prepare(settings, assembly.tasks(settings))[1]


def fit(**options):
    return npcurr.fit(progress=False, **SMALL | options)


def run_to_end(trainer):
    while not trainer.finished:
        trainer.advance()
    return trainer


def weights(trainer):
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(trainer.predictor().params)])


def outcome(run):
    """All that a run leaves, but its timings."""
    saved = checkpoint.read(run.path / "checkpoint.npz", ["model", "trainer"])
    saved = {part: saved[part] for part in ("model", "trainer")}
    return saved, [row | {"seconds": 0} for row in run.metrics], run.summary | {"seconds": 0}
