"""What is believed of a population before its table is seen: small tables lean on it."""

from typing import Any, NamedTuple

import numpy as np

from npcurr.tables.features import Features, Layout, mean_terms, stretch_edges
from npcurr.tables.folds import MOST_POINTS
from npcurr.tables.kernel import LOCAL, Kernel

_CORRELATED_SHAPES = 5
"""The level, the slope and three polynomials, whose shares may go together.

The share of the mean's shape may not: the level could then carry the whole mean, with no doubt.
"""


class Numbers(NamedTuple):
    """All that a fit searches over."""

    kernel: Kernel
    common_amplitudes: Any
    """[traits + 1], added to every term's."""
    log_effect_stds: Any
    """One for each of the mean's `Block`s."""
    warp: Any
    """See `WarpFamily`."""


class Block(NamedTuple):
    """Some of the mean's weights, and their covariance up to a factor that is learnt."""

    columns: slice
    covariance: np.ndarray
    covariate: int | None


def _matern(distance: np.ndarray) -> np.ndarray:
    return (1 + distance + distance**2 / 3) * np.exp(-distance)


def mean_blocks(layout: Layout, knots: np.ndarray, point: np.ndarray) -> list[Block]:
    """A curve may be smooth in x or in its rank, rough, or have its own height at each knot."""
    blocks, end = [], 0
    for term in mean_terms(layout, knots, point):
        width = term.columns.shape[-1]
        columns, end = slice(end, end + width), end + width
        covariances = [np.eye(width)]
        if term.kind == "curve":
            x, rank = knots[term.owner], np.linspace(-1.7, 1.7, width + 1)
            apart, ranks_apart = abs(x[:, None] - x), abs(rank[:, None] - rank)
            heights = [_matern(apart), _matern(1.5 * ranks_apart), np.exp(-ranks_apart)]
            rises = np.diff(np.eye(width + 1), axis=0)
            covariances = [rises @ height @ rises.T for height in [*heights, np.eye(width + 1)]]
        elif term.kind == "season":
            harmonic = np.tile(np.arange(1.0, width // 2 + 1), 2)
            covariances = [np.diag(harmonic**-3), np.eye(width) / width]
        covariate = term.owner if term.kind == "covariate" else None
        blocks += [Block(columns, covariance, covariate) for covariance in covariances]
    return blocks


class Belief(NamedTuple):
    """Independent Gaussians. A standard deviation of 0 fixes a number."""

    mean: Numbers
    std: Numbers
    start: Numbers
    information: Numbers
    """Roughly what the data will tell of each, which sets the size of the search's steps."""


def belief(
    layout: Layout, knots: np.ndarray, seen: Features, blocks: int, lengths: np.ndarray, step: float
) -> Belief:
    """For series of these `lengths`, whose points lie about `step` apart. The warp is fixed."""
    seasons, rows = len(layout.harmonics), lengths.sum()
    terms = LOCAL + seasons + 2
    traits = seen.traits.shape[-1] + 1
    shapes = seen.shapes.shape[-1] + 1

    amplitudes, amplitude_stds = np.zeros((terms, traits)), np.full((terms, traits), 0.2)
    amplitudes[:, 0] = np.log([0.2, 0.3, *[0.2] * seasons, 1, 0.2])
    amplitude_stds[:, 0] = [1, 1, *[1.5] * seasons, 0, 1.5]
    common_stds = np.full(traits, 0.3)
    common_stds[0] = 1
    of_covariates = slice(1 + 2 * layout.width, -1)
    amplitude_stds[:, of_covariates], common_stds[of_covariates] = 0.1, 0.15

    sizes = np.full(shapes, 0.125)
    sizes[0], sizes[1 : 1 + 2 * layout.width], sizes[-1] = 1, 0.25, 0.25
    free, correlated = np.eye(shapes), range(_CORRELATED_SHAPES)
    free[np.ix_(correlated, correlated)] = np.tri(len(correlated))

    # Half-way between time that runs evenly in x and time that runs evenly in its rank.
    spans = np.diff(stretch_edges(knots))
    usual = spans.sum(1, keepdims=True) / (spans > 1e-6).sum(1, keepdims=True).clip(1)
    speeds = np.where(spans > 1e-6, np.log(usual.clip(1e-6) / spans.clip(1e-6)) / 2, 0)
    # In a long series the smooth term is for what is near, and the rough one for what is far.
    rates = np.log([1, max(0.7, 0.05 / step), *[0.3] * seasons])

    kernel = Kernel(amplitudes, np.zeros(free.shape), speeds, rates, np.zeros(seasons))
    mean = Numbers(kernel, np.zeros(traits), np.full(blocks, np.log(0.1)), np.zeros(2))
    # A long series runs on into times that no stretch has seen, so all its time runs evenly.
    kernel_stds = Kernel(
        amplitude_stds,
        sizes[:, None] * free,
        np.full(speeds.shape, 0.5 if lengths.max() < MOST_POINTS else 0.0),
        np.full(len(rates), 1.5),
        np.full(seasons, 1.5),
    )
    # The search begins with room for the level, the slope, the curves and the seasons.
    effects = mean.log_effect_stds.copy()
    effects[: 2 + 4 * layout.width + 2 * seasons] = np.log(0.5)
    return Belief(
        mean,
        Numbers(kernel_stds, common_stds, np.full(blocks, 2.5), np.zeros(2)),
        mean._replace(
            kernel=kernel._replace(loadings=np.diag(0.4 * sizes)), log_effect_stds=effects
        ),
        Numbers(
            Kernel(rows / 4, 30 * len(lengths), *[rows / 16] * 3),
            rows / 2,
            2,
            rows / np.array([4, 50]),
        ),
    )
