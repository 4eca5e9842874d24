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
from npcurr.models.censored import Censored
from npcurr.models.distributions import Distribution, Gaussian, Mixture
from npcurr.models.layers import least, squared_distances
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
    predict: Callable[[Tasks], Distribution],
    tasks: Tasks,
    x_range: jax.Array,
    y_bounds: jax.Array | None,
    observed: jax.Array,
) -> Distribution:
    """What `predict` gives for the tasks, widened. `x_range` is that of training, [2, x width].

    Only the first `observed` points are evidence. Any further context is the model's own draws.
    """
    tasks, targets = masked(tasks, keep_targets=False), tasks.target_mask.shape[1]
    most_held = int(np.clip((tasks.context_mask.shape[1] + 1) // 3, 1, _MOST_HELD_BACK))
    spare = ((0, 0), (0, max(0, most_held - targets)), (0, 0))
    asked = Tasks(
        jnp.pad(tasks.x, spare),
        jnp.pad(tasks.y, spare),
        tasks.context_mask,
        jnp.pad(tasks.target_mask, spare),
    )
    is_evidence = np.arange(asked.context_mask.shape[1])[:, None] < observed
    held = _held_back(asked._replace(context_mask=asked.context_mask & is_evidence), most_held)
    # As one batch, the model is compiled once.
    both = predict(jax.tree.map(lambda *parts: jnp.concatenate(parts), asked, held))
    found = both.take(np.s_[: len(tasks.x), :targets])
    check = _check(
        held._replace(target_mask=held.target_mask[:, -most_held:]),
        both.take(np.s_[len(tasks.x) :, -most_held:]),
        y_bounds,
    )

    x, distance, context_variance = tasks.targets_of(tasks.x), _distances(tasks), _variance(tasks)
    outside = jnp.maximum(x_range[0] - x, x - x_range[1]).clip(0).max(-1, keepdims=True)
    # Errors grow away from the context, until it tells nothing; past training's x, without limit.
    growth = jnp.sqrt((distance / check.distance).clip(1))
    extra = check.extra_variance + (check.extra_variance * (growth - 1)).clip(
        max=2 * context_variance
    )
    extra += context_variance.clip(1) * jnp.minimum(outside, distance) ** 2
    log_right = (-jax.nn.softplus(check.log_odds) - (outside / _X_MARGIN) ** 2).clip(-30, -1e-7)

    accounts = found.rescaled(found.mean * (1 - check.factor), check.factor), found.blurred(extra)
    return Mixture.over_first_axis(
        jax.tree.map(lambda *parts: jnp.stack(parts), *accounts),
        jnp.stack([log_right, jnp.log(-jnp.expm1(log_right))]),
    )


def one_account(found: Distribution, chances: np.ndarray) -> Distribution:
    """To draw from: each task's widened prediction under the account that its uniform number picks.

    The model is right or wrong about a whole function. Picking at each point would speckle it.
    """
    assert isinstance(found, Mixture)
    right, wrong = np.split(found.log_weights, 2, -1)
    is_right = chances[:, None, None, None] < np.exp(right).sum(-1, keepdims=True)
    kept = [np.where(is_right, right, -np.inf), np.where(is_right, -np.inf, wrong)]
    return Mixture(np.concatenate(kept, -1), found.components)


def _held_back(tasks: Tasks, most: int) -> Tasks:
    """Tasks of the same shapes, whose targets are evenly spread points of the context."""
    given, _ = tasks.point_masks()
    present, points = given.any(-1), given.shape[1]
    # Sorting by value keeps the order of the context from mattering.
    order = jnp.lexsort([*jnp.moveaxis(tasks.y, -1, 0), *jnp.moveaxis(tasks.x, -1, 0), ~present])
    count, place = present.sum(1, keepdims=True), np.arange(points)
    held = ((count + 1) // 3).clip(max=most)
    # The points held back take the last places, and the others close ranks.
    from_last = points - 1 - place
    ranks = (2 * from_last + 1) * count // (2 * held.clip(1))
    is_held = from_last < held
    gaps = jnp.where(is_held, ranks - from_last, points)[:, None, -most:]
    ranks = jnp.where(is_held, ranks, place + (gaps <= place[:, None]).sum(-1)).clip(max=points - 1)
    task = np.arange(len(given))[:, None]
    x, y, given = (part[task, order[task, ranks]] for part in (tasks.x, tasks.y, given))
    kept = given & (place < count - held)[..., None]
    return Tasks(x, y, tasks.context_of(kept), tasks.targets_of(given & is_held[..., None]))


def _check(held: Tasks, found: Distribution, y_bounds: jax.Array | None) -> _Check:
    def total(values: jax.Array | float) -> jax.Array:
        return jnp.where(held.target_mask, values, 0).sum(-2, keepdims=True)

    y, count = held.targets_of(held.y), total(1.0)
    wider = Gaussian(*jnp.broadcast_arrays(found.mean, jnp.hypot(found.std, _EXTRA_STDS)))
    squares = ((y - found.mean) / found.std) ** 2
    if y_bounds is not None:
        y = y.clip(*y_bounds)
        # A value on a bound is no surprise to a prediction that lies beyond it.
        squares = jnp.where((y <= y_bounds[0]) | (y >= y_bounds[1]), 1, squares)
    wrong, right = (Censored.within(one, y_bounds).log_prob(y) for one in (wider, found))
    evidence, squares = total(wrong - right), total(squares)
    return _Check(
        float(np.log(_PRIOR_ODDS / len(_EXTRA_STDS))) + jax.nn.logsumexp(evidence, 0),
        jnp.sqrt((_PRIOR_POINTS + squares) / (_PRIOR_POINTS + count)).clip(max=_MOST_RESCALING),
        jnp.exp(2 * (jax.nn.softmax(evidence, 0) * np.log(_EXTRA_STDS)).sum(0)),
        (total(_distances(held)) + 1e-3) / count.clip(1),
    )


def _distances(tasks: Tasks) -> jax.Array:
    """[tasks, T, y width], from each target to the nearest value of the context."""
    squares = squared_distances(tasks.targets_of(tasks.x), tasks.context_of(tasks.x))
    nearest = least(jnp.where(tasks.context_mask.mT[:, None], squares[:, :, None], _FAR**2))
    return jnp.sqrt(nearest + 1e-8)


def _variance(tasks: Tasks) -> jax.Array:
    """Of the context's y, with one more point of the population's variance, which is 1."""
    given, y = tasks.context_mask, tasks.context_of(tasks.y)
    count = given.sum(1, keepdims=True).astype(jnp.float32)
    centre = jnp.where(given, y, 0).sum(1, keepdims=True) / count.clip(1)
    return (jnp.where(given, (y - centre) ** 2, 0).sum(1, keepdims=True) + 1) / (count + 1)
