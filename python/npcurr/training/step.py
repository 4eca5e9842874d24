"""A block of optimiser steps as one compiled function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from npcurr.arithmetic import ceil_divide
from npcurr.curricula.protocols import Outcome, Weighter
from npcurr.errors import InputError
from npcurr.models.base import (
    Model,
    Params,
    latent_width,
    masked,
    run_model,
    task_losses,
    tasks_in_cache,
)
from npcurr.models.censored import Censored
from npcurr.models.compilation import ByValue, Effort, compiled
from npcurr.models.layers import with_centred_weights
from npcurr.tasks import Tasks
from npcurr.training.optimiser import AXIS, Optimiser
from npcurr.training.packing import Packed, Packing


class Lowest(NamedTuple):
    """The weights that had the lowest mean loss on one batch so far."""

    loss: Any
    step: Any
    params: Packed


class State(NamedTuple):
    """What the device carries from step to step."""

    params: Packed
    optimiser: Any
    weighter: Any
    lowest: Lowest | None = None


class Data(NamedTuple):
    """What the device holds throughout. As inputs, they leave the program free of the tasks."""

    pool: Any
    constants: Any
    y_bounds: Any
    """In the model's units, or None."""


class Block(NamedTuple):
    """What the host sends. Only the first `length` rows are run."""

    key: Any
    first_step: Any
    length: Any
    slots: Any
    """[block_steps, batch]"""
    weights: Any
    """[block_steps, batch], the sampler's"""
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

    model: ByValue[Model]
    visit: Callable[[Any, jax.Array, jax.Array], Tasks]
    """From the pool's arrays, slots and a key to a batch."""
    weighter: ByValue[Weighter | None]
    optimiser: Optimiser
    devices: tuple[Any, ...]
    task_shapes: Tasks
    """A `ShapeDtypeStruct` for each array of one task."""
    constant_shapes: ByValue[Any]
    effort: Effort = "full"
    keeps_lowest: bool = False

    @cached_property
    def _mesh(self) -> Mesh:
        return Mesh(self.devices, (AXIS,))

    @cached_property
    def everywhere(self) -> NamedSharding:
        return NamedSharding(self._mesh, PartitionSpec())

    @cached_property
    def _initial_variables(self) -> Any:
        model = self.model.part

        @jax.jit
        def initial_variables(key: jax.Array, constants: Any) -> Any:
            inputs = (self._example(), jnp.zeros((1, 1, latent_width(model))), False)
            if constants:
                variables = {"constants": constants}
                return model.apply(
                    variables, *inputs, rngs={"params": key}, mutable=nn.DenyList("intermediates")
                )[1]
            return model.init(key, *inputs)

        return initial_variables

    def _example(self) -> Tasks:
        return Tasks(*(jnp.zeros(part.shape, part.dtype) for part in self.task_shapes))

    @cached_property
    def param_shapes(self) -> Params:
        found = jax.eval_shape(
            lambda constants: self._initial_variables(jax.random.key(0), constants),
            self.constant_shapes.part,
        )
        if found.keys() - {"constants"} != {"params"}:
            raise InputError(
                f"a model must have a `params` collection and no other, but has {sorted(found)}"
            )
        return found["params"]

    @cached_property
    def packing(self) -> Packing:
        return Packing(self.param_shapes)

    @cached_property
    def start(self) -> Any:
        """From the data of the model's key and of the weighter's, the constants, and trained
        parameters or None, to the first state."""

        def start(model_key: Any, weighter_key: Any, constants: Any, params: Params) -> State:
            params = params or self._initial_variables(_key(model_key), constants)["params"]
            packed, weighter = self.packing.pack(params), self.weighter.part
            weighter_state = weighter and weighter.init(_key(weighter_key), self._example())
            lowest = (
                Lowest(jnp.float32(jnp.inf), jnp.int32(0), packed) if self.keeps_lowest else None
            )
            return State(packed, self.optimiser.directions().init(packed), weighter_state, lowest)

        return compiled(start, "least")

    @cached_property
    def run(self) -> Any:
        """From a state, the data and a block to the next state and a report."""
        whole = PartitionSpec()
        on_each_device = jax.shard_map(
            self._run_block, mesh=self._mesh, in_specs=whole, out_specs=whole, check_vma=False
        )
        return compiled(on_each_device, self.effort)

    def _run_block(self, state: State, data: Data, block: Block) -> tuple[State, Report]:
        def advance(row: jax.Array, carried: tuple[State, Report]) -> tuple[State, Report]:
            state, report = carried
            key = jax.random.fold_in(_key(block.key), block.first_step + row)
            visit_key, noise_key = jax.random.split(key)
            tasks = masked(self.visit(data.pool, block.slots[row], visit_key), keep_targets=True)
            noise = jax.random.normal(noise_key, (len(tasks.x), latent_width(self.model.part)))
            weights = block.weights[row] * self._weights(state, tasks, block.progress[row])
            gradient, outcome = self._gradient(state.params, data, tasks, noise, weights)
            if state.lowest:
                now = Lowest(outcome.losses.mean(), block.first_step + row, state.params)
                lower = partial(jnp.where, now.loss < state.lowest.loss)
                state = state._replace(lowest=jax.tree.map(lower, now, state.lowest))
            state, losses = self._update(state, tasks, gradient, outcome, block.learning_rates[row])
            found = Report(losses, weights)
            return state, jax.tree.map(lambda rows, new: rows.at[row].set(new), report, found)

        empty = jnp.zeros(block.slots.shape, jnp.float32)
        return jax.lax.fori_loop(0, block.length, advance, (state, Report(empty, empty)))

    def _weights(self, state: State, tasks: Tasks, progress: jax.Array) -> jax.Array | float:
        if self.weighter.part is None:
            return 1.0
        asked = self.weighter.part.weigh(state.weighter, tasks, progress)
        return jnp.where(asked.sum() == 0, 1.0, asked * (len(asked) / asked.sum()))

    def _update(
        self, state: State, tasks: Tasks, gradient: Packed, outcome: Outcome, rate: jax.Array
    ) -> tuple[State, jax.Array]:
        """The next state and the losses; or if the step is not finite, this state and NaN."""
        moves, optimiser = self.optimiser.directions().update(
            gradient, state.optimiser, state.params
        )
        params = jax.tree.map(lambda value, move: value - rate * move, state.params, moves)
        weighter = self.weighter.part and self.weighter.part.learn(state.weighter, tasks, outcome)

        # A sum of squares is finite only if every term is, and clipping needs it finite anyway.
        finite = jnp.isfinite(
            sum(jnp.vdot(part, part) for part in [*gradient.values(), outcome.losses])
        )
        # A select, since a branch would make a GPU wait for the host at every step.
        kept = jax.tree.map(partial(jnp.where, finite), (params, optimiser, weighter), state[:3])
        return State._make([*kept, state.lowest]), jnp.where(finite, outcome.losses, jnp.nan)

    def _gradient(
        self, packed: Packed, data: Data, tasks: Tasks, noise: jax.Array, weights: jax.Array
    ) -> tuple[Packed, Outcome]:
        """The weighted mean loss's gradient and each task's outcome, from one forward pass."""
        params, to_packed = jax.vjp(
            lambda packed: with_centred_weights({"params": self.packing.unpack(packed)}), packed
        )

        def loss(params: Params, tasks: Tasks, noise: jax.Array, shares: jax.Array) -> Any:
            variables = params | {"constants": data.constants}
            answer = run_model(self.model.part, variables, tasks, noise[None], True)
            answer = answer._replace(
                distribution=Censored.within(answer.distribution, data.y_bounds)
            )
            losses = task_losses(tasks, answer)
            return losses @ shares, Outcome(losses, answer.distribution.take(0))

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

        return jax.lax.psum((to_packed(gradient)[0], jax.tree.map(among_all, ours)), AXIS)

    def _places(self, batch: int, points: int) -> jax.Array:
        """This device's places in the batch, [slices, tasks in a slice]."""
        ours = ceil_divide(batch, len(self.devices))
        on_cpu = self.devices[0].platform == "cpu"
        most = min(tasks_in_cache(self.model.part, points), ours) if on_cpu else ours
        size = min(range(most, most // 2, -1), key=lambda size: _padding(ours, size))
        slices = ceil_divide(ours, size)
        return (
            jnp.arange(slices * size).reshape(slices, size)
            + jax.lax.axis_index(AXIS) * slices * size
        )


def _padding(count: int, size: int) -> int:
    return ceil_divide(count, size) * size - count


def _key(data: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


@lru_cache(maxsize=4)
def shared(program: Program) -> Program:
    """An equal program that this process has already compiled, or else this one.

    Few are kept, since each holds its compiled code.
    """
    return program
