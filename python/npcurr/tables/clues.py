"""What the networks are told of each target, beside the inner model's answer."""

import jax
import jax.numpy as jnp

from npcurr.tables.features import Layout, ranks
from npcurr.tables.population import Posterior
from npcurr.tasks import Tasks

_FAR = 1e4


def clues(
    layout: Layout,
    knots: jax.Array,
    bounds: jax.Array,
    tasks: Tasks,
    found: Posterior,
    errors: jax.Array,
) -> jax.Array:
    """[tasks, T, clues], each of about unit size.

    Args:
        layout: Of the tasks' x.
        knots: Of the mean curve.
        bounds: Of y, [2, outputs].
        tasks: In the model's units.
        found: What the population model makes of them.
        errors: Its errors at the context, in its own standard deviations.
    """
    given, (x, angles, _, _) = tasks.context_mask, layout.split(tasks.targets_of(tasks.x))
    prior, mean, std, log_scale = (tasks.targets_of(part) for part in found)
    count = given.sum(1, keepdims=True)
    y, errors = tasks.context_of(tasks.y), tasks.context_of(errors)
    strays = y - tasks.context_of(found.prior_mean)

    def average(values: jax.Array) -> jax.Array:
        return jnp.where(given, values, 0).sum(1, keepdims=True) / count.clip(1)

    def against_the_mean(stray: jax.Array) -> jax.Array:
        return jnp.arcsinh((stray - (mean - prior)) / std)

    of_each_output = [
        jnp.arcsinh(prior),
        jnp.arcsinh(mean),
        jnp.arcsinh(mean - prior),
        jnp.log(std) / 2 + 0.5,
        2 * jnp.tanh(log_scale),
        2 * jnp.tanh(jnp.log1p(count) / 3) - 1,
        2 * jnp.tanh((mean - bounds[0]).clip(max=_FAR) / (4 * std)) - 2,
        2 * jnp.tanh((bounds[1] - mean).clip(max=_FAR) / (4 * std)) - 2,
        2 * average(y <= bounds[0]),
        against_the_mean(average(strays)),
        jnp.log(average(jnp.abs(errors)) + 0.2),
    ]
    ahead = x[:, :, None, :1] - tasks.context_of(tasks.x)[:, None, :, :1]
    for distance in (ahead, -ahead):
        distance = jnp.where(given[:, None] & (distance >= 0), distance, _FAR)
        gap = distance.min(2)
        nearest, exists = (distance == gap[:, :, None]) & (distance < _FAR), gap < _FAR
        stray, error = (
            (nearest * values[:, None]).sum(2) / nearest.sum(2).clip(1)
            for values in (strays, errors)
        )
        near = [
            jnp.ones_like(gap),
            jnp.log(gap + 1e-3) / 2 + 0.5,
            against_the_mean(stray),
            jnp.arcsinh(error),
        ]
        of_each_output += [jnp.where(exists, part, 0) for part in near]
    shared = [ranks(x, knots), jnp.cos(angles), jnp.sin(angles)]
    shared += layout.narrow_covariates(tasks.targets_of(tasks.x))
    return jnp.concatenate([*jnp.broadcast_arrays(*of_each_output), *shared], -1)
