"""Whole functions: each target is conditioned on the context and on the targets before it."""

from dataclasses import replace
from typing import Any

import numpy as np

from npcurr import machine, seeds
from npcurr.errors import InputError
from npcurr.inference.predictor import Predictor
from npcurr.inference.queries import (
    FARTHEST,
    MOST_CONTEXT_POINTS,
    Query,
    in_model_units,
    padded,
    refuse_far,
)
from npcurr.models.base import latent_width

_CHAINED_POINTS = 64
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
    values = query.x_context.size + query.x.size + len(query.x) * _CHAINED_POINTS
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
    return np.stack([predictor.scaling.y.restore(found).mean for found in each])


def _by_chaining(
    predictor: Predictor, query: Query, count: int, rng: np.random.Generator
) -> np.ndarray:
    given, transform = query.x_context.shape[1], predictor.scaling.y
    chained = rng.permutation(query.x.shape[1])[:_CHAINED_POINTS]
    x_context, y_context, x = (np.tile(part, (count, 1, 1)) for part in query[:3])
    x_context = np.concatenate([x_context, x[:, chained]], axis=1)
    y_context = padded(y_context, x_context.shape[1])

    def draw(at: np.ndarray) -> np.ndarray:
        found = predictor.answer(Query(x_context, y_context, at))
        return transform.restore(found).sample(rng)

    drawn = []
    for place, target in enumerate(chained, start=given):
        drawn.append(draw(x[:, [target]]))
        y_context[:, [place]] = transform.to_model(drawn[-1])
    y = draw(x)
    for target, values in zip(chained, drawn, strict=True):
        y[:, [target]] = values
    return y


def log_prob(predictor: Predictor, query: Query, y: Any) -> np.ndarray:
    """See `TrainedModel.log_prob`. The result is [tasks]."""
    (tasks, targets, _), given = query.full_shape, query.x_context.shape[1]
    scaled, _ = in_model_units("y", y, predictor.scaling.y)
    if scaled.shape != query.full_shape:
        raise InputError(f"y has shape {np.shape(y)}, but x asks for {query.shape}")
    refuse_far("y", np.abs(scaled) > FARTHEST, "a missing one is NaN")
    if given + targets > MOST_CONTEXT_POINTS:
        raise InputError(f"the context and x may have {MOST_CONTEXT_POINTS:,} points together")
    y = np.asarray(y, np.float64).reshape(scaled.shape)
    all_x, all_y = (
        np.concatenate([query.x_context, query.x], 1),
        np.concatenate([query.y_context, scaled], 1),
    )

    total, step = np.zeros(tasks), max(1, _POINTS_AT_ONCE // (given + targets + 1))
    for start in range(0, tasks * targets, step):
        task, target = np.divmod(np.arange(start, min(start + step, tasks * targets)), targets)
        is_earlier = np.arange(given + targets) < given + target[:, None]
        earlier_y = np.where(is_earlier[..., None], all_y[task], np.nan)
        found = predictor.answer(Query(all_x[task], earlier_y, query.x[task, target, None]))
        wanted = y[task, target, None]
        each = np.where(np.isnan(wanted), 0, predictor.scaling.y.restore(found).log_prob(wanted))
        total += np.bincount(task, each.sum((1, 2)), minlength=tasks)
    return total
