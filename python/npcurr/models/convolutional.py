"""`convcnp`: a Convolutional Conditional Neural Process (Gordon and others, 2020)."""

import itertools
import math
from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from npcurr.arithmetic import ceil_divide
from npcurr.errors import InputError
from npcurr.models.base import check_size
from npcurr.models.distributions import Distribution
from npcurr.models.heads import Head, MixtureHead
from npcurr.models.layers import Dense
from npcurr.tasks import Tasks

_USUAL_SIDES = {1: 128, 2: 32}
_MOST_USUAL_SIDE = 64
_MOST_NODES = 2**16
_COARSEST_SIDE = 4
_STANDARD_REACH = 3**0.5
"""Of a uniform x, once it is standardised."""


def _neighbourhoods(h: jax.Array) -> jax.Array:
    """Each node with the channels of the 3, or 3 by 3, around it.

    A `Dense` of these is a convolution. XLA's own has a gradient that is ten times as slow in a
    loop on a CPU.
    """
    sides = h.shape[1:-1]
    padded = jnp.pad(h, [(0, 0), *[(1, 1)] * len(sides), (0, 0)])
    windows = itertools.product(*([slice(at, at + side) for at in range(3)] for side in sides))
    return jnp.concatenate([padded[:, *window] for window in windows], -1)


def _coarser(h: jax.Array) -> jax.Array:
    """Half as many nodes along each axis, each with the channels of the nodes that it replaces."""
    h = jnp.pad(h, [(0, 0), *((0, side % 2) for side in h.shape[1:-1]), (0, 0)])
    sides = [side // 2 for side in h.shape[1:-1]]
    if len(sides) == 2:
        h = h.reshape(len(h), sides[0], 2, sides[1], -1).swapaxes(2, 3)
    return h.reshape(len(h), *sides, -1)


def _finer(h: jax.Array, sides: tuple[int, ...]) -> jax.Array:
    """Undoes `_coarser`."""
    doubled = [2 * side for side in h.shape[1:-1]]
    if len(sides) == 2:
        h = h.reshape(*h.shape[:3], 2, -1).swapaxes(2, 3)
    return h.reshape(len(h), *doubled, -1)[:, *map(slice, sides)]


class _Level(nn.Module):
    """A U-Net: convolutions at half the input's resolution, around a level that is coarser yet."""

    width: int
    next_width: int
    depth: int
    out_width: int

    @nn.compact
    def __call__(self, fine: jax.Array) -> jax.Array:
        def convolved(h: jax.Array, name: str) -> jax.Array:
            for index in range(self.depth):
                h += Dense(self.width, 0.7, name=f"{name}{index}")(_neighbourhoods(nn.relu(h)))
            return h

        h = Dense(self.width, name="narrow")(_coarser(fine))
        # Images and fields differ from place to place, which a convolution alone cannot learn.
        h += self.param("places", nn.initializers.zeros, (1, *h.shape[1:]))
        h = convolved(h, "down")
        if max(h.shape[1:-1]) > _COARSEST_SIDE:
            h += _Level(self.next_width, self.next_width, self.depth, self.width, name="level")(h)
        h = convolved(h, "up")
        wide = Dense(2 ** (h.ndim - 2) * self.out_width, 0.7, name="widen")(h)
        return _finer(wide, fine.shape[1:-1])


def _corners(place: jax.Array, sides: tuple[int, ...]) -> tuple[jax.Array, jax.Array]:
    """The flat indices of the nodes around each place, and their shares in it, [..., corners]."""
    low = jnp.floor(place).clip(0, np.array(sides) - 2)
    past = (place - low)[..., None, :]
    steps = np.array(list(itertools.product((0, 1), repeat=len(sides))))
    strides = np.array([*sides[1:], 1])
    nodes = (low.astype(jnp.int32) * strides).sum(-1, keepdims=True) + steps @ strides
    return nodes, jnp.where(steps, past, 1 - past).prod(-1)


class ConvolutionalProcess(nn.Module):
    """`convcnp`: spreads the context onto a grid, runs a U-Net there, and reads it at each target.

    It is for x of width 1 or 2, on a grid or not, and its cost hardly grows with the context.

    Args:
        width: Channels at the U-Net's finest level, a multiple of 8. The others have twice as many.
        depth: Convolutions at each level, on the way down and again on the way up.
        distribution: The head, which decides the kind of distribution predicted.
        max_std: A cap on the predicted scale.
        resolution: The grid's nodes along each axis of x. They span the x of training. By default
            they are those of the tasks' own grid, up to 64, or else 128, or 32 by 32.
    """

    width: int = 32
    depth: int = 1
    distribution: Head = MixtureHead()
    max_std: float = float("inf")
    resolution: tuple[int, ...] = ()
    posterior = False
    tasks_in_a_slice = 8

    def __post_init__(self) -> None:
        check_size(self)
        sides = tuple(np.ravel(self.resolution).tolist())
        if not all(isinstance(side, int) and side >= 2 for side in sides) or (
            math.prod(sides) > _MOST_NODES
        ):
            raise InputError(
                f"resolution must be whole numbers of at least 2, with at most {_MOST_NODES:,} "
                f"nodes in all, got {self.resolution!r}"
            )
        object.__setattr__(self, "resolution", sides)
        super().__post_init__()

    def _sides(self, x_width: int, x_values: Mapping[str, jax.Array]) -> tuple[int, ...]:
        if x_width not in _USUAL_SIDES:
            raise InputError(f"convcnp takes x of width 1 or 2, not {x_width}; use tnp")
        if len(self.resolution) not in (0, x_width):
            raise InputError(f"resolution must have one number for each of x's {x_width} columns")
        lengths = [len(x_values[axis]) for axis in sorted(x_values)]
        own = tuple(ceil_divide(side, ceil_divide(side, _MOST_USUAL_SIDE)) for side in lengths)
        return self.resolution or own or (_USUAL_SIDES[x_width],) * x_width

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Distribution:
        constants = self.variables.get("constants", {})
        task = np.arange(len(tasks.x))[:, None, None]
        sides = self._sides(tasks.x.shape[-1], constants.get("x_values", {}))
        low, high = constants.get("x_range", (-_STANDARD_REACH, _STANDARD_REACH))
        share = ((tasks.x - low) / jnp.maximum(high - low, 1e-6)).clip(0, 1)
        nodes, shares = _corners(share * (np.array(sides) - 1), sides)

        given = tasks.context_mask
        values = jnp.concatenate([given, jnp.where(given, tasks.context_of(tasks.y), 0)], -1)
        sums = jnp.zeros((len(task), math.prod(sides), values.shape[-1]), jnp.float32)
        sums = sums.at[task, tasks.context_of(nodes)].add(
            tasks.context_of(shares)[..., None] * values[:, :, None]
        )
        density, total = jnp.split(sums, 2, -1)
        grid = jnp.concatenate([3 * density / (1 + density), 1.5 * total / (0.1 + density)], -1)

        level = _Level(self.width, 2 * self.width, self.depth, self.width // 2, name="level")
        found = level(grid.reshape(len(task), *sides, -1)).reshape(*grid.shape[:2], -1)

        def at_targets(on_grid: jax.Array) -> jax.Array:
            around = on_grid[task, tasks.targets_of(nodes)] * tasks.targets_of(shares)[..., None]
            return around.sum(2)

        h = jnp.concatenate([at_targets(found), at_targets(grid)], -1)
        h = nn.relu(Dense(2 * self.width, name="hidden")(h))
        size = self.distribution.size
        raw = Dense(size * given.shape[-1], 0.1, name="head")(h)

        def locate(raw_loc: jax.Array, raw_scale: jax.Array) -> tuple[jax.Array, jax.Array]:
            return raw_loc, jnp.minimum(nn.softplus(raw_scale) + 1e-3, self.max_std)

        return self.distribution(jnp.split(raw[None], size, -1), locate)
