"""Simple rules that a table's model is compared with. Each gives one number for each target."""

import numpy as np

from npcurr.tasks import Tasks

_PHASE_ALLOWANCE = 0.3
"""In steps. Months are uneven, so a year ago is not exactly one period back."""


def interpolate(tasks: Tasks, fallback: np.ndarray, x_scale: np.ndarray) -> np.ndarray:
    """Joins the dots and stays level past the ends; with several x, takes the nearest dot.

    `x_scale` has a value for each x column. Repeated x count by their mean, and `fallback` serves
    where there is no context.
    """
    guess, x = fallback.copy(), tasks.x[..., : len(x_scale)] / x_scale
    for task, output in zip(*np.nonzero(tasks.context_mask.any(1)), strict=True):
        given = np.flatnonzero(tasks.context_mask[task, :, output])
        known_x, known_y = x[task, given], tasks.y[task, given, output]
        asked = tasks.targets_of(x)[task]
        if x.shape[-1] == 1:
            places, which = np.unique(known_x[:, 0], return_inverse=True)
            means = np.bincount(which, known_y) / np.bincount(which)
            guess[task, :, output] = np.interp(asked[:, 0], places, means)
        else:
            guess[task, :, output] = known_y[np.square(asked[:, None] - known_x).sum(-1).argmin(1)]
    return guess


def seasonal_naive(tasks: Tasks, fallback: np.ndarray, period: float, step: float) -> np.ndarray:
    """Repeats the context's value from the nearest cycle that has one at the target's phase.

    Of two as near it takes the earlier, and `fallback` serves where there is none.
    """
    x = tasks.x[..., 0]
    cycles = (tasks.targets_of(x)[..., None] - tasks.context_of(x)[:, None]) / period
    off_phase = abs(cycles - cycles.round()) * period / step
    in_phase = off_phase <= max(_PHASE_ALLOWANCE, abs(period / step - round(period / step)) + 0.05)
    usable = in_phase[..., None] & tasks.context_mask[:, None]
    distance = np.where(usable, abs(cycles - 0.25)[..., None], np.inf)
    nearest = np.take_along_axis(tasks.context_of(tasks.y), distance.argmin(2), 1)
    return np.where(usable.any(2), nearest, fallback)
