"""A run's state, advanced a block of steps at a time. It names no strategy and no kind of task."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from npcurr import devices, machine, seeds
from npcurr.arithmetic import next_power_of_two
from npcurr.curricula.curriculum import Curriculum
from npcurr.curricula.fitness import CurrentFitness
from npcurr.curricula.protocols import Reweighting, Setup
from npcurr.curricula.record import Record
from npcurr.errors import InputError, RunError
from npcurr.inference.predictor import Predictor, latent_noise
from npcurr.models.base import Model, Params
from npcurr.models.compilation import ByValue, Effort, float32_only
from npcurr.training.clock import Clock
from npcurr.training.optimiser import Optimiser
from npcurr.training.selection import BestModel
from npcurr.training.step import Block, Data, Program, shared

_MOST_SKIPS_IN_A_ROW = 50
_POINTS_IN_A_SHORT_RUN = 4_000_000


@dataclass
class Counters:
    step: int = 0
    skipped_steps: int = 0
    skips_in_a_row: int = 0
    extra_forward_passes: int = 0
    loss: float | None = None
    """The mean training loss of the last block absorbed, in the caller's units."""
    stopped: bool = False
    """Whether training ended before its last step."""


class Predicting(NamedTuple):
    """How the trained model predicts."""

    latent_samples: int
    widen: bool
    keeps_lowest: bool = False
    """With the weights that had the lowest loss on one batch, in place of the last."""


class Pending(NamedTuple):
    """A block that was sent to the device, and whose losses the curriculum has yet to see."""

    slots: np.ndarray
    kinds: np.ndarray
    current: np.ndarray
    """False where the slot has since been given to another task."""
    losses: Any
    weights: Any


@partial(jax.jit, donate_argnums=0)
def _with_rows(pool: Any, slots: Any, rows: Any) -> Any:
    return jax.tree.map(lambda whole, new: whole.at[slots].set(new), pool, rows)


def _shapes(tree: Any) -> Any:
    return jax.tree.map(lambda part: jax.ShapeDtypeStruct(part.shape, part.dtype), tree)


class Trainer:
    """Between blocks, its state is complete.

    Args:
        setup: The tasks, the run's length and its seed.
        model: The Flax module.
        curriculum: The sampler, weighter and pool.
        optimiser: How the weights move.
        device_count: How many of JAX's devices share a batch.
        predicting: How the trained model predicts.
        params: Trained weights to go on from.
        clock: One that already times the run.
    """

    @float32_only()
    def __init__(
        self,
        setup: Setup,
        model: Model,
        curriculum: Curriculum,
        optimiser: Optimiser,
        device_count: int,
        predicting: Predicting,
        params: Params = None,
        clock: Clock | None = None,
    ) -> None:
        self.setup, self.source, self.budget = setup, setup.source, setup.budget
        self.model, self._optimiser = model, optimiser
        self.clock, self.counters = clock or Clock(), Counters()
        self.sampler, self.pool = curriculum.make_sampler(setup), curriculum.make_pool(setup)
        source = self.source
        self.record = Record(source.size, source.labels)
        self.selection = source.validation and BestModel(
            source.validation, self.budget, source.patience
        )
        self._pending: Pending | None = None

        used = tuple(devices.available()[:device_count])
        data = Data(source.arrays(), dict(source.constants), source.scaling.model_bounds)
        task_shapes = jax.eval_shape(
            lambda pool: source.visit(pool, jax.numpy.zeros(1, np.int32), jax.random.key(0)),
            data.pool,
        )
        self.program = shared(
            Program(
                ByValue(model),
                source.visit,
                ByValue(curriculum.make_weighter()),
                optimiser.without_schedule(),
                used,
                task_shapes,
                ByValue(_shapes(data.constants)),
                self._effort(task_shapes.x.shape[1]),
                predicting.keeps_lowest,
            )
        )
        if params and _shapes(params) != _shapes(self.program.param_shapes):
            raise InputError("the trained model's weights do not fit this model on these tasks")
        self._data = jax.device_put(data, self.program.everywhere)
        self._key = seeds.key_data(setup.seed, "steps")
        keys = (seeds.key_data(setup.seed, purpose) for purpose in ("model", "weighter"))
        self._start_inputs = (*keys, data.constants, params)
        self._predicting = predicting
        self._state: Any = None

    def _effort(self, points: int) -> Effort:
        if self.budget.visits <= self.source.few_visits:
            return "least"
        return "less" if self.budget.visits * points <= _POINTS_IN_A_SHORT_RUN else "full"

    @property
    def step(self) -> int:
        return self.counters.step

    @property
    def finished(self) -> bool:
        return self.counters.stopped or self.step == self.budget.steps

    @property
    def loss(self) -> float:
        """The latest block's that is known, or else the first block's, which it waits for."""
        if self.counters.loss is None and self._pending:
            return self._mean_loss(np.ravel(self._pending.losses)[: len(self._pending.slots)])
        return np.nan if self.counters.loss is None else self.counters.loss

    def _mean_loss(self, losses: np.ndarray) -> float:
        return float(losses.mean() + np.log(self.source.scaling.y.scale).mean())

    @float32_only()
    def compile(self) -> None:
        """Compile the step, and make the first state unless one was loaded."""
        everywhere = self.program.everywhere
        with self.clock.timing("compile"), ThreadPoolExecutor(1) as beside:
            state = jax.tree.map(
                lambda part: jax.ShapeDtypeStruct(part.shape, part.dtype, sharding=everywhere),
                jax.eval_shape(self.program.start, *self._start_inputs),
            )
            if self._state is None:
                first = beside.submit(self.program.start.lower(*self._start_inputs).compile)
            self._run = self.program.run.lower(state, self._data, self._block([], 1)).compile()
            if self._state is None:
                self._state = jax.device_put(first.result()(*self._start_inputs), everywhere)
        if usage := self._run.memory_analysis():
            free = devices.free_memory(self.program.devices[0])
            machine.check_memory(
                usage.temp_size_in_bytes, free, "batch_size, context, targets or width"
            )

    @float32_only()
    def advance(self) -> None:
        """Renew the pool, draw a block, send it to the device, and learn from a block's losses."""
        with self.clock.timing("train"):
            if self.step == 0:
                self._validate()
            self._renew_pool()
            length = min(self.budget.block_steps, self.budget.steps - self.step)
            count = length * self.budget.batch_size
            slots = self._checked_slots("sampler", self.sampler.sample(count), count)
            weights = (
                self.sampler.visit_weights(slots) if isinstance(self.sampler, Reweighting) else 1
            )
            self._state, report = self._run(self._state, self._data, self._block(slots, weights))
            for part in report:
                part.copy_to_host_async()
            self.counters.step += length

            self._absorb_pending()
            self._pending = Pending(slots, self.source.kinds[slots], np.ones(count, bool), *report)
            if not self.budget.draw_ahead or self.finished:
                self._absorb_pending()
            self._validate()

    def stop(self) -> None:
        """End training here, as if this had been the last step."""
        if not self.finished:
            self._absorb_pending()
            self.counters.stopped = True
            if self.selection and not self.selection.is_due(self.step):
                self.selection.consider(self.step, self.predictor())

    def wait(self) -> None:
        """Return when the device has finished what it was sent."""
        with self.clock.timing("train"):
            jax.block_until_ready(self._state)

    def is_sound(self) -> bool:
        """Whether the latest step was finite. If not, the weights may be what is wrong."""
        if self._pending:
            return not np.isnan(np.ravel(self._pending.losses)[len(self._pending.slots) - 1])
        return not self.counters.skips_in_a_row

    def predictor(self, predicting: Predicting | None = None) -> Predictor:
        """The current model."""
        (samples, widen, _), source = predicting or self._predicting, self.source
        return Predictor(
            self.model,
            self.program.packing.unpack(jax.device_get(self._state.params)),
            source.scaling,
            latent_noise(samples, self.model),
            source.constants,
            source.scaling.x.to_model(source.ranges.x) if widen else None,
            self.program.effort == "least",
        )

    def best_predictor(self) -> Predictor:
        """The model that the run keeps: that of `best_step`, or else the current one."""
        if lowest := jax.device_get(self._state.lowest):
            return replace(self.predictor(), params=self.program.packing.unpack(lowest.params))
        if self.selection and self.selection.best:
            return replace(self.predictor(), params=self.selection.best["weights"])
        return self.predictor()

    @property
    def best_step(self) -> int | None:
        """That of the lowest loss if it is kept, or else of the best score on validation tasks."""
        if self._state.lowest:
            return int(self._state.lowest.step)
        return self.selection.best["step"] if self.selection else None

    def _validate(self) -> None:
        if self.selection and self.selection.is_due(self.step):
            self.selection.consider(self.step, self.predictor())
            if self.selection.is_stale(self.step):
                self.stop()

    def _block(self, slots: Any, weights: Any) -> Block:
        shape = (self.budget.block_steps, self.budget.batch_size)
        slot_rows, weight_rows = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        slot_rows.flat[: len(slots)], weight_rows.flat[: len(slots)] = slots, weights
        steps = self.step + np.arange(shape[0])
        return Block(
            self._key,
            np.int32(self.step),
            np.int32(len(slots) // self.budget.batch_size),
            slot_rows,
            weight_rows,
            self._optimiser.learning_rates(steps, self.budget.steps),
            (steps / self.budget.steps).astype(np.float32),
        )

    def _checked_slots(self, part: str, given: Any, count: int) -> np.ndarray:
        """The device would silently clamp a slot that a user's part got wrong."""
        slots = np.array(given)
        if (
            slots.shape != (count,)
            or slots.dtype.kind not in "iu"
            or not 0 <= slots.min() <= slots.max() < self.source.size
        ):
            raise InputError(
                f"the {part} must give {count} whole numbers from 0 to {self.source.size - 1}"
            )
        return slots

    def _renew_pool(self) -> None:
        if self.pool is None:
            return
        fitness = CurrentFitness(
            self.setup, self.step, partial(self.predictor, Predicting(1, False))
        )
        renewal = self.pool.renew(self.step, fitness)
        self.counters.extra_forward_passes += fitness.forward_passes
        if renewal is None or not len(renewal.slots):
            return
        slots = self._checked_slots("pool", renewal.slots, len(renewal.slots))
        source = self.setup.renewable
        source.renew(slots, np.asarray(renewal.genomes), self.step)
        # Only the new tasks travel. Repeats pad them to one of a few shapes.
        sent = np.resize(slots, next_power_of_two(len(slots)))
        pool = _with_rows(self._data.pool, sent.astype(np.int32), source.arrays(sent))
        self._data = self._data._replace(pool=pool)
        self.sampler.reset(slots)
        if self._pending:
            self._pending.current[np.isin(self._pending.slots, slots)] = False
        if renewal.notes:
            self.record.add_round(self.step, renewal.notes)

    def _absorb_pending(self) -> None:
        block, self._pending, counters = self._pending, None, self.counters
        if block is None:
            return
        losses, weights = (
            np.asarray(part).ravel()[: len(block.slots)] for part in (block.losses, block.weights)
        )
        done = ~np.isnan(losses)
        for step_was_done in done[:: self.budget.batch_size]:
            counters.skips_in_a_row = 0 if step_was_done else counters.skips_in_a_row + 1
            counters.skipped_steps += int(not step_was_done)
            if counters.skips_in_a_row >= min(_MOST_SKIPS_IN_A_ROW, self.budget.steps / 2):
                raise RunError(
                    f"the loss or its gradient was not finite for {counters.skips_in_a_row} steps "
                    f"in a row, before step {self.step}; try a lower learning_rate"
                )
        usable = done & block.current
        self.sampler.update(block.slots[usable], losses[usable])
        self.record.add_visits(block.slots[done], block.kinds[done], weights[done])
        if done.any():
            counters.loss = self._mean_loss(losses[done])

    def _saved_parts(self) -> dict[str, Any]:
        names = ("sampler", "pool", "selection", "record")
        return {name: part for name in names if (part := getattr(self, name)) is not None}

    def state_dict(self) -> dict[str, Any]:
        leaves = jax.tree.leaves_with_path(jax.device_get(self._state))
        return {
            "counters": asdict(self.counters),
            "device": {_leaf_name(path): np.asarray(leaf) for path, leaf in leaves},
            "pending": self._pending and jax.device_get(self._pending)._asdict(),
            # The points are large. Before the first step they follow from the seed.
            "source": self.source.state_dict(with_points=self.step > 0 and not self.finished),
            **{name: part.state_dict() for name, part in self._saved_parts().items()},
        }

    @float32_only()
    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.counters = Counters(**state["counters"])
        shapes = jax.eval_shape(self.program.start, *self._start_inputs)
        try:
            saved = jax.tree.map_with_path(
                lambda path, _: state["device"][_leaf_name(path)], shapes
            )
        except KeyError as error:
            raise InputError(
                f"the checkpoint has no {error}; has the model or the weighter changed?"
            ) from error
        self._state = jax.device_put(saved, self.program.everywhere)
        self._pending = state["pending"] and Pending(**state["pending"])
        for name, part in (self._saved_parts() | {"source": self.source}).items():
            part.load_state_dict(state[name])
        pool = jax.device_put(self.source.arrays(), self.program.everywhere)
        self._data = self._data._replace(pool=pool)


def _leaf_name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
