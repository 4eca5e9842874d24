"""Every strategy that works on given tasks, with `tnp`, on images and tables that others made.

python benches/strategies.py OUT --panels FOLDER [--only NAME...] [--seeds 3] [--workers N]

The folder holds gdp.csv and temperature.csv, with the columns id, x, y and covariates. Every row is
a study in OUT, so the same command goes on where it stopped.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import npcurr
from images import fashion, pixels
from npcurr.tasks import ArrayTasks

STRATEGIES = [
    "uniform",
    "regret",
    "learnable",
    "active_bias",
    "replay",
    "screenernet",
    "screenernet+active_bias",
]
IMAGES = 6000


def spoilt(images: np.ndarray) -> np.ndarray:
    """With 15% of the training images blank and 15% scrambled. The test images stay clean."""
    rng, images = np.random.default_rng(0), images.copy()
    train = ArrayTasks(pixels(images), images).train_indices
    blank, scrambled = np.array_split(rng.choice(train, round(0.3 * len(train)), replace=False), 2)
    flat = images.reshape(len(images), -1)
    flat[blank], flat[scrambled] = 0, rng.permuted(flat[scrambled], axis=1)
    return images


def options(name: str, given: argparse.Namespace) -> dict:
    if name.startswith("fashion"):
        images = fashion(given.images)[0][:IMAGES]
        tasks = ArrayTasks(pixels(images), spoilt(images) if name == "fashion-spoilt" else images)
        return {"tasks": tasks, "model": "tnp"}
    table = pd.read_csv(given.panels / f"{name}.csv", dtype={"id": str})
    covariates = [column for column in table if column not in ("id", "x", "y", "group")]
    group = ["group"] if "group" in table else []
    return {"data": table, "id": "id", "x": "x", "y": "y", "covariates": covariates, "group": group}


if __name__ == "__main__":
    rows = ["fashion", "fashion-spoilt", "gdp", "temperature"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--panels", type=Path)
    parser.add_argument("--images", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--only", nargs="+", choices=rows, default=rows)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    for name in given.only:
        study = npcurr.compare(
            STRATEGIES,
            out=given.out / name,
            seeds=given.seeds,
            metric="crps",
            workers=given.workers,
            progress=False,
            eval_every=10**6,
            **options(name, given),
        )
        scores = study.results.query("suite == 'test' and metric == 'crps'")
        baseline = scores.query("strategy == 'uniform'").value.mean()
        print(f"{name}: uniform's CRPS is {baseline:.4g}", flush=True)
        for found in study.summary["verdicts"]:
            change = [f"{found[key] / baseline:+.1%}" for key in ("estimate", "low", "high")]
            print(f"  {found['strategy']}:", "{} ({} to {}),".format(*change), found["verdict"])
