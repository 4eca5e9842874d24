"""A trained model that predicts in the caller's units."""

import copy
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from numpy.typing import ArrayLike

from npcurr import seeds
from npcurr.errors import InputError
from npcurr.evaluation import metrics
from npcurr.evaluation.prediction import Prediction
from npcurr.evaluation.queries import Query, context_bucket, target_bucket
from npcurr.machine import usable_cores
from npcurr.models.base import Model, Params, blank, tasks_in_cache
from npcurr.models.compilation import compiled
from npcurr.models.layers import fold
from npcurr.models.residual import Residual
from npcurr.tasks import Tasks
from npcurr.tasks.scaling import Scaling

_POINTS_AT_ONCE = 7200
_POINTS_AT_ONCE_ON_A_GPU = 2**16
_CALLS_IN_A_BATCH = 17
"""One that may compile, and then enough to share among the cores."""
_CHAINED_POINTS = 64


def latent_noise(samples: int, width: int) -> np.ndarray:
    """The fixed draws behind a predictive mixture. Every task gets the same, so that a prediction
    does not depend on its place in a batch; they come in opposite pairs, which centres it."""
    half = scipy.special.ndtri(seeds.generator(0, "latent").random((-(-samples // 2), width)))
    return np.concatenate([half, -half])[: samples if width else 1].astype(np.float32)


def _forward(model: Model, params: Params, tasks: Tasks, noise: jax.Array) -> jax.Array:
    """Means and standard deviations, [2, samples, tasks, T, y width]."""
    count, points = tasks.x.shape[:2]
    most = tasks_in_cache(points) if jax.default_backend() == "cpu" else count
    size = max(size for size in range(1, most + 1) if count % size == 0)
    noise = jnp.broadcast_to(noise[:, None], (len(noise), size, noise.shape[1]))

    def one_slice(tasks: Tasks) -> jax.Array:
        output = model.apply({"params": params}, blank(tasks, keep_targets=False), noise, False)
        return jnp.stack([output.mean, output.std])

    slices = jax.tree.map(lambda part: part.reshape(-1, size, *part.shape[1:]), tasks)
    found = jnp.moveaxis(jax.lax.map(one_slice, slices), 0, 2)
    return found.reshape(*found.shape[:2], count, *found.shape[4:])


@cache
def _compiled_forward(quickly: bool) -> Any:
    return compiled(_forward, quickly, static_argnums=0)


def _tasks_at_once(points: int) -> int:
    """Bounds a call's memory. At 75 tasks of the usual size, it is one generation of genomes."""
    if jax.default_backend() != "cpu":
        return max(1, _POINTS_AT_ONCE_ON_A_GPU // points)
    return tasks_in_cache(points) * int(np.clip(_POINTS_AT_ONCE // points, 1, 15))


class Predictor:
    def __init__(self, model: Model, params: Params, scaling: Scaling, noise: np.ndarray) -> None:
        self.model, self.params, self.scaling = model, params, scaling
        self._noise, self.latent_samples = noise, len(noise)
        self._folded = jax.device_put(fold(params))
        self._forward, self._most_single_calls = _compiled_forward(quickly=False), 4

    def for_little_work(self) -> "Predictor":
        """The same model, quicker to compile and slower to run."""
        twin = copy.copy(self)
        twin._forward, twin._most_single_calls = _compiled_forward(quickly=True), sys.maxsize
        return twin

    def predict(self, x_context: ArrayLike, y_context: ArrayLike, x: ArrayLike) -> Prediction:
        """See `TrainedModel.predict`."""
        query = Query.of(x_context, y_context, x, self.scaling)
        found = self.answer(query)
        return Prediction(query.restore(found.means), query.restore(found.stds))

    def sample(
        self,
        x_context: ArrayLike,
        y_context: ArrayLike,
        x: ArrayLike,
        count: int,
        seed: int,
        autoregressive: bool | None,
    ) -> np.ndarray:
        """See `TrainedModel.sample`."""
        if count < 1:
            raise InputError(f"count must be at least 1, got {count}")
        if autoregressive is False and not self.model.latent_width:
            raise InputError("this model has no latent, so its samples are autoregressive")
        query = Query.of(x_context, y_context, x, self.scaling)
        rng = seeds.generator(seed, "functions")
        if autoregressive or not self.model.latent_width:
            return query.restore(self._chain(query, count, rng))
        noise = rng.standard_normal((count, 1, self.model.latent_width), np.float32)
        return query.restore(np.concatenate([self.answer(query, noise=one).means for one in noise]))

    def predict_tasks(
        self, tasks: Tasks, at_once: int | None = None, noise: np.ndarray | None = None
    ) -> Prediction:
        """[tasks, T, y width] for a batch in the caller's units, `at_once` tasks to a call."""
        count, at_once = len(tasks.x), at_once or _tasks_at_once(tasks.x.shape[1])
        scaled, noise = self.scaling.to_model(tasks), self._noise if noise is None else noise

        def forward(start: int) -> np.ndarray:
            chunk = scaled.take(np.arange(start, start + at_once) % count)
            return np.asarray(self._forward(self.model, self._folded, chunk, noise))

        parts = [forward(0)]
        if count > at_once:
            # A slice is too small for threads within an operation, so each core takes whole calls.
            with ThreadPoolExecutor(len(usable_cores())) as threads:
                parts += threads.map(forward, range(at_once, count, at_once))
        means, stds = np.concatenate(parts, axis=2, dtype=np.float64)[:, :, :count]
        centre, scale = self.scaling.y
        return Prediction(means * scale + centre, stds * scale)

    def score(self, batches: Iterable[Tasks]) -> metrics.Scores:
        return metrics.score((tasks, self.predict_tasks(tasks)) for tasks in batches)

    def answer(
        self, query: Query, size: int | None = None, noise: np.ndarray | None = None
    ) -> Prediction:
        """Pads to one of a few shapes; the targets become tasks of `size` each."""
        noise = self._noise if noise is None else noise
        tasks, targets, y_width = len(query.x), query.x.shape[1], query.y_context.shape[-1]
        given = query.x_context.shape[1]
        if isinstance(self.model, Residual) and given > Residual.MOST_CONTEXT:
            raise InputError(
                f"a table's model takes at most {Residual.MOST_CONTEXT:,} points of context for "
                "a series; thin them, or train with --window"
            )
        context = context_bucket(given)
        size = size or target_bucket(targets, context)
        pieces = max(1, -(-targets // size))
        x_context, y_context = (
            _padded(part, context) for part in (query.x_context, query.y_context)
        )
        x = _padded(query.x, pieces * size).reshape(tasks * pieces, size, -1)

        at_once = 1 if len(x) <= self._most_single_calls else _tasks_at_once(context + size)
        step = at_once * _CALLS_IN_A_BATCH
        means, stds = np.empty((2, len(noise), len(x), size, y_width))
        for start in range(0, len(x), step):
            rows = np.arange(start, min(start + step, len(x)))
            asked = np.where(np.isnan(x[rows, :, :1]), np.nan, np.zeros(y_width))
            batch = Tasks.join(x_context[rows // pieces], y_context[rows // pieces], x[rows], asked)
            found = self.predict_tasks(batch, at_once, noise)
            means[:, rows], stds[:, rows] = found.means, found.stds
        return Prediction(
            *(
                part.reshape(len(noise), tasks, -1, y_width)[:, :, :targets]
                for part in (means, stds)
            )
        )

    def _chain(self, query: Query, count: int, rng: np.random.Generator) -> np.ndarray:
        (tasks, targets, _), given = query.x.shape, query.x_context.shape[1]
        chained = rng.permutation(targets)[:_CHAINED_POINTS]
        x, x_context, y_context = (
            np.tile(part, (count, 1, 1)) for part in (query.x, query.x_context, query.y_context)
        )
        x_context = np.concatenate([x_context, x[:, chained]], axis=1)
        y_context = _padded(y_context, x_context.shape[1])

        def draw(at: np.ndarray) -> np.ndarray:
            found = self.answer(query._replace(x_context=x_context, y_context=y_context, x=at))
            return rng.normal(found.mean, found.std)

        for place, target in enumerate(chained, start=given):
            y_context[:, place : place + 1] = draw(x[:, target : target + 1])
        y = draw(x)
        y[:, chained] = y_context[:, given:]
        return y.reshape(count, tasks, *y.shape[1:])

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.params,
            "scaling": self.scaling.state_dict(),
            "latent_noise": self._noise,
        }

    @classmethod
    def from_state(cls, model: Model, state: Mapping[str, Any]) -> "Predictor":
        scaling = Scaling.from_state(state["scaling"])
        return cls(model, state["weights"], scaling, state["latent_noise"])


def _padded(points: np.ndarray, length: int) -> np.ndarray:
    padded = np.full((len(points), length, points.shape[2]), np.nan)
    padded[:, : points.shape[1]] = points
    return padded
