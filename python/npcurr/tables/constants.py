"""Fits all that a table's model needs before its networks train."""

from collections.abc import Sequence
from operator import itemgetter

import jax
import numpy as np

from npcurr import seeds
from npcurr.tables.cases import Cases, Table
from npcurr.tables.error_shape import error_shape
from npcurr.tables.features import Layout, features
from npcurr.tables.inputs import Inputs
from npcurr.tables.model import ROUTE_COLUMNS, Constants
from npcurr.tables.population import Population
from npcurr.tables.population_fit import Fit
from npcurr.tables.warp import BoxCox, Warp, WarpFamily
from npcurr.tasks.ragged import Ragged
from npcurr.tasks.transforms import Scaling

_MOST_KNOTS = 48
_BEYOND = np.array([1, 2.5, 5])
_TIED_SHARE = 0.2
_LEAST_TO_TAME = 20
_MOST_ROWS = 60_000
_ROWS_FOR_A_WARM_START = 1200
"""With fewer, a fold's fit starts afresh: the whole table's would give away what it holds out."""
_MOST_INDEPENDENT = 2000
_CLEAR_GAIN = 5
"""In nats."""


def _most_knots(width: int) -> int:
    return max(_MOST_KNOTS // width, 8)


def _knots(x: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Each value of an x that takes few, and otherwise their quantiles.

    With one at each value, a few more lie past the last, so that the mean goes on from its trend
    and not from wherever its last wiggle left it.
    """
    distinct = [np.unique(column) for column in x.T]
    count, most = max(2, *map(len, distinct)), _most_knots(len(distinct))
    beyond = _BEYOND[: count // 10 * (count <= most)]
    if count > most:
        # Knots within a season would take it for a trend, which does not go on.
        cycles = np.ptp(distinct[0]) / periods.max() if len(periods) else most
        count = int(np.clip(cycles + 1, 8, most))
    knots = np.stack([np.quantile(values, np.linspace(0, 1, count)) for values in distinct])
    spacing = np.median(np.diff(knots), axis=1, keepdims=True)
    return np.hstack([knots, knots[:, -1:] + spacing * beyond])


def _sample(table: Table, output: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have this output, of its pieces in random order, and each one's piece."""
    pieces = table.pieces
    own = np.flatnonzero(np.logical_or.reduceat(pieces.asked[:, output], pieces.starts))
    own = seeds.generator(0, "population").permutation(own)
    # Pieces overlap, and a row that counted many times would make the fit too sure.
    most = min(_MOST_ROWS, 1.5 * len(table.series.y))
    own = own[np.cumsum(pieces.lengths[own]) <= most]
    rows, *_, lengths = Ragged(pieces.rows, pieces.rows, pieces.starts, pieces.lengths).subset(own)
    known = ~np.isnan(table.series.y[rows, output])
    return rows[known], np.repeat(np.arange(len(own)), lengths)[known]


def _tamed(y: np.ndarray) -> np.ndarray:
    """One or two values far from all others stand at the edge of those, for the population's fit.

    Three are a pattern, and stay. The networks and the predictions see every value as it is.
    """
    known = y[~np.isnan(y)]
    if len(known) < _LEAST_TO_TAME:
        return y
    low, high = np.partition(known, [2, -3])[[2, -3]]
    is_wild = (y < low - 2 * (high - low)) | (y > high + 2 * (high - low))
    return np.where(is_wild & (low < high), y.clip(low, high), y)


def _untied(y: np.ndarray) -> np.ndarray:
    """A very common value, such as 0, is spread over the gap beside it. A kernel with no noise
    would otherwise explain it best, and all other values not at all."""
    values, counts = np.unique(y, return_counts=True)
    spread, moves = seeds.generator(0, "ties").random(len(y)) - 0.5, np.zeros(len(y))
    for value in values[counts > _TIED_SHARE * len(y)] if len(values) > 1 else ():
        gap = np.quantile(abs(y - value)[y != value], 0.1, method="lower")
        moves[y == value] = gap * spread[y == value]
    return y + moves


def _fit_output(
    table: Table, inputs: Inputs, layout: Layout, knots: np.ndarray, output: int, log_y: bool
) -> tuple[BoxCox, list[Population]]:
    """Its warp; and the populations of all rows, of all but each fold, and of all but the ends."""
    (rows, piece), column = _sample(table, output), _tamed(table.series.y[:, output])
    x = inputs.to_model(table.series.x[rows]).astype(float)

    y = _untied(column[rows])[:, None]

    def series(kept: np.ndarray) -> Ragged:
        lengths = np.bincount(piece[kept])
        return Ragged.of_lengths(x[kept], y[kept], lengths[lengths > 0])

    family = WarpFamily(column[~np.isnan(column)])
    whole = Fit(
        layout, knots, series(np.ones(len(rows), bool)), family.logarithm() if log_y else family
    )
    folds = table.folds
    assert folds
    held_out = [folds.fold[rows] == fold for fold in range(folds.parts)]
    held_out += [folds.is_end[rows]] * bool(folds.is_end.any())
    start = whole.numbers if len(rows) >= _ROWS_FOR_A_WARM_START else None
    fits = [
        # An output that one fold holds all of has nothing else to be learnt from.
        whole
        if held.all()
        else Fit(layout, knots, series(~held), whole.curve, start, whole.freedom)
        for held in held_out
    ]
    last = inputs.to_model(table.series.x[[table.series.x[:, 0].argmax()]])[0, 0]
    populations = (fit.population() for fit in [whole, *fits])
    return whole.curve, [_no_steeper_than_of_late(one, knots, last) for one in populations]


def _no_steeper_than_of_late(population: Population, knots: np.ndarray, last: float) -> Population:
    """The same mean up to the `last` of the first x. Past it the trend is at most that of the last
    quarter, so that a curve which has levelled off does not climb again."""
    weights, edges = population.weights.copy(), knots[0]
    gaps, inside = np.diff(edges).clip(1e-6), int((edges[1:] <= last + 1e-4).sum())
    # The design begins with the level, a slope for each x, and the first x's ramps.
    ramps, overall = 1 + len(knots) + np.arange(len(gaps)), weights[1]
    slopes, late = overall + weights[ramps] / gaps, slice(3 * inside // 4, max(inside, 1))
    trend = np.average(slopes[late], weights=gaps[late])
    limits = np.sort([0, trend])
    slopes[inside:], onward = slopes[inside:].clip(*limits), np.clip(overall, *limits)
    weights[:2] = weights[0] + (overall - onward) * edges[0], onward
    weights[ramps] = (slopes - onward) * gaps
    return population._replace(weights=weights, trend=trend)


def _stacked(populations: Sequence[Population], axis: int) -> Population:
    return jax.tree.map(lambda *parts: np.stack(parts, axis), *populations)


def _errors_shape(
    layout: Layout, constants: Constants, cases: Cases, output: int, rows: int
) -> tuple[float, np.ndarray]:
    """One output's log-likelihood and the shape of its errors, each under the population that held
    its series out. The cases are in the model's units, and come from so many `rows`."""
    tasks, found, (low, high) = cases.tasks, [], constants.bounds[:, output]
    routes = tasks.x[:, 0, -ROUTE_COLUMNS].astype(int)
    for route in np.unique(routes):
        x, y, given, asked = tasks.take(routes == route)
        y, given, asked = y[..., output], given[..., output], asked[..., output]
        population = jax.tree.map(itemgetter((route, output)), constants.populations)
        seen = features(layout, constants.knots, x[..., :-ROUTE_COLUMNS].astype(float))
        _, mean, std, _ = population.posterior(seen, np.nan_to_num(y), given)
        sides, shares = (y >= high).astype(int) - (y <= low), 1 / asked.sum(1).clip(1)
        columns = [y - mean, std, sides, shares[:, None], cases.units[routes == route, None]]
        found.append([np.broadcast_to(column, asked.shape)[asked] for column in columns])
    misses, stds, sides, weights, units = map(np.concatenate, zip(*found, strict=True))
    weights *= min(rows / 2, _MOST_INDEPENDENT) / weights.sum().clip(1)
    likelihood, shape = error_shape(misses / stds, sides, weights, units)
    return likelihood - weights @ (np.log(stds) * (sides == 0)), shape


def _calibrated(layout: Layout, constants: Constants, cases: Cases, rows: np.ndarray) -> Constants:
    """With the shapes of the errors. Where spikes come at random, one says little of its series'
    scale, so held-out series also decide whether that scale should count for less."""
    tail, shapes = constants.populations.tail.copy(), []
    lighter = constants._replace(populations=constants.populations._replace(tail=tail / 10))
    for output, count in enumerate(rows):
        (usual, shape), (other, other_shape) = (
            _errors_shape(layout, option, cases, output, count) for option in (constants, lighter)
        )
        if other > usual + _CLEAR_GAIN:
            tail[:, output], shape = tail[:, output] / 10, other_shape
        shapes.append(shape)
    populations = constants.populations._replace(tail=tail)
    return constants._replace(populations=populations, shape=np.stack(shapes, 1))


def _padded(constants: Constants) -> Constants:
    """With as many knots as any table has, so that tables share their compiled programs. The last
    knot is repeated, and the ramps that this adds to the design have no weight."""
    (width, count), old = constants.knots.shape, constants.populations
    spare = _most_knots(width) + len(_BEYOND) - count
    ends = np.repeat(1 + width + (count - 1) * np.arange(1, width + 1), spare)
    errors = np.insert(np.insert(old.weight_errors, ends, 0, -1), ends, 0, -2)
    weights, guide = (np.insert(part, ends, 0, -1) for part in (old.weights, old.guide))
    return constants._replace(
        knots=np.pad(constants.knots, ((0, 0), (0, spare)), "edge"),
        populations=old._replace(weights=weights, weight_errors=errors, guide=guide),
    )


def fit_constants(
    table: Table, inputs: Inputs, layout: Layout, bounds: np.ndarray, log_y: bool
) -> tuple[Warp, Constants]:
    """`bounds` are those of y, [2, outputs]. With `log_y` the warp is not learnt."""
    (x, y, *_), width = table.series, layout.width
    centre, scale = inputs.standard.centre[:width, None], inputs.standard.scale[:width, None]
    knots = ((_knots(x[:, :width], inputs.periods) - centre) / scale).astype(np.float32)
    knots = knots.astype(float)
    fits = [_fit_output(table, inputs, layout, knots, output, log_y) for output in range(len(y.T))]
    warp = Warp(np.transpose([curve for curve, _ in fits]), bounds)
    populations = _stacked([_stacked(own, 0) for _, own in fits], 1)

    some = inputs.to_model(x[:: len(x) // 5000 + 1])
    means = features(layout, knots, some).design @ populations.weights[0].T
    is_open = np.isinf(bounds)
    limits = np.where(is_open, bounds, warp.to_model(np.where(is_open, 0, bounds)))
    constants = Constants(knots, populations, np.sqrt(means.var(0) + 0.01), None, limits)
    cases = table.cases()
    assert cases
    cases = cases._replace(tasks=Scaling(inputs, warp).to_model(cases.tasks))
    return warp, _padded(_calibrated(layout, constants, cases, (~np.isnan(y)).sum(0)))
