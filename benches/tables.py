"""Predicting held-out series from 3 points, beside interpolation and a population GP.

python benches/tables.py gapminder-unfiltered.tsv --id country --x year --y lifeExp
python benches/tables.py weather.csv --id origin month day --x hour --y temp --hold-out month day

Every fifth value of the hold-out columns, in sorted order, is kept from training. Interpolation
and the binned GP share no code with the package; npcurr's GP is the one that its model corrects.
"""

import argparse
import json
import tempfile
import time

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import npcurr
from npcurr.tables.baselines import population_gp

REPEATS, CONTEXT = 50, 3


class BinnedGP:
    """A binned mean curve, and Matérn 3/2, constant, linear and noise terms."""

    def __init__(self, series: list[np.ndarray], bin_count: int) -> None:
        x, y = np.concatenate(series).T
        self.centre, self.scale, self.spread = x.mean(), x.std(), y.std()
        bins = np.digitize(x, np.linspace(x.min(), x.max(), bin_count + 1)[1:-1])
        self.curve = pd.DataFrame({"x": x, "y": y}).groupby(bins).mean().to_numpy().T
        alike: dict[bytes, list[np.ndarray]] = {}
        for one in series:
            alike.setdefault(one[:, 0].tobytes(), []).append(one)

        def misfit(logs: np.ndarray) -> float:
            self.logs, total = logs, 0.0
            for group in alike.values():
                at = group[0][:, 0]
                errors = np.array([one[:, 1] - self.mean(at) for one in group]).T
                among = self.among(at)
                total += (errors * np.linalg.solve(among, errors)).sum()
                total += len(group) * np.linalg.slogdet(among)[1]
            return total / len(x)

        best = minimize(misfit, [0, -1, -1, -2, -2], bounds=[(-7, 3)] * 5)
        self.logs, self.misfit = best.x, best.fun

    def mean(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, *self.curve)

    def kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        length, matern, constant, linear, _ = np.exp(self.logs)
        a, b = (a[:, None] - self.centre) / self.scale, (b - self.centre) / self.scale
        r = np.sqrt(3) * np.abs(a - b) / length
        return self.spread**2 * (matern**2 * (1 + r) * np.exp(-r) + constant**2 + linear**2 * a * b)

    def among(self, x: np.ndarray) -> np.ndarray:
        return self.kernel(x, x) + (self.spread * np.exp(self.logs[4])) ** 2 * np.eye(len(x))

    def predict(self, x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
        return self.mean(at) + self.kernel(at, x) @ np.linalg.solve(self.among(x), y - self.mean(x))


def main(given: argparse.Namespace) -> None:
    table = pd.read_csv(given.file, sep=None, engine="python").dropna(subset=[given.y])
    is_held_out = table.groupby(given.hold_out or given.id).ngroup() % 5 == given.fold
    train, test = (
        [
            rows.sort_values(given.x)[[given.x, given.y]].to_numpy(float)
            for _, rows in part.groupby(given.id)
        ]
        for part in (table[~is_held_out], table[is_held_out])
    )
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        run = npcurr.train(
            data=table[~is_held_out],
            id=given.id,
            x=given.x,
            y=given.y,
            out=folder,
            progress=False,
            **given.options,
        )
        seconds, model, best_step = (
            time.perf_counter() - began,
            npcurr.load(run),
            run.summary["best_step"],
        )

    gp = min((BinnedGP(train, bins) for bins in (4, 6, 8, 12, 24)), key=lambda gp: gp.misfit)
    own_gp, rng = population_gp(model.predictor), np.random.default_rng(0)
    errors: dict[str, list[float]] = {
        "interpolation": [],
        "binned GP": [],
        "npcurr's GP": [],
        "npcurr": [],
    }
    coverage = []
    for series in (one for one in test if len(one) >= 5):
        for _ in range(REPEATS):
            chosen = np.isin(
                np.arange(len(series)), rng.choice(len(series), CONTEXT, replace=False)
            )
            (x, y), (at, truth) = series[chosen].T, series[~chosen].T
            ours = model.predict(x, y, at)
            for name, mean in zip(
                errors,
                (
                    np.interp(at, x, y),
                    gp.predict(x, y, at),
                    own_gp.predict(x, y, at).mean,
                    ours.mean,
                ),
                strict=True,
            ):
                errors[name].append(np.square(mean - truth).mean())
            coverage.append(np.mean(np.abs(ours.cdf(truth) - 0.5) <= 0.45))
    print(*(f"{name} {np.sqrt(np.mean(values)):.4g};" for name, values in errors.items()), end=" ")
    print(
        f"90% coverage {np.mean(coverage):.1%}; trained in {seconds:.0f} s, kept step {best_step}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--id", nargs="+", required=True)
    parser.add_argument("--x", required=True)
    parser.add_argument("--y", required=True)
    parser.add_argument("--hold-out", nargs="+")
    parser.add_argument("--fold", type=int, default=0, help="which fifth is held out")
    parser.add_argument("--options", type=json.loads, default={}, help="train's options, as JSON")
    main(parser.parse_args())
