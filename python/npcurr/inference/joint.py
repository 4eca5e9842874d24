"""Whole functions: each target is conditioned on the context and on the targets before it."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from npcurr import machine, seeds
from npcurr.arithmetic import next_power_of_two
from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.inference.queries import (
    FARTHEST,
    MOST_CONTEXT_POINTS,
    Query,
    as_numbers,
    context_bucket,
    in_model_units,
    padded,
    refuse_far,
)
from npcurr.inference.widening import one_account
from npcurr.models.base import latent_width

_CHAINED_POINTS = (256, 2048)
"""The most targets that join the context, for x of width 1 and for wider x."""
_FIRST_POINTS = 48
"""The first targets join a short context, which is quicker."""
_LEAST_BLOCK = 32
_GROWTH = 8
"""A block of targets is drawn at once if it is one part in so many of those drawn before it."""
_BYTES_FOR_A_VALUE = 200
"""A value's copies, with the parameters of its distribution."""
_POINTS_AT_ONCE = 500_000


def sample(
    predictor: Predictor, query: Query, count: int, seed: int, autoregressive: bool
) -> np.ndarray:
    """See `TrainedModel.sample`."""
    for name, number, least in [("count", count, 1), ("seed", seed, 0)]:
        if not isinstance(number, int | np.integer) or number < least:
            raise InputError(f"{name} must be a whole number of at least {least}, got {number!r}")
    values = query.x_context.size + query.x.size + len(query.x) * _FIRST_POINTS
    machine.check_memory(int(count) * values * _BYTES_FOR_A_VALUE, machine.free_memory(), "count")
    draw = _by_chaining if autoregressive else _by_latents
    found = draw(predictor, query, count, seeds.generator(seed, "functions"))
    return found.reshape(count, *query.shape)


def _by_latents(
    predictor: Predictor, query: Query, count: int, rng: np.random.Generator
) -> np.ndarray:
    if not (width := latent_width(predictor.model)):
        raise InputError("this model has no latent, so its samples are autoregressive")
    each = (
        replace(predictor, noise=noise).answer(query)
        for noise in rng.standard_normal((count, 1, width), np.float32)
    )
    return np.stack([predictor.restore(found).mean for found in each])


def _by_chaining(
    predictor: Predictor, query: Query, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Blocks grow as the drawn points close in, so the passes are logarithmic in their number."""
    given, targets = query.x_context.shape[1], query.x.shape[1]
    limit = _CHAINED_POINTS[predictor.scaling.widths[0] > 1]
    most = getattr(predictor.model, "most_context", MOST_CONTEXT_POINTS)
    # The last few draws are not worth doubling the padded context.
    chained = min(limit, min(context_bucket(given + limit // 2 + 1), most) - given, targets)
    is_shared = (query.x == query.x[:1]).all()
    order = np.array([_coarse_to_fine(x, rng) for x in (query.x[:1] if is_shared else query.x)])
    order = np.resize(order, (count * len(query.x), targets))[..., None]
    x_context, y_context, x = (np.tile(part, (count, 1, 1)) for part in query[:3])
    x = np.take_along_axis(x, order, 1)
    x_context = np.concatenate([x_context, x[:, :chained]], axis=1)
    y_context = padded(y_context, x_context.shape[1])

    predictor, chances = replace(predictor, observed=given), rng.random(len(x))
    short = min(context_bucket(given + _FIRST_POINTS), x_context.shape[1])
    y, done = np.empty((*x.shape[:2], y_context.shape[-1])), 0
    while done < targets:
        end = min(done + max(1, done // _GROWTH), chained) if done < chained else targets
        # Each length of context costs a compilation, so there are two.
        span = short if given + done <= short else x_context.shape[1]
        block = Query(x_context[:, :span], y_context[:, :span], x[:, done:end])
        size = max(_LEAST_BLOCK, context_bucket(span) // _GROWTH)
        found = predictor.answer(block, size if end - done <= size else None)
        found = found if predictor.x_range is None else one_account(found, chances)
        y[:, done:end] = predictor.restore(found).sample(rng)
        if done < chained:
            y_context[:, given + done : given + end] = predictor.scaling.y.to_model(y[:, done:end])
        done = end
    return np.take_along_axis(y, order.argsort(1), 1)


def _coarse_to_fine(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order of [points, width] in which points that follow each other lie far apart.

    Close points are together among a k-d tree's leaves, and reversing the bits of their places
    parts them.
    """
    bits = next_power_of_two(len(x)).bit_length() - 1
    places = np.arange(len(x)) ^ rng.integers(2**bits)
    reversed_places = sum((places >> bit & 1) << (bits - bit) for bit in range(bits + 1))
    return scipy.spatial.KDTree(x, leafsize=1).indices[np.argsort(reversed_places)]


def log_prob(predictor: Predictor, query: Query, y: Any) -> np.ndarray:
    """See `TrainedModel.log_prob`. The result is [tasks]."""
    (tasks, targets, _), given = query.full_shape, query.x_context.shape[1]
    scaled, _ = in_model_units("y", y, predictor.scaling.y)
    if scaled.shape != query.full_shape:
        raise InputError(f"y has shape {np.shape(y)}, but x asks for {query.shape}")
    refuse_far("y", np.abs(scaled) > FARTHEST, "a missing one is NaN")
    if given + targets > MOST_CONTEXT_POINTS:
        raise InputError(f"the context and x may have {MOST_CONTEXT_POINTS:,} points together")
    y = as_numbers("y", y).reshape(scaled.shape)
    all_x = np.concatenate([query.x_context, query.x], 1)
    all_y = np.concatenate([query.y_context, scaled], 1)

    total, step = np.zeros(tasks), max(1, _POINTS_AT_ONCE // (given + targets + 1))
    for start in range(0, tasks * targets, step):
        task, target = np.divmod(np.arange(start, min(start + step, tasks * targets)), targets)
        is_earlier = np.arange(given + targets) < given + target[:, None]
        earlier_y = np.where(is_earlier[..., None], all_y[task], np.nan)
        each_alone = Query(all_x[task], earlier_y, query.x[task, target, None])
        found = predictor.answer(each_alone, _LEAST_BLOCK)
        wanted = y[task, target, None]
        each = np.where(np.isnan(wanted), 0, predictor.restore(found).log_prob(wanted))
        total += np.bincount(task, each.sum((1, 2)), minlength=tasks)
    return total
