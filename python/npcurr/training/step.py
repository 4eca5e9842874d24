"""A block of optimiser steps as one compiled function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from npcurr.curricula.protocols import Outcome, Weighter
from npcurr.models.base import Model, Params, blank, task_losses, tasks_in_cache
from npcurr.models.compilation import compiled
from npcurr.models.layers import fold
from npcurr.tasks import Tasks
from npcurr.training.optimiser import AXIS, Optimiser
from npcurr.training.packing import Packed, Packing


class State(NamedTuple):
    """What the device carries from step to step."""

    params: Packed
    optimiser: Any
    weighter: Any


class Block(NamedTuple):
    """What the host sends. Only the first `length` rows are run."""

    key: Any
    first_step: Any
    length: Any
    slots: Any
    """[block_steps, batch]"""
    learning_rates: Any
    progress: Any
    """[block_steps], the share of the run that is done"""


class Report(NamedTuple):
    """What comes back, each [block_steps, batch]. The losses of a skipped step are NaN."""

    losses: Any
    weights: Any


@dataclass(frozen=True)
class Program:
    """All that shapes the compiled step. Runs that differ only in seed or sampler share one."""

    model: Model
    visit: Callable[[Any, jax.Array, jax.Array], Tasks]
    """From the pool's arrays, slots and a key to a batch."""
    weighter: Weighter | None
    optimiser: Optimiser
    devices: tuple[Any, ...]
    task_shapes: Tasks
    """A `ShapeDtypeStruct` for each array of one task."""

    @cached_property
    def _mesh(self) -> Mesh:
        return Mesh(self.devices, (AXIS,))

    @cached_property
    def everywhere(self) -> NamedSharding:
        return NamedSharding(self._mesh, PartitionSpec())

    @cached_property
    def _initial_params(self) -> Callable[[jax.Array], Params]:
        @jax.jit
        def initial_params(key: jax.Array) -> Params:
            noise = jnp.zeros((1, 1, self.model.latent_width))
            return self.model.init(key, self._example(), noise, False)["params"]

        return initial_params

    def _example(self) -> Tasks:
        return Tasks(*(jnp.zeros(part.shape, part.dtype) for part in self.task_shapes))

    @cached_property
    def packing(self) -> Packing:
        return Packing(jax.eval_shape(lambda: self._initial_params(jax.random.key(0))))

    @cached_property
    def start(self) -> Any:
        """From the data of two keys, the model's and the weighter's, to the first state."""

        def start(model_key: jax.Array, weighter_key: jax.Array) -> State:
            params = self.packing.pack(self._initial_params(_key(model_key)))
            weighter = self.weighter and self.weighter.init(_key(weighter_key), self._example())
            return State(params, self.optimiser.directions().init(params), weighter)

        return compiled(start, quickly=True)

    @cached_property
    def run(self) -> Any:
        """From a state, the pool's arrays and a block to the next state and a report."""
        whole = PartitionSpec()
        on_each_device = jax.shard_map(
            self._run_block, mesh=self._mesh, in_specs=whole, out_specs=whole, check_vma=False
        )
        return compiled(on_each_device)

    def _run_block(self, state: State, pool: Any, block: Block) -> tuple[State, Report]:
        def advance(row: jax.Array, carried: tuple[State, Report]) -> tuple[State, Report]:
            state, report = carried
            key = jax.random.fold_in(_key(block.key), block.first_step + row)
            visit_key, noise_key = jax.random.split(key)
            tasks = blank(self.visit(pool, block.slots[row], visit_key), keep_targets=True)
            noise = jax.random.normal(noise_key, (len(tasks.x), self.model.latent_width))
            state, found = self._step(
                state, tasks, noise, block.learning_rates[row], block.progress[row]
            )
            return state, jax.tree.map(lambda rows, new: rows.at[row].set(new), report, found)

        empty = jnp.zeros(block.slots.shape, jnp.float32)
        return jax.lax.fori_loop(0, block.length, advance, (state, Report(empty, empty)))

    def _step(
        self, state: State, tasks: Tasks, noise: jax.Array, rate: jax.Array, progress: jax.Array
    ) -> tuple[State, Report]:
        weights = jnp.ones(len(noise), jnp.float32)
        if self.weighter:
            asked = self.weighter.weigh(state.weighter, tasks, progress)
            weights = jnp.where(asked.sum() == 0, weights, asked * (len(asked) / asked.sum()))
        gradient, outcome = self._gradient(state.params, tasks, noise, weights)

        moves, optimiser = self.optimiser.directions().update(
            gradient, state.optimiser, state.params
        )
        params = jax.tree.map(lambda value, move: value - rate * move, state.params, moves)
        weighter = self.weighter and self.weighter.learn(state.weighter, tasks, outcome)

        # A sum of squares is finite only if every term is, and clipping needs it finite anyway.
        finite = jnp.isfinite(
            sum(jnp.vdot(part, part) for part in [*gradient.values(), outcome.losses])
        )
        # A select, since a branch would make a GPU wait for the host at every step.
        state = jax.tree.map(partial(jnp.where, finite), State(params, optimiser, weighter), state)
        return state, Report(jnp.where(finite, outcome.losses, jnp.nan), weights)

    def _gradient(
        self, packed: Packed, tasks: Tasks, noise: jax.Array, weights: jax.Array
    ) -> tuple[Packed, Outcome]:
        """The weighted mean loss's gradient and each task's outcome, from one forward pass."""
        params, unfold = jax.vjp(lambda packed: fold(self.packing.unpack(packed)), packed)

        def loss(params: Params, tasks: Tasks, noise: jax.Array, shares: jax.Array) -> Any:
            output = self.model.apply({"params": params}, tasks, noise[None], True)
            losses = task_losses(tasks, output)
            return losses @ shares, Outcome(losses, output.mean[0], output.std[0])

        # Places past the batch's end repeat its first tasks, and count for nothing.
        batch = len(weights)
        places = self._places(batch, tasks.x.shape[1])
        shares = jnp.where(places < batch, weights[places % batch] / batch, 0)
        slices = (tasks.take(places % batch), noise[places % batch], shares)

        def add_slice(total: Params, one_slice: Any) -> tuple[Params, Outcome]:
            gradient, outcome = jax.grad(loss, has_aux=True)(params, *one_slice)
            return jax.tree.map(jnp.add, total, gradient), outcome

        gradient, ours = jax.lax.scan(add_slice, jax.tree.map(jnp.zeros_like, params), slices)

        def among_all(rows: jax.Array) -> jax.Array:
            return jnp.zeros((batch, *rows.shape[2:]), rows.dtype).at[places].set(rows, mode="drop")

        return jax.lax.psum((unfold(gradient)[0], jax.tree.map(among_all, ours)), AXIS)

    def _places(self, batch: int, points: int) -> jax.Array:
        """This device's places in the batch, [slices, tasks in a slice]."""
        ours = -(-batch // len(self.devices))
        on_cpu = self.devices[0].platform == "cpu"
        most = min(tasks_in_cache(points), ours) if on_cpu else ours
        size = min(range(most, most // 2, -1), key=lambda size: -ours % size)
        slices = -(-ours // size)
        return (
            jnp.arange(slices * size).reshape(slices, size)
            + jax.lax.axis_index(AXIS) * slices * size
        )


def _key(data: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


@lru_cache(maxsize=16)
def shared(program: Program) -> Program:
    """An equal program that this process has already compiled, or else this one."""
    return program
