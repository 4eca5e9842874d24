"""Widens a prediction where the model has no right to be sure. All is in the model's units.

A third of the context is held back and predicted from the rest. Two accounts of those errors
compete: that the model is right about this task, and that its errors have a further variance which
it knows nothing of. The prediction mixes the two by their posterior chances. Past the x of
training, the second takes over.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from npcurr.models.base import masked
from npcurr.models.distributions import Distribution, Gaussian, Mixture
from npcurr.tasks import Tasks

_MOST_HELD_BACK = 32
_PRIOR_ODDS = 0.005
"""That the model is wrong about a task."""
_EXTRA_STDS = np.geomspace(0.02, 20, 10, dtype=np.float32)[:, None, None, None]
"""If it is wrong, each of these is as likely beforehand."""
_PRIOR_POINTS = 20
"""If it is right, its own scale counts as this many points beside those held back."""
_MOST_RESCALING = 1.3
_X_MARGIN = 0.1
"""How far past the x of training the model is still given the benefit of the doubt."""
_FAR = 100.0


class _Check(NamedTuple):
    """What the points held back show. Each is [tasks, 1, y width]."""

    log_odds: jax.Array
    """That the model is wrong."""
    factor: jax.Array
    """On its standard deviation, if it is right."""
    extra_variance: jax.Array
    """If it is wrong."""
    distance: jax.Array
    """From a point held back to its nearest neighbour, on average."""


def widened(
    predict: Callable[[Tasks], Distribution], tasks: Tasks, x_range: jax.Array
) -> Distribution:
    """What `predict` gives for the tasks, widened. `x_range` is that of training, [2, x width]."""
    tasks = masked(tasks, keep_targets=False)
    held = _held_back(tasks)
    if jax.tree.map(jnp.shape, held) == jax.tree.map(jnp.shape, tasks):
        # As one batch, the model is compiled once.
        both = predict(jax.tree.map(lambda *parts: jnp.concatenate(parts), tasks, held))
        found, found_held = both.take(slice(len(tasks.x))), both.take(slice(len(tasks.x), None))
    else:
        found, found_held = predict(tasks), predict(held)
    check = _check(held, found_held)

    x, distance, context_variance = tasks.targets_of(tasks.x), _distances(tasks), _variance(tasks)
    outside = jnp.maximum(x_range[0] - x, x - x_range[1]).clip(0).max(-1, keepdims=True)
    # Errors grow away from the context, until it tells nothing; past training's x, without limit.
    growth = jnp.sqrt((distance / check.distance).clip(1))
    extra = check.extra_variance + (check.extra_variance * (growth - 1)).clip(
        max=2 * context_variance
    )
    extra += context_variance.clip(1) * jnp.minimum(outside, distance) ** 2
    log_right = (-jax.nn.softplus(check.log_odds) - (outside / _X_MARGIN) ** 2).clip(-30, -1e-7)

    factors = jnp.broadcast_arrays(check.factor, jnp.sqrt(1 + extra / found.std**2))
    accounts = [found.rescaled(found.mean * (1 - factor), factor) for factor in factors]
    return Mixture.over_first_axis(
        jax.tree.map(lambda *parts: jnp.stack(parts), *accounts),
        jnp.stack([log_right, jnp.log(-jnp.expm1(log_right))]),
    )


def _held_back(tasks: Tasks) -> Tasks:
    """Tasks whose targets are evenly spread points of the context, predicted from the rest."""
    span, targets = tasks.context_mask.shape[1], tasks.target_mask.shape[1]
    needed = int(np.clip((span + 1) // 3, 1, _MOST_HELD_BACK))
    place = np.arange(targets if needed <= targets <= _MOST_HELD_BACK else needed)
    x, y, present = tasks.context_of(tasks.x), tasks.context_of(tasks.y), tasks.context_mask.any(-1)
    # Sorting by value keeps the order of the context from mattering.
    order = jnp.lexsort([*jnp.moveaxis(y, -1, 0), *jnp.moveaxis(x, -1, 0), ~present])
    count = present.sum(1, keepdims=True)
    held = ((count + 1) // 3).clip(max=_MOST_HELD_BACK)
    ranks = ((2 * place + 1) * count // (2 * held.clip(1))).clip(max=span - 1)
    task = np.arange(len(x))[:, None]
    chosen, is_used = order[task, ranks], (place < held)[..., None]
    is_held = ((chosen[..., None] == np.arange(span)) & is_used).any(1)
    return Tasks(
        jnp.concatenate([x, x[task, chosen]], 1),
        jnp.concatenate([y, y[task, chosen]], 1),
        tasks.context_mask & ~is_held[..., None],
        tasks.context_mask[task, chosen] & is_used,
    )


def _check(held: Tasks, found: Distribution) -> _Check:
    def total(values: jax.Array | float) -> jax.Array:
        return jnp.where(held.target_mask, values, 0).sum(-2, keepdims=True)

    y, count = held.targets_of(held.y), total(1.0)
    wider = Gaussian(found.mean, jnp.hypot(found.std, _EXTRA_STDS))
    evidence = total(wider.log_prob(y) - found.log_prob(y))
    squares = total(((y - found.mean) / found.std) ** 2)
    return _Check(
        float(np.log(_PRIOR_ODDS / len(_EXTRA_STDS))) + jax.nn.logsumexp(evidence, 0),
        jnp.sqrt((_PRIOR_POINTS + squares) / (_PRIOR_POINTS + count)).clip(max=_MOST_RESCALING),
        jnp.exp(2 * (jax.nn.softmax(evidence, 0) * np.log(_EXTRA_STDS)).sum(0)),
        (total(_distances(held)) + 1e-3) / count.clip(1),
    )


def _distances(tasks: Tasks) -> jax.Array:
    """[tasks, T, y width], from each target to the nearest value of the context."""
    gaps = tasks.targets_of(tasks.x)[:, :, None] - tasks.context_of(tasks.x)[:, None]
    squares = jnp.square(gaps).sum(-1)[:, :, None]
    nearest = jnp.where(tasks.context_mask.mT[:, None], squares, _FAR**2).min(-1)
    return jnp.sqrt(nearest + 1e-8)


def _variance(tasks: Tasks) -> jax.Array:
    """Of the context's y, with one more point of the population's variance, which is 1."""
    given, y = tasks.context_mask, tasks.context_of(tasks.y)
    count = given.sum(1, keepdims=True).astype(jnp.float32)
    centre = jnp.where(given, y, 0).sum(1, keepdims=True) / count.clip(1)
    return (jnp.where(given, (y - centre) ** 2, 0).sum(1, keepdims=True) + 1) / (count + 1)
