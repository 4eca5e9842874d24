"""How often the verdict claims a win where a baseline is the true model, and whether memory grows.

    python benches/verdicts.py [--tables 50]

All the tables train in this one process, under default settings. The truths take turns.
"""

import argparse
import tempfile
from collections import Counter

import numpy as np
import psutil

import npcurr
from hard_tables import frame

SERIES, POINTS = 40, 8
CURVE = 3 * np.sin(np.arange(POINTS) / 2)


def population_gp(rng):
    r = np.sqrt(3) * abs(np.arange(POINTS)[:, None] - np.arange(POINTS)) / 3
    covariance = (1 + r) * np.exp(-r) + 1 + 0.1 * np.eye(POINTS)
    return rng.multivariate_normal(CURVE, covariance, SERIES)


def interpolation(rng):
    """A random walk from anywhere, whose best guess joins the dots and then stays level."""
    return rng.normal(0, 30, (SERIES, 1)) + rng.normal(size=(SERIES, POINTS)).cumsum(1)


def mean_curve(rng):
    return CURVE + rng.normal(size=(SERIES, POINTS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=50)
    results, tables_with_a_win = Counter(), 0
    for seed in range(parser.parse_args().tables):
        truth = (population_gp, interpolation, mean_curve)[seed % 3]
        with tempfile.TemporaryDirectory() as out:
            table = frame(truth(np.random.default_rng(seed)))
            run = npcurr.train(
                data=table, id="id", x="x", y="y", out=out, progress=False, report=False
            )
            found = [
                gap["result"] for verdict in run.summary["verdicts"] for gap in verdict["gaps"]
            ]
        results.update(found)
        tables_with_a_win += "win" in found
        memory = psutil.Process().memory_info().rss / 1e6
        print(
            f"{seed + 1} tables, {tables_with_a_win} with a win; {dict(results)}; {memory:.0f} MB",
            flush=True,
        )
