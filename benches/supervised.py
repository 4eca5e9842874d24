"""The samplers in ordinary supervised training, over paired seeds.

python benches/supervised.py [CASE...]   # needs the `bench` extra and Fashion-MNIST

An MLP with two hidden layers; AdamW at 3e-3 with decay 0.05, a warm-up of 50 steps and linear
decay; batches of 128. The score is test accuracy in per cent, or for a regression the test RMSE in
per cent of y's standard deviation.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import labelled_data as sets
from labelled_data import Data
from mlp import MLP
from npcurr.samplers import LearnableSampler, RegretSampler, UniformSampler

BATCH = 128


def rate(done: int, steps: int) -> float:
    return 3e-3 * min((done + 1) / 50, (steps - done) / (steps - 50))


class InfoBatch:
    """Qin and others, 2024: an epoch drops half of the examples whose last loss is under the mean,
    and doubles the weight of the other half. The last eighth of training drops none."""

    def __init__(self, size: int, steps: int, seed: int) -> None:
        self.rng, self.steps_that_drop = np.random.default_rng(seed), steps * 7 / 8
        self.losses, self.weights, self.left = np.ones(size), np.ones(size), np.zeros(0, int)

    def sample(self, count: int) -> np.ndarray:
        self.steps_that_drop -= 1
        while len(self.left) < count:
            is_easy = (self.losses < self.losses.mean()) & (self.steps_that_drop > 0)
            kept = np.flatnonzero(~is_easy | (self.rng.random(len(is_easy)) < 0.5))
            self.weights, self.left = 1.0 + is_easy, np.r_[self.left, self.rng.permutation(kept)]
        drawn, self.left = np.split(self.left, [count])
        return drawn

    def loss_weights(self, indices: np.ndarray) -> np.ndarray:
        return self.weights[indices]

    def update(self, indices: np.ndarray, losses: np.ndarray) -> None:
        self.losses[indices] = losses


def train(data: Data, sampler: object, steps: int, width: int, seed: int) -> MLP:
    model = MLP(
        [data.x.shape[1], width, width, data.classes or 1], np.random.default_rng([seed, 1])
    )
    weigh = getattr(sampler, "loss_weights", np.ones_like)
    for done in range(steps):
        rows = sampler.sample(BATCH)
        sampler.update(rows, model.step(data.x[rows], data.y[rows], weigh(rows), rate(done, steps)))
    return model


def cross_fitted_floors(data: Data, width: int, seed: int) -> np.ndarray:
    """Each half's losses under a model trained on the other for 10 epochs."""
    floors = np.empty(len(data.y))
    halves = np.array_split(np.random.default_rng([seed, 2]).permutation(len(floors)), 2)
    for seen, unseen in (halves, halves[::-1]):
        steps = max(200, 10 * len(seen) // BATCH)
        model = train(data.rows(seen), UniformSampler(len(seen), seed=seed), steps, width, seed)
        floors[unseen] = model.losses(data.x[unseen], data.y[unseen])
    return floors


def run(data: Data, rule: str, steps: int, width: int, seed: int) -> tuple[float, dict[str, float]]:
    """The score, and what else there is to tell."""
    data = data.rows(~data.is_wrong) if rule == "told" else data
    size, notes = len(data.y), {}
    match rule:
        case "uniform" | "told":
            sampler = UniformSampler(size, seed=seed)
        case "infobatch":
            sampler = InfoBatch(size, steps, seed)
        case "learnable":
            sampler = LearnableSampler(size, seed=seed)
        case "regret":
            ceilings = np.full(size, np.log(data.classes))
            sampler = RegretSampler(cross_fitted_floors(data, width, seed), ceilings, seed=seed)
    outputs = train(data, sampler, steps, width, seed).activations(data.test_x)[-1]
    if rule == "learnable":
        notes["right labels doubted"] = 1 - sampler.trust()[~data.is_wrong].mean()
        if data.is_wrong.any():
            notes["AUROC"] = roc_auc_score(data.is_wrong, sampler.suspicion())
    if not data.classes:
        return 100 * np.sqrt(np.mean((outputs[:, 0] - data.test_y) ** 2)), notes
    is_right = outputs.argmax(1) == data.test_y
    notes["worst class"] = min(is_right[data.test_y == k].mean() for k in range(data.classes))
    return 100 * is_right.mean(), notes


@dataclass(frozen=True)
class Case:
    data: Callable[[np.random.Generator], Data]
    runs: dict[int, str]
    """The rules for each number of steps. Differences are from the first."""
    wrong: float = 0.0
    width: int = 128


def cases(folder: Path) -> dict[str, Case]:
    def fashion(change: Callable = lambda data, rng: data) -> Callable:
        return lambda rng: change(sets.fashion(folder), rng)

    def classes(count: int, **options: object) -> Callable:
        shape = {"n_informative": 16, "flip_y": 0, "class_sep": 2, "n_clusters_per_class": 2}
        options = {"n_samples": 9000, "n_classes": count} | shape | options
        return partial(sets.table, "make_classification", **options)

    pair, peers = "uniform learnable", "uniform infobatch learnable"
    noisy = {3000: f"{pair} regret told", 6000: pair, 12_000: pair}
    friedman = partial(sets.table, "make_friedman2", n_samples=6000, noise=50)
    cancer = partial(sets.table, "load_breast_cancer")
    return {
        "fashion-wrong": Case(fashion(), noisy, wrong=0.4, width=256),
        "fashion": Case(fashion(), {3000: peers}, width=256),
        "fashion-rare": Case(fashion(sets.with_rare_classes), {3000: peers}, width=256),
        "fashion-copies": Case(fashion(sets.with_copies), {3000: peers, 6000: "uniform"}, 0, 256),
        "digits-wrong": Case(sets.digits, {3000: f"{pair} regret told"}, wrong=0.3),
        "digits": Case(sets.digits, {1000: f"{pair} regret"}),
        "friedman-wrong": Case(friedman, {2000: f"{pair} told"}, wrong=0.1, width=64),
        "diabetes-wrong": Case(partial(sets.table, "load_diabetes"), {300: pair}, 0.1, 64),
        "diabetes": Case(partial(sets.table, "load_diabetes"), {300: pair}, width=64),
        "cancer-wrong": Case(cancer, {1000: f"{pair} told"}, wrong=0.2, width=64),
        "cancer": Case(cancer, {1000: pair}, width=64),
        "wine": Case(partial(sets.table, "load_wine"), {500: pair}, width=64),
        "30-classes-wrong": Case(classes(30), {2000: f"{pair} told"}, wrong=0.3),
        "one-in-20": Case(classes(2, weights=[0.95], class_sep=0.7), {1500: pair}, width=64),
    }


def report(name: str, case: Case, seeds: list[int], budgets: list[int] | None) -> None:
    rngs = [np.random.default_rng([seed, 0]) for seed in seeds]
    tables = [sets.spoilt(case.data(rng), case.wrong, rng) for rng in rngs]
    for steps, names in case.runs.items():
        first = None
        for rule in names.split() if not budgets or steps in budgets else []:
            pairs = zip(tables, seeds, strict=True)
            scores, notes = zip(
                *(run(t, rule, steps, case.width, s) for t, s in pairs), strict=True
            )
            first = np.array(scores) if first is None else first
            change = scores - first
            error = change.std() / max(len(seeds) - 1, 1) ** 0.5
            means = [f"{key} {np.mean([note[key] for note in notes]):.3f}" for key in notes[0]]
            print(
                f"{name:<17}{steps:>6} {rule:<10}{np.mean(scores):6.2f}",
                f"{change.mean():+6.2f} ± {error:.2f}",
                *means,
                sep="  ",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=" ".join(cases(Path())))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, nargs="+", help="only these budgets")
    parser.add_argument("--fashion", type=Path, default=sets.FASHION_FOLDER)
    arguments = parser.parse_args()
    known = cases(arguments.fashion)
    for name in arguments.cases or known:
        report(name, known[name], arguments.seeds, arguments.steps)
