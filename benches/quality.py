"""Test scores over seeds, for each strategy on each task set. Finished runs are reused.

python benches/quality.py runs/quality --strategies uniform active_bias --tasks families --seeds 10
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

import npcurr


def scores(folder: Path, **options: object) -> dict[str, float]:
    if (folder / "config.toml").exists():
        return npcurr.resume(folder, progress=False).summary["test"]
    return npcurr.train(out=folder, progress=False, eval_every=10**9, **options).summary["test"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--strategies", nargs="+", default=["uniform"])
    parser.add_argument("--tasks", nargs="+", default=["families"])
    parser.add_argument("--models", nargs="+", default=["np"])
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    for model, strategy, tasks in itertools.product(given.models, given.strategies, given.tasks):
        options = {"model": model, "strategy": strategy, "tasks": tasks}
        name = "-".join(options.values())
        runs = [
            scores(given.out / f"{name}-{seed}", seed=seed, **options)
            for seed in range(given.seeds)
        ]
        nll, rmse = (np.array([run[metric] for run in runs]) for metric in ("nll", "rmse"))
        print(
            f"{name}: NLL mean {nll.mean():.3f}, best {nll.min():.3f}, worst {nll.max():.3f}; "
            f"RMSE mean {rmse.mean():.3f}, worst {rmse.max():.3f}",
            flush=True,
        )
