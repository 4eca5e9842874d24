"""A table's model: any Neural Process, as a correction to the population model.

A few dozen series cannot teach a network to interpolate, but can teach it where the population
model is wrong. Each fold has a network of its own, which never learns from that fold's series.
All of them are trained in one run, and a new series gets the mean of their corrections.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from npcurr.models.base import Model, Penalised, latent_width, run_model
from npcurr.models.distributions import Distribution, Gaussian, Mixture
from npcurr.models.layers import Dense
from npcurr.tables.clues import clues
from npcurr.tables.features import Layout, features
from npcurr.tables.kernel import Kernel
from npcurr.tables.population import Population, Posterior
from npcurr.tasks import Tasks

MOST_SURPRISE = 6.0
_GATE_GAIN = 4
_USUAL_LOSS, _WILD_LOSS = 8.0, 100.0
"""In nats. Past the first a value's loss grows with its logarithm, and past the second no more."""
ROUTE_COLUMNS = 2


class Constants(NamedTuple):
    """What is fitted before the networks train."""

    knots: Any
    populations: Population
    """[populations, outputs, ...]: that of all series, and then those that hold some out."""
    swing: Any
    """[outputs]: about the standard deviation of the mean curve."""
    shape: Any
    """[3, outputs, components]: the log weights, means and log stds of the population's errors."""
    bounds: Any
    """[2, outputs]"""

    def to_dict(self) -> dict[str, Any]:
        populations = self.populations._asdict() | {"kernel": self.populations.kernel._asdict()}
        stored = self._asdict() | {"populations": populations}
        return jax.tree.map(lambda part: np.asarray(part, np.float32), stored)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Constants":
        populations = {**stored["populations"], "kernel": Kernel(**stored["populations"]["kernel"])}
        return cls(**{**stored, "populations": Population(**populations)})


def routed(tasks: Tasks, population: Any, members: Any) -> Tasks:
    """The tasks with two more columns of x, which say for each the population that serves it and,
    as bits, the networks that do. Without them it is population 0 and all networks."""
    xp, shape = tasks.x.__array_namespace__(), (*tasks.x.shape[:2], 1)
    columns = [
        xp.broadcast_to(xp.reshape(part, (-1, 1, 1)), shape) for part in (population, members)
    ]
    return tasks._replace(
        x=xp.concatenate([tasks.x, *(c.astype(tasks.x.dtype) for c in columns)], axis=-1)
    )


class _Lessons(Mixture):
    """In training, each network's own prediction, along the last axis. They learn apart."""

    low: Any
    high: Any

    def log_prob(self, y: Any) -> Any:
        each, y = self.components, y[..., None]
        # Augmented values may lie past a bound, and then count as on it.
        at_low, at_high, below = y <= self.low, y >= self.high, each.cdf(y)
        beyond = jnp.where(at_low, below, 1 - below).clip(1e-30)
        loss = -jnp.where(at_low | at_high, jnp.log(beyond), each.log_prob(y))
        # One wild value must rule neither the gradient nor a curriculum.
        loss = jnp.minimum(loss, _USUAL_LOSS) + jnp.log1p((loss - _USUAL_LOSS).clip(0, _WILD_LOSS))
        return -self.average(loss)


class _Head(nn.Module):
    """From a target's clues to its shift, its log stretch, and changes to the errors' shape."""

    width: int
    size: int

    @nn.compact
    def __call__(self, h: jax.Array) -> jax.Array:
        h = nn.silu(Dense(self.width, name="first")(h))
        h = h + nn.silu(Dense(self.width, name="second")(h))
        return Dense(self.size, 0.0, name="out")(h)


class TableModel(nn.Module):
    """It reads `Constants`, and before any training it is the population model.

    Args:
        inner: The Neural Process, which sees the population model's errors at the context.
        layout: Of x.
        members: The number of networks.
        head_width: Of the layers that join the inner model's answer with `clues`; 0 for none.
        trained_context: Past this size of context the correction fades.
        neighbours: The most context that serves one target of a long series.
    """

    inner: Model
    layout: Layout
    members: int
    head_width: int
    trained_context: int
    neighbours: int
    most_context = 4096

    @property
    def latent_width(self) -> int:
        return latent_width(self.inner)

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Penalised:
        constants = Constants.from_dict(self.variables["constants"])
        tasks, which, shares = self._route(tasks)
        found = posteriors(self.layout, constants, tasks, which)
        errors = tasks._replace(
            x=jnp.concatenate(
                [
                    tasks.x[..., : self.layout.width],
                    found.prior_mean / constants.swing,
                    found.mean,
                    jnp.log(found.std) + 1,
                ],
                -1,
            ).clip(-1e3, 1e3),
            y=((tasks.y - found.mean) / found.std).clip(-MOST_SURPRISE, MOST_SURPRISE),
        )
        hints = clues(self.layout, constants.knots, constants.bounds, tasks, found, errors.y)
        changes, penalties = self._changes(
            errors, hints, noise, training, constants.shape.shape[-1]
        )
        count = tasks.context_mask.any(-1).sum(-1)
        fading = jnp.minimum(self.trained_context / count.clip(1), 1) ** 2
        changes *= fading[:, None, None, None, None]
        mean, std = (tasks.targets_of(part)[..., None] for part in (found.mean, found.std))
        shares = shares[:, None, None]
        if not training:
            return Penalised(
                _corrected(mean, std, constants.shape, (changes * shares[..., None]).sum(-2))
            )
        each = _corrected(mean[..., None], std[..., None], constants.shape[:, :, None], changes)
        full = changes.shape[:-1]
        low, high = (jnp.broadcast_to(bound[:, None], full) for bound in constants.bounds)
        lessons = _Lessons(jnp.broadcast_to(jnp.log(shares.clip(1e-30)), full), each, low, high)
        return Penalised(lessons, (penalties * shares[:, 0, 0]).sum(-1))

    def _route(self, tasks: Tasks) -> tuple[Tasks, jax.Array | None, jax.Array]:
        """The tasks as before `routed`; each one's population; and each network's share in it."""
        if tasks.x.shape[-1] == self.layout.columns:
            return (
                tasks,
                None,
                jnp.full((len(tasks.x), self.members), 1 / self.members, jnp.float32),
            )
        route = tasks.x[..., -ROUTE_COLUMNS:].max(1).astype(jnp.int32)
        bits = (route[:, 1:] >> jnp.arange(self.members) & 1).astype(jnp.float32)
        return (
            tasks._replace(x=tasks.x[..., :-ROUTE_COLUMNS]),
            route[:, 0],
            bits / bits.sum(1, keepdims=True).clip(1),
        )

    def _changes(
        self, errors: Tasks, hints: jax.Array, noise: jax.Array, training: bool, components: int
    ) -> tuple[jax.Array, jax.Array]:
        """[samples, tasks, T, outputs, members, changes], and penalties, [tasks, members]."""
        inner = cast(Any, self.inner).clone(parent=None)
        outputs = errors.y.shape[-1]
        size = 2 + 3 * components
        head: Any = _Head(self.head_width, outputs * size, parent=None)

        def initial(key: jax.Array) -> dict[str, Any]:
            keys = jax.random.split(key)
            params = {
                "inner": inner.init(keys[0], errors, noise, False)["params"],
                "gates": jnp.zeros(2),
            }
            if self.head_width:
                example = jnp.zeros(hints.shape[-1] + 2 * outputs)
                params["head"] = head.init(keys[1], example)["params"]
            return params

        def one_member(params: Mapping[str, Any]) -> tuple[jax.Array, jax.Array]:
            answer = run_model(inner, {"params": params["inner"]}, errors, noise, training)
            own = jnp.stack([answer.distribution.mean, jnp.log(answer.distribution.std)], -1)
            changes = jnp.pad(_GATE_GAIN * params["gates"] * own, [(0, 0)] * 4 + [(0, size - 2)])
            if self.head_width:
                seen = [
                    own.reshape(*own.shape[:3], -1),
                    jnp.broadcast_to(hints, (len(own), *hints.shape)),
                ]
                changes += head.apply(
                    {"params": params["head"]}, jnp.concatenate(seen, -1)
                ).reshape(changes.shape)
            return changes, jnp.broadcast_to(answer.penalty, len(errors.x))

        # Each network's matrices stay apart among the parameters, where the optimiser sees them.
        if self.has_variable("params", "members"):
            members: Any = self.get_variable("params", "members")
        else:
            stacked = jax.vmap(initial)(jax.random.split(self.make_rng("params"), self.members))
            members = {
                str(n): jax.tree.map(lambda part, n=n: part[n], stacked)
                for n in range(self.members)
            }
            self.put_variable("params", "members", members)
        stacked = jax.tree.map(
            lambda *parts: jnp.stack(parts), *(members[str(n)] for n in range(self.members))
        )
        return jax.vmap(one_member, out_axes=(-2, -1))(stacked)


def posteriors(
    layout: Layout, constants: Constants, tasks: Tasks, which: jax.Array | None
) -> Posterior:
    """Each is [tasks, points, outputs], under the populations `which`, or else the first."""

    def of_task(populations: Population, x: jax.Array, y: jax.Array, given: jax.Array) -> Posterior:
        seen = features(layout, constants.knots, x)
        return jax.vmap(Population.posterior, (0, None, 1, 1), 1)(populations, seen, y, given)

    chosen = jax.tree.map(lambda part: part[0 if which is None else which], constants.populations)
    return jax.vmap(of_task, (None if which is None else 0, 0, 0, 0))(
        chosen, tasks.x, tasks.y, tasks.context_mask
    )


def _corrected(
    mean: jax.Array, std: jax.Array, shape: jax.Array, changes: jax.Array
) -> Distribution:
    """The population's prediction, moved and stretched, with its errors' shape changed."""
    shift, log_stretch = changes[..., :1], changes[..., 1:2].clip(-8, 8)
    log_weights, locs, log_scales = (
        usual + change
        for usual, change in zip(shape, jnp.split(changes[..., 2:], 3, -1), strict=True)
    )
    stretched = std * jnp.exp(log_stretch)
    parts = Gaussian(
        mean + std * shift + stretched * locs, stretched * jnp.exp(log_scales.clip(-8, 8))
    )
    return Mixture(jax.nn.log_softmax(log_weights), parts)
