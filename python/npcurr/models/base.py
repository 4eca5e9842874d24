"""What the training step and the predictor ask of a model."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from npcurr.errors import InputError
from npcurr.models.distributions import Distribution, Gaussian
from npcurr.tasks import Tasks

Params = Any


class Model(Protocol):
    """A Flax module whose `__call__(tasks, noise, training)` returns a `Distribution`.

    That has the shape [samples, tasks, T, y width]: one for each target and latent sample. To add
    a term to the training loss, return it as `Penalised`.

    `noise` is standard normal, [samples, tasks, latent_width]. Values under a false mask are zero,
    so a model need only leave them out. The y of the targets is zero too, except in training,
    where a model with `posterior = False` is still kept from it.
    """

    @property
    def init(self) -> Callable[..., Any]: ...

    @property
    def apply(self) -> Callable[..., Any]: ...


class Penalised(NamedTuple):
    distribution: Distribution
    penalty: jax.Array | float = 0.0
    """[tasks], added to each task's training loss"""


class Output(NamedTuple):
    """A model's answer in its Gaussian case. The arrays are [samples, tasks, T, y width]."""

    mean: jax.Array
    std: jax.Array
    penalty: jax.Array | float = 0.0

    @property
    def distribution(self) -> Gaussian:
        return Gaussian(*jnp.broadcast_arrays(self.mean, self.std))


def latent_width(model: Model) -> int:
    return getattr(model, "latent_width", 0)


def as_penalised(answer: Any) -> Penalised:
    """Whichever of the three forms a model returned."""
    if isinstance(answer, Distribution):
        return Penalised(answer)
    if not isinstance(answer, Penalised | Output):
        raise InputError(
            "a model must return a Distribution, Penalised or Output of npcurr.models, got "
            f"{type(answer).__name__}"
        )
    return Penalised(answer.distribution, answer.penalty)


def visible_to(model: Model, tasks: Tasks, training: bool) -> Tasks:
    """The tasks with all that the model must not see set to zero."""
    return masked(tasks, keep_targets=training and getattr(model, "posterior", True))


def run_model(
    model: Model, variables: Any, tasks: Tasks, noise: jax.Array, training: bool
) -> Penalised:
    found = as_penalised(
        model.apply(variables, visible_to(model, tasks, training), noise, training)
    )
    shape = found.distribution.mean.shape
    if shape[1:] != tasks.target_mask.shape:
        raise InputError(
            f"the model's distribution has shape {shape}, but must be [samples, tasks, targets, "
            f"y width], here {(len(noise), *tasks.target_mask.shape)}"
        )
    return found


def task_losses(tasks: Tasks, answer: Penalised) -> jax.Array:
    """Each task's training loss: the mean NLL of its targets, plus the penalty."""
    nll = -answer.distribution.take(0).log_prob(tasks.targets_of(tasks.y))
    return tasks.target_mean(nll) + answer.penalty


def tasks_in_cache(model: Model, points: int) -> int:
    """On a CPU, a model runs fastest on slices of a batch whose activations stay in cache."""
    return getattr(model, "tasks_in_a_slice", max(1, 480 // points))


def masked(tasks: Tasks, keep_targets: bool) -> Tasks:
    """Zero under the false masks, since NaN times a zero mask would still be NaN."""
    context, target = tasks.point_masks()
    either = context | target
    return tasks._replace(
        x=jnp.where(either.any(-1, keepdims=True), tasks.x, 0),
        y=jnp.where(either if keep_targets else context, tasks.y, 0),
    )


def check_size(model: Any) -> None:
    """Of a built-in model."""
    if not (isinstance(model.width, int) and 16 <= model.width <= 4096 and model.width % 8 == 0):
        raise InputError(f"width must be a multiple of 8 from 16 to 4,096, got {model.width!r}")
    if not (isinstance(model.depth, int) and 1 <= model.depth <= 64):
        raise InputError(f"depth must be from 1 to 64, got {model.depth!r}")
