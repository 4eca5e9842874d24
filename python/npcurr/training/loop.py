"""The one training loop. It names no strategy: each is a choice of the curriculum's parts."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from npcurr import seeds
from npcurr.config.settings import Settings
from npcurr.curricula.assembly import assemble
from npcurr.curricula.record import Record
from npcurr.curricula.sources import Source, SyntheticSource
from npcurr.errors import InputError, RunError
from npcurr.evaluation.metrics import task_rmse
from npcurr.evaluation.predictor import Predictor, latent_noise
from npcurr.models import Model
from npcurr.training import devices
from npcurr.training.optimiser import Optimiser, learning_rates
from npcurr.training.selection import BestModel
from npcurr.training.step import Block, Program, shared

_MOST_SKIPS_IN_A_ROW = 50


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


class Trainer:
    """Advances a run a block of steps at a time. Between blocks, its state is complete."""

    def __init__(self, settings: Settings, model: Model, source: Source, device_count: int) -> None:
        self.settings, self.source = settings, source
        self.curriculum = assemble(settings, source)
        self.record = Record(source.size, source.labels)
        self.step = self.skipped_steps = self.extra_forward_passes = self.skips_in_a_row = 0
        self.loss: float | None = None
        """The mean training loss of the last block absorbed, in the caller's units."""
        self._pending: Pending | None = None
        self.selection = source.validation and BestModel(
            source.validation, settings.steps, settings.block_steps
        )

        arrays = source.arrays()
        shapes = jax.eval_shape(
            lambda pool: source.visit(pool, jax.numpy.zeros(1, np.int32), jax.random.key(0)), arrays
        )
        self.program = shared(
            Program(
                model,
                source.visit,
                self.curriculum.weighter,
                Optimiser.of(settings),
                tuple(devices.available()[:device_count]),
                shapes,
            )
        )
        self._pool = jax.device_put(arrays, self.program.everywhere)
        self._key = seeds.key_data(settings.seed, "steps")
        self._start_keys = [
            seeds.key_data(settings.seed, purpose) for purpose in ("model", "weighter")
        ]
        self._state: Any = None

    def compile(self) -> None:
        """Compile the step, and make the first state unless one was loaded."""
        shapes = jax.eval_shape(self.program.start, *self._start_keys)
        state = jax.tree.map(
            lambda part: jax.ShapeDtypeStruct(
                part.shape, part.dtype, sharding=self.program.everywhere
            ),
            shapes,
        )
        with ThreadPoolExecutor(1) as beside:
            if self._state is None:
                first = beside.submit(self.program.start.lower(*self._start_keys).compile)
            self._run = self.program.run.lower(
                state, self._pool, self._block(np.zeros(0))
            ).compile()
            if self._state is None:
                self._state = jax.device_put(
                    first.result()(*self._start_keys), self.program.everywhere
                )
        if usage := self._run.memory_analysis():
            free = devices.free_memory(self.program.devices[0])
            devices.check_memory(
                usage.temp_size_in_bytes, free, "batch_size, context, targets or width"
            )

    def advance(self) -> None:
        """Renew the pool, draw a block, send it to the device, and learn from a block's losses."""
        if self.step == 0:
            self._validate()
        self._renew_pool()
        length = min(self.settings.block_steps, self.settings.steps - self.step)
        count = length * self.settings.batch_size
        slots = self._checked_slots("sampler", self.curriculum.sampler.sample(count), count)
        self._state, report = self._run(self._state, self._pool, self._block(slots))
        for part in report:
            part.copy_to_host_async()
        self.step += length

        earlier, self._pending = (
            self._pending,
            Pending(slots, self.source.kinds[slots], np.ones(count, bool), *report),
        )
        if earlier:
            self._absorb(earlier)
        if not self.settings.draw_ahead or self.step == self.settings.steps:
            latest, self._pending = self._pending, None
            self._absorb(latest)
        self._validate()

    def wait(self) -> None:
        """Return when the device has finished what it was sent."""
        jax.block_until_ready(self._state)

    def is_sound(self) -> bool:
        """Whether the latest step was finite. If not, the weights may be what is wrong."""
        if self._pending:
            return not np.isnan(np.ravel(self._pending.losses)[len(self._pending.slots) - 1])
        return not self.skips_in_a_row

    def predictor(self, samples: int | None = None) -> Predictor:
        """The current model."""
        params = self.program.packing.unpack(jax.device_get(self._state.params))
        noise = latent_noise(
            samples or self.settings.latent_samples, self.program.model.latent_width
        )
        return Predictor(self.program.model, params, self.source.scaling, noise)

    def best_predictor(self) -> Predictor:
        """The model that did best on the validation tasks, if any; else the current one."""
        current = self.predictor()
        if not (self.selection and self.selection.best):
            return current
        return Predictor.from_state(
            current.model, current.state_dict() | {"weights": self.selection.best["weights"]}
        )

    def _validate(self) -> None:
        if self.selection and self.selection.is_due(self.step):
            self.selection.consider(self.step, self.predictor())

    def _block(self, slots: np.ndarray) -> Block:
        rows = np.zeros((self.settings.block_steps, self.settings.batch_size), np.int32)
        rows.flat[: len(slots)] = slots
        steps = self.step + np.arange(len(rows))
        return Block(
            self._key,
            np.int32(self.step),
            np.int32(len(slots) // self.settings.batch_size),
            rows,
            learning_rates(self.settings, steps),
            (steps / self.settings.steps).astype(np.float32),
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
        source, pool = self.source, self.curriculum.pool
        if pool is None:
            return
        assert isinstance(source, SyntheticSource)
        rng = seeds.generator(self.settings.seed, "fitness", self.step)
        predictor = cache(lambda: self.predictor(samples=1))

        def fitness(genomes: np.ndarray) -> np.ndarray:
            self.extra_forward_passes += len(genomes)
            tasks = source.task_set.draw_tasks(genomes, rng)
            rmse = task_rmse(tasks, predictor().predict_tasks(tasks, at_once=len(genomes)))
            if not np.isfinite(rmse).all():
                raise RunError(f"the model's predictions are not finite at step {self.step}")
            return rmse

        renewal = pool.renew(self.step, fitness)
        if renewal is None or not len(renewal.slots):
            return
        slots = self._checked_slots("pool", renewal.slots, len(renewal.slots))
        source.renew(renewal, self.step)
        # Only the new tasks travel. Repeats pad them to one of a few shapes.
        sent = np.resize(slots, 1 << (len(slots) - 1).bit_length())
        self._pool = _with_rows(self._pool, sent.astype(np.int32), source.arrays(sent))
        self.curriculum.sampler.reset(slots)
        if self._pending:
            self._pending.current[np.isin(self._pending.slots, slots)] = False
        if renewal.notes:
            self.record.add_round(self.step, renewal.notes)

    def _absorb(self, block: Pending) -> None:
        losses, weights = (
            np.asarray(part).ravel()[: len(block.slots)] for part in (block.losses, block.weights)
        )
        done = ~np.isnan(losses)
        for step_was_done in done[:: self.settings.batch_size]:
            self.skips_in_a_row = 0 if step_was_done else self.skips_in_a_row + 1
            self.skipped_steps += int(not step_was_done)
            if self.skips_in_a_row >= min(_MOST_SKIPS_IN_A_ROW, self.settings.steps / 2):
                raise RunError(
                    f"the loss or its gradient was not finite for {self.skips_in_a_row} steps in "
                    f"a row, before step {self.step}; try a lower learning_rate"
                )
        usable = done & block.current
        self.curriculum.sampler.update(block.slots[usable], losses[usable])
        self.record.add_visits(block.slots[done], block.kinds[done], weights[done])
        if done.any():
            self.loss = float(losses[done].mean() + np.log(self.source.scaling.y.scale).mean())

    def _saved_parts(self) -> dict[str, Any]:
        parts = {
            "sampler": self.curriculum.sampler,
            "pool": self.curriculum.pool,
            "selection": self.selection,
            "record": self.record,
            # The tasks are large. Before the first step they follow from the seed, and after the
            # last nothing needs them.
            "source": self.source if 0 < self.step < self.settings.steps else None,
        }
        return {name: part for name, part in parts.items() if part is not None}

    def state_dict(self) -> dict[str, Any]:
        leaves = jax.tree.leaves_with_path(jax.device_get(self._state))
        return {
            "counters": {name: getattr(self, name) for name in _COUNTERS},
            "device": {_leaf_name(path): np.asarray(leaf) for path, leaf in leaves},
            "pending": self._pending and jax.device_get(self._pending)._asdict(),
            **{name: part.state_dict() for name, part in self._saved_parts().items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in _COUNTERS:
            setattr(self, name, state["counters"][name])
        shapes = jax.eval_shape(self.program.start, *self._start_keys)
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
        for name, part in self._saved_parts().items():
            part.load_state_dict(state[name])
        self._pool = jax.device_put(self.source.arrays(), self.program.everywhere)


_COUNTERS = ("step", "skipped_steps", "extra_forward_passes", "skips_in_a_row", "loss")


def _leaf_name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
