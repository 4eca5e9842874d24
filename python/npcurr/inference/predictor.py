"""A network with its weights and scaling, run on batches of a few fixed shapes."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from npcurr import descriptions, devices, machine, seeds
from npcurr.arithmetic import ceil_divide
from npcurr.errors import InputError
from npcurr.inference.prediction import Prediction
from npcurr.inference.queries import Query, context_bucket, padded, target_bucket
from npcurr.inference.widening import widened
from npcurr.models.base import Model, Params, latent_width, run_model, tasks_in_cache
from npcurr.models.censored import Censored
from npcurr.models.compilation import ByValue, compiled, float32_only
from npcurr.models.distributions import Distribution, Mixture, concatenate
from npcurr.models.layers import with_centred_weights
from npcurr.tasks import Tasks
from npcurr.tasks.transforms import Scaling

_POINTS_AT_ONCE = 7200
_POINTS_AT_ONCE_ON_A_GPU = 2**16
_CALLS_IN_A_BATCH = 17
"""One that may compile, and then enough to share among the cores."""
_MOST_SINGLE_CALLS = 4


def latent_noise(samples: int, model: Model) -> np.ndarray:
    """The fixed draws behind a predictive mixture. Every task gets the same, so that a prediction
    does not depend on its place in a batch; they come in opposite pairs, which centres it."""
    width = latent_width(model)
    half = scipy.special.ndtri(
        seeds.generator(0, "latent").random((ceil_divide(samples, 2), width))
    )
    return np.concatenate([half, -half])[: samples if width else 1].astype(np.float32)


class _Inputs(NamedTuple):
    """Of the compiled programs, beside the tasks."""

    variables: Any
    noise: Any
    x_range: Any
    y_bounds: Any
    observed: Any


def _predictive(model: Model, inputs: _Inputs, tasks: Tasks) -> Distribution:
    """[tasks, T, y width]"""

    def predict(tasks: Tasks) -> Distribution:
        noise = inputs.noise[:, None].repeat(len(tasks.x), 1)
        answer = run_model(model, inputs.variables, tasks, noise, False)
        return Mixture.over_first_axis(answer.distribution)

    if inputs.x_range is None:
        return predict(tasks)
    return widened(predict, tasks, inputs.x_range, inputs.y_bounds, inputs.observed)


def _in_slices(model: Model, inputs: _Inputs, tasks: Tasks, wanted: jax.Array) -> Distribution:
    """For the first `wanted` tasks. The others pad the batch to its shape, and take no time."""
    count, points = tasks.x.shape[:2]
    most = tasks_in_cache(model, points) if jax.default_backend() == "cpu" else count
    size = max(size for size in range(1, most + 1) if count % size == 0)
    if size == count:
        return _predictive(model, inputs, tasks)
    slices = jax.tree.map(lambda part: part.reshape(-1, size, *part.shape[1:]), tasks)
    # Under `jit`, finding its shapes does not trace the model a second time.
    predict = jax.jit(partial(_predictive, model))

    def add_slice(place: jax.Array, found: Distribution) -> Distribution:
        latest = predict(inputs, slices.take(place))
        return jax.tree.map(lambda whole, part: whole.at[place].set(part), found, latest)

    empty = jax.tree.map(
        lambda part: jnp.zeros((count // size, *part.shape), part.dtype),
        predict.eval_shape(inputs, slices.take(0)),
    )
    found = jax.lax.fori_loop(0, ceil_divide(wanted, size), add_slice, empty)
    return jax.tree.map(lambda part: part.reshape(count, *part.shape[2:]), found)


class _Programs(NamedTuple):
    fast: Any
    quickly_compiled: Any
    traceable: Any


@lru_cache(maxsize=4)
def _programs(model: ByValue[Model]) -> _Programs:
    """Equal models share these. Few are kept, since each holds its compiled code."""
    devices.available()
    precise = jax.default_matmul_precision("highest")(partial(_predictive, model.part))
    return _Programs(
        compiled(partial(_in_slices, model.part)),
        compiled(partial(_in_slices, model.part), "least"),
        jax.jit(precise),
    )


def _tasks_at_once(model: Model, points: int) -> int:
    """Bounds a call's memory. At 75 tasks of the usual size, it is one generation of genomes."""
    if jax.default_backend() != "cpu":
        return max(1, _POINTS_AT_ONCE_ON_A_GPU // points)
    return tasks_in_cache(model, points) * int(np.clip(_POINTS_AT_ONCE // points, 1, 15))


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    model: Model
    params: Params
    scaling: Scaling
    noise: np.ndarray
    """[samples, latent width]: see `latent_noise`."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    x_range: np.ndarray | None = None
    """[2, x width]: that of training, in the model's units. With it, predictions are widened."""
    compile_quickly: bool = False
    """For so little work that optimising the program would take longer than it saves."""
    observed: int = 2**30
    """How many of a context's first points are data. Any others were drawn from the model."""

    @property
    def variables(self) -> dict[str, Any]:
        """What the Flax module's `apply` takes."""
        return {"params": self.params} | ({"constants": self.constants} if self.constants else {})

    @cached_property
    def _compiled(self) -> _Programs:
        return _programs(ByValue(self.model))

    @cached_property
    @float32_only()
    def _forward(self) -> Any:
        programs = self._compiled
        program = programs.quickly_compiled if self.compile_quickly else programs.fast
        inputs = self._inputs(with_centred_weights(self.variables))
        return partial(program, jax.device_put(inputs))

    def predict(self, x_context: Any, y_context: Any, x: Any) -> Prediction:
        """See `TrainedModel.predict`."""
        query = Query.of(x_context, y_context, x, self.scaling)
        return self._for_the_caller(self.answer(query), query)

    def distribution(self, x_context: Any, y_context: Any, x: Any) -> Prediction:
        """See `TrainedModel.distribution`."""
        program = self._compiled.traceable
        query = Query.of(x_context, y_context, x, self.scaling, keep_jax=True)
        # An absent point is added, so that no context has length 0.
        x_context, y_context = (
            jnp.pad(part, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan) for part in query[:2]
        )
        asked = jnp.zeros(query.full_shape, jnp.float32)
        tasks = Tasks.join(x_context, y_context, query.x, asked)
        return self._for_the_caller(program(self._inputs(self.variables), tasks), query)

    def _inputs(self, variables: Any) -> _Inputs:
        bounds = self.scaling.model_bounds
        return _Inputs(variables, self.noise, self.x_range, bounds, np.int32(self.observed))

    def restore(self, found: Distribution) -> Distribution:
        """From the model's units to the caller's, within y's bounds."""
        return Censored.within(self.scaling.y.restore(found), self.scaling.y_bounds)

    def _for_the_caller(self, found: Distribution, query: Query) -> Prediction:
        return Prediction(self.restore(found), query.full_shape, query.shape)

    def predict_tasks(self, tasks: Tasks, at_once: int | None = None) -> Distribution:
        """[tasks, T, y width] for a batch in the caller's units, `at_once` tasks to a call."""
        return self.restore(self._run(self.scaling.to_model(tasks), at_once))

    def _run(self, tasks: Tasks, at_once: int | None) -> Distribution:
        count, at_once = len(tasks.x), at_once or _tasks_at_once(self.model, tasks.x.shape[1])
        forward = self._forward

        def one_call(start: int) -> Distribution:
            rows, wanted = np.arange(start, start + at_once) % count, min(count - start, at_once)
            with float32_only():
                found = forward(tasks if count == at_once else tasks.take(rows), np.int32(wanted))
            return jax.tree.map(lambda part: np.asarray(part)[:wanted].astype(float), found)

        first = one_call(0)
        if count <= at_once:
            return first
        # A slice is too small for threads within an operation, so each core takes whole calls.
        with ThreadPoolExecutor(machine.core_count()) as threads:
            return concatenate([first, *threads.map(one_call, range(at_once, count, at_once))])

    def answer(self, query: Query, size: int | None = None) -> Distribution:
        """[tasks, targets, y width] in the model's units.

        The query is padded to one of a few shapes, and its targets become tasks of `size` each.
        """
        (tasks, targets, y_width), given = query.full_shape, query.x_context.shape[1]
        if given > (most := getattr(self.model, "most_context", given)):
            raise InputError(f"this model takes at most {most:,} points of context, got {given:,}")
        context = context_bucket(given)
        size = size or target_bucket(targets, context)
        pieces = max(1, ceil_divide(targets, size))
        x_context, y_context = (padded(part, context) for part in query[:2])
        x = padded(query.x, pieces * size).reshape(tasks * pieces, size, -1)

        one_by_one = self.compile_quickly or len(x) <= _MOST_SINGLE_CALLS
        at_once = 1 if one_by_one else _tasks_at_once(self.model, context + size)
        step, parts = at_once * _CALLS_IN_A_BATCH, []
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            own = np.arange(len(x))[rows] // pieces if pieces > 1 else rows
            asked = (0 * x[rows, :, :1]).repeat(y_width, -1)
            batch = Tasks.join(x_context[own], y_context[own], x[rows], asked)
            parts.append(self._run(batch, at_once))

        def joined(*arrays: np.ndarray) -> np.ndarray:
            whole = np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
            return whole.reshape(tasks, -1, *whole.shape[2:])[:, :targets]

        return jax.tree.map(joined, *parts)

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": descriptions.describe(self.model),
            "weights": self.params,
            "constants": self.constants,
            "scaling": descriptions.describe(self.scaling, keep_arrays=True),
            "latent_noise": self.noise,
            "x_range": self.x_range,
        }

    @classmethod
    def from_state(
        cls, state: Mapping[str, Any], trust: Collection[str], chosen: Model
    ) -> "Predictor":
        """`chosen` is the user's model, which the saved network is, or holds."""
        model = descriptions.rebuild(state["network"], trust, at_hand=chosen)
        scaling = descriptions.rebuild(state["scaling"], trust)
        others = (state[name] for name in ("latent_noise", "constants", "x_range"))
        return cls(model, state["weights"], scaling, *others)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
