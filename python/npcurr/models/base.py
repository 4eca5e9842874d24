"""What the training step and the predictor ask of a model."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from npcurr.tasks import Tasks

Params = Any


class Output(NamedTuple):
    """A Gaussian at each target for each latent sample."""

    mean: jax.Array
    """[samples, tasks, T, y width]"""
    std: jax.Array
    """[samples, tasks, T, y width]"""
    penalty: jax.Array | float = 0.0
    """[tasks], added to each task's training loss"""


class Model(Protocol):
    """A Flax module whose `__call__(tasks, noise, training)` returns an `Output`.

    `noise` is standard normal, [samples, tasks, latent_width]. Unless `training`, the y of the
    targets is zero. Values under a false mask are zero, so a model need only leave them out.
    """

    @property
    def latent_width(self) -> int: ...

    def init(self, key: jax.Array, tasks: Tasks, noise: jax.Array, training: bool, /) -> Any: ...

    def apply(self, variables: Any, tasks: Tasks, noise: jax.Array, training: bool, /) -> Any: ...


def tasks_in_cache(points: int) -> int:
    """On a CPU, a model runs fastest on slices of a batch whose activations stay in cache."""
    return max(1, 480 // points)


def point_masks(tasks: Tasks) -> tuple[jax.Array, jax.Array]:
    """The context's and the targets' masks, each widened to [tasks, points, y width]."""
    points = tasks.x.shape[1]
    after, before = points - tasks.context_mask.shape[1], points - tasks.target_mask.shape[1]
    return (
        jnp.pad(tasks.context_mask, ((0, 0), (0, after), (0, 0))),
        jnp.pad(tasks.target_mask, ((0, 0), (before, 0), (0, 0))),
    )


def blank(tasks: Tasks, keep_targets: bool) -> Tasks:
    """Zero what a model must not see. NaN times a zero mask would still be NaN."""
    context, target = point_masks(tasks)
    either = context | target
    return tasks._replace(
        x=jnp.where(either.any(-1, keepdims=True), tasks.x, 0),
        y=jnp.where(either if keep_targets else context, tasks.y, 0),
    )


def task_losses(tasks: Tasks, output: Output) -> jax.Array:
    """Each task's training loss: the mean Gaussian NLL of its targets, plus the penalty."""
    nll = -jax.scipy.stats.norm.logpdf(tasks.targets_of(tasks.y), output.mean[0], output.std[0])
    return tasks.target_mean(nll) + output.penalty
