"""Finds the periods with which a table's series repeat, from their pooled periodogram."""

from typing import Any

import numpy as np
import scipy

from npcurr.tasks.ragged import Ragged

DAY = 86_400.0
YEAR = 365.2425 * DAY
_CALENDAR = np.array([DAY / 24, DAY, 7 * DAY, YEAR])
_USUAL_STEPS = np.array([2, 3, 4, 5, 6, 7, 12, 24, 48, 52, 60, 96, 144, 168, 288, 365])
_MOST_SEASONS, _MOST_HARMONICS = 2, 12
_MOST_SERIES, _MOST_CELLS, _CELLS_IN_ALL = 256, 2**16, 2**19
_LEAST_CELLS, _LEAST_CYCLES = 12, 2.4
_FINENESS = 8
_LEAST_STRENGTH = 0.03
"""Of a season, as a share of all peaks'."""
_FALSE_ALARMS = 1e-3


def usual_step(series: Ragged) -> float:
    """The median distance between neighbouring values of the first x, or 0 if there is none."""
    steps = np.diff(series.x[:, 0], append=np.nan)
    steps[(series.starts + series.lengths - 1)[series.lengths > 0]] = 0
    steps = steps[steps > 0]
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0.0


def harmonics(period: float, step: float) -> int:
    """As many as points `step` apart can tell, up to a limit."""
    return int(np.clip(period / step / 2 + 0.1, 1, _MOST_HARMONICS))


def _on_a_grid(series: Ragged, output: int, step: float) -> list[np.ndarray]:
    """Some series' values, less their trend, in cells of one step, with gaps bridged."""
    grids, budget = [], _CELLS_IN_ALL
    for which in np.argsort(-series.lengths, kind="stable")[:_MOST_SERIES]:
        rows = slice(series.starts[which], series.starts[which] + series.lengths[which])
        x, y = series.x[rows, 0], series.y[rows, output]
        x, y = x[~np.isnan(y)], y[~np.isnan(y)]
        cells = ((x - x[len(x) // 2 : len(x) // 2 + 1]) / step).round()
        near = abs(cells) < _MOST_CELLS / 2
        if near.sum() < _LEAST_CELLS or np.ptp(cells[near]) < _LEAST_CELLS or budget < 0:
            continue
        cells = (cells[near] - cells[near][0]).astype(int)
        # No single value makes or hides a season, but a peak in every cycle does make one.
        y = y[near].clip(*np.quantile(y[near], [1.5 / near.sum(), 1 - 1.5 / near.sum()]))
        left = y - np.polynomial.Polynomial.fit(cells, y, 1)(cells)
        if left.std() > 1e-6 * y.std() > 0:
            counts = np.bincount(cells)
            means = np.bincount(cells, left / left.std())[counts > 0] / counts[counts > 0]
            grids.append(np.interp(np.arange(len(counts)), np.flatnonzero(counts), means))
            budget -= len(counts)
    return grids


def _peaks(grids: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """The frequencies, in cycles a step, that stand out; and the resolution."""
    span = int(np.median([len(grid) for grid in grids]))
    pieces = [grid[: 2 * span] for grid in grids]
    size = 2 * _FINENESS * span
    power: Any = sum(
        abs(np.fft.rfft(piece * scipy.signal.windows.tukey(len(piece), 0.2), size)) ** 2
        for piece in pieces
    )
    coarse = power[:: 2 * _FINENESS]
    reach = int(np.clip(span // 8, 3, 20))
    around = scipy.ndimage.median_filter(coarse, 2 * reach + 1, mode="mirror")
    around = np.interp(np.arange(len(power)) / (2 * _FINENESS), np.arange(len(coarse)), around)
    # Series may move together, so they count as fewer than they are.
    independent = max(len(pieces) / 3, 1) ** 0.75
    level = scipy.special.gammainccinv(independent, _FALSE_ALARMS / span) / independent
    highest = power == scipy.ndimage.maximum_filter(power, 6 * _FINENESS + 1, mode="mirror")
    frequencies, excess = np.arange(len(power)) / size, power - around
    places = np.flatnonzero(
        highest
        & (power > min(level, span / 10 + 1) * around)
        & (frequencies * span >= _LEAST_CYCLES)
    )
    return _fundamentals(span * frequencies[places], excess[places]) / span, 1 / span


def _fundamentals(cycles: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Among peaks at so many cycles in a series' span, those that the others are harmonics of."""
    found: list[float] = []
    least = _LEAST_STRENGTH * strengths.sum()
    while (strengths > least / _MOST_HARMONICS).any() and len(found) < _MOST_SEASONS:
        # A sharp peak's harmonics are about as strong as its own frequency, which is the lowest.
        first = cycles[strengths > strengths.max() / 3][0]
        first /= next((d for d in (4, 3, 2) if (abs(cycles * d - first) < 1).any()), 1)
        harmonic = (cycles / first).round().clip(1)
        apart = abs(cycles - harmonic * first)
        is_harmonic = apart < 1 + harmonic / _FINENESS
        # A day is a week's seventh harmonic, but stands far above the fifth and the sixth.
        stands_out = [
            k > 4 and own > 5 * strengths[is_harmonic & (harmonic < k) & (harmonic > k - 3)].sum()
            for k, own in zip(harmonic, strengths, strict=True)
        ]
        is_harmonic &= ~np.array(stands_out)
        if strengths[is_harmonic].sum() > least:
            found.append(first)
        # A strong peak leaks into its surroundings.
        others = ~is_harmonic & (abs(cycles - first) > 3.5)
        cycles, strengths = cycles[others], strengths[others]
    return np.array(found)


def find_periods(series: Ragged, is_date: bool) -> np.ndarray:
    """Along the first x, in its units, shortest first. A false one costs time and little else,
    since the population then gives it no weight."""
    step = usual_step(series)
    periods: list[float] = []
    for output in range(series.y.shape[1]) if step else ():
        grids = _on_a_grid(series, output, step)
        frequencies, resolution = _peaks(grids) if grids else (np.zeros(0), 0.0)
        for frequency in frequencies:
            # One of the calendar's, or a whole number of steps, if the data cannot tell them apart.
            usual = [*(_CALENDAR if is_date else []), *step * _USUAL_STEPS]
            likely = [(p, resolution / 2) for p in usual] + [
                (step * round(1 / frequency), resolution / 12)
            ]
            near = (
                p
                for p, allowance in likely
                if abs(step / p - frequency) < min(allowance, frequency / 20)
            )
            period = next(near, step / frequency)
            if all(abs(step / period - step / other) > resolution for other in periods):
                periods.append(period)
    # The longer season's first harmonics already have such a one.
    parts = [longer / divisor for longer in periods for divisor in (2, 3, 4)]
    own = [period for period in periods if not np.isclose(period, parts, rtol=0.02).any()]
    return np.sort(own[:_MOST_SEASONS])
