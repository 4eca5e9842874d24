"""Inference over paired seeds. Lower scores are better."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from npcurr.evaluation.intervals import Interval, mean_interval

if TYPE_CHECKING:
    from npcurr.experiments.runs.results import Result, Seeds

BETTER, WORSE, NO_DIFFERENCE = "better", "worse", "no detectable difference"
TOO_FEW_SEEDS = "too few seeds"
_BUDGET_GRID = 1001


def paired(groups: Sequence["Seeds"], value: Callable[["Result"], object]) -> np.ndarray:
    """[groups, seeds, ...], over the seeds for which every group has a finite value."""
    seeds = sorted(set.intersection(*map(set, groups)))
    values = np.array([[value(runs[seed]) for seed in seeds] for runs in groups], np.float64)
    return values[:, np.isfinite(values).all(axis=(0, *range(2, values.ndim)))]


def judge(difference: Interval) -> str:
    if np.isnan(difference.low):
        return TOO_FEW_SEEDS
    return BETTER if difference.high < 0 else WORSE if difference.low > 0 else NO_DIFFERENCE


def compare_with(
    baseline: "Seeds", others: Sequence["Seeds"], value: Callable[["Result"], object]
) -> list[tuple[Interval, int]]:
    """Each one's mean difference from the baseline, and its number of pairs.

    The chance that any of the intervals misses is at most 5%.
    """
    pairs = [paired([baseline, runs], value) for runs in others]
    return [(mean_interval(ours - theirs, len(others)), len(ours)) for theirs, ours in pairs]


def speed_up(scores: np.ndarray, baseline: np.ndarray, budgets: np.ndarray) -> Interval:
    """The budget at which the baseline [budgets, seeds] first matches `scores` [seeds].

    Each seed's baseline is linear in the logarithm of the budget between the measured ones. The
    bounds are where the 95% interval of the paired difference reaches 0. Below the smallest
    budget the answer is 0, and above the largest it is infinite.
    """
    order = np.argsort(budgets)
    grid = np.geomspace(budgets.min(), budgets.max(), _BUDGET_GRID)
    curves = [np.interp(np.log(grid), np.log(budgets[order]), seed[order]) for seed in baseline.T]
    lead = mean_interval(np.array(curves) - scores[:, None])

    def first_match(gap: np.ndarray) -> float:
        if gap[0] < 0:
            return 0.0
        return float(grid[np.argmax(gap <= 0)]) if (gap <= 0).any() else np.inf

    return Interval(*map(first_match, lead))


def spread_ratio(ours: np.ndarray, theirs: np.ndarray, comparisons: int = 1) -> Interval:
    """The ratio of standard deviations over seeds, as a geometric mean over rows.

    Both are [seeds, rows]. The interval is the jackknife's, which keeps the pairing.
    """

    def log_ratio(seeds: np.ndarray) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(ours[seeds].std(0) / theirs[seeds].std(0)).mean()

    count = len(ours)
    if count < 3:
        return Interval(np.nan, np.nan, np.nan)
    every = np.arange(count)
    without = np.array([log_ratio(every != seed) for seed in every])
    pseudo_values = log_ratio(every) + (count - 1) * (without.mean() - without)
    return Interval(*np.exp(mean_interval(pseudo_values, comparisons)))
