"""What `npcurr.fit` and `npcurr.load` return."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from npcurr import descriptions, files
from npcurr.errors import InputError
from npcurr.evaluation import suites
from npcurr.evaluation.scores import Scores
from npcurr.experiments import assembly, names
from npcurr.experiments.resolve import validate
from npcurr.experiments.runs.folder import RunFolder
from npcurr.experiments.settings import Reading
from npcurr.experiments.trained import Trained
from npcurr.inference import joint
from npcurr.inference.prediction import Prediction
from npcurr.inference.queries import Query, as_numbers
from npcurr.tables import options
from npcurr.tables.comparison import Comparison
from npcurr.tasks import ArrayTasks, Simulator, TaskSet

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from npcurr.tables.schema import Schema

_log = logging.getLogger("npcurr")


class TrainedModel(Trained):
    """A trained Neural Process. Everything goes in and comes out in the caller's units.

    Arrays are [points], [points, width] or [tasks, points, width]. The context is the points that
    are known. It may be empty, and a NaN in `y_context` is a missing value, which also pads tasks
    of unequal length.

    Attributes:
        settings: The settings that it was trained with.
        network: Its Flax module.
        step: How many steps it was trained for.
    """

    def __repr__(self) -> str:
        size = sum(leaf.size for leaf in jax.tree.leaves(self.predictor.params))
        x_width, y_width = self.predictor.scaling.widths
        return (
            f"TrainedModel({descriptions.label(self.network)}, {size:,} parameters, x width "
            f"{x_width}, y width {y_width}, {self.step:,} steps on {self.settings.subject()})"
        )

    def predict(self, x_context: ArrayLike, y_context: ArrayLike, x: ArrayLike) -> Prediction:
        """The distribution of y at each x, given the context, in NumPy arrays.

        Args:
            x_context: Where y is known.
            y_context: Its values there.
            x: Where it is wanted.
        """
        return self.predictor.predict(*self._inward(x_context, y_context, x))

    def distribution(self, x_context: Any, y_context: Any, x: Any) -> Prediction:
        """As `predict`, in JAX's float32: `jit`, `vmap` and `grad` work through it.

        Each new shape compiles, and JAX arrays' values are not checked.
        """
        return self.predictor.distribution(*self._inward(x_context, y_context, x))

    def sample(
        self,
        x_context: ArrayLike,
        y_context: ArrayLike,
        x: ArrayLike,
        count: int = 1,
        *,
        seed: int = 0,
        autoregressive: bool | None = None,
    ) -> np.ndarray:
        """`count` coherent functions at x, as [count, ...], as spread out as `predict` says.

        The targets are drawn from coarse to fine, in growing blocks, and each block joins the
        context. With `autoregressive=False`, a latent model decodes the mean for one latent sample
        each, which leaves out most of the uncertainty.

        Args:
            x_context: As in `predict`, like `y_context` and `x`.
            count: How many functions.
            seed: Fixes the draws.
            autoregressive: False for the latent's draws alone.
        """
        query = Query.of(*self._inward(x_context, y_context, x), self.predictor.scaling)
        return joint.sample(self.predictor, query, count, seed, autoregressive is not False)

    def log_prob(
        self, x_context: ArrayLike, y_context: ArrayLike, x: ArrayLike, y: ArrayLike
    ) -> np.ndarray | float:
        """The joint log-density of all of y at x, in nats: one number, or one for each task.

        Each target is predicted from the context and the targets before it. A NaN y is left out.
        """
        query = Query.of(*self._inward(x_context, y_context, x), self.predictor.scaling)
        found = joint.log_prob(self.predictor, query, self._checked("y", y))
        return found if len(query.shape) == 3 else float(found[0])

    def plot(
        self,
        x_context: ArrayLike,
        y_context: ArrayLike,
        x: ArrayLike | None = None,
        *,
        output: int | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draws one task's prediction: a curve with its 90% band, or for x of width 2, images of
        the context, the mean, the standard deviation and three samples.

        Args:
            x_context: Of one task.
            y_context: Likewise.
            x: The picture spans these points and the context; by default the range of training.
            output: Which column of y to show; by default the first, or three as colours.
            ax: Matplotlib axes to draw on, in place of a new figure. An image is then the mean.
        """
        from npcurr.reports.fits import draw_task

        x, (width, y_width) = self.ranges.x if x is None else x, self.predictor.scaling.widths
        if width > 2:
            raise InputError(f"a plot needs x of width 1 or 2, but this model's has width {width}")
        if output not in (None, *range(y_width)):
            raise InputError(f"output must be from 0 to {y_width - 1}, got {output!r}")
        if len(Query.of(*self._inward(x_context, y_context, x), self.predictor.scaling).shape) > 2:
            raise InputError("a plot shows one task, so give arrays of [points] or [points, width]")
        if np.asarray(x_context).dtype.kind in "MmO":
            raise InputError(
                "plot takes numbers as x; for dates, use predict_table(..., plot=FILE)"
            )
        parts = zip((x_context, y_context, x), (width, y_width, width), strict=True)
        x_context, y_context, x = (as_numbers("x", v).reshape(1, -1, size) for v, size in parts)
        return draw_task(self, Query(x_context, y_context, x), output, ax)

    def save(self, folder: str | PathLike) -> Path:
        """Writes model.npz into the folder, which `npcurr.load` then opens."""
        target = RunFolder(folder)
        target.write_model(self.state_dict())
        return target.path

    @property
    def schema(self) -> Schema:
        """The columns that `predict_table` reads."""
        from npcurr.tables.schema import Schema

        if "schema" in self.metadata:
            return Schema.from_state(self.metadata["schema"])
        return Schema.plain(*self.predictor.scaling.widths)

    def predict_table(
        self,
        context: Any,
        at: Any = None,
        *,
        grid: int | None = None,
        horizon: int | None = None,
        fill: bool = False,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        above: Sequence[float] = (),
        plot: str | Path | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """One row of predictions for each row of `at`, in its order.

        Args:
            context: The points known so far: the id, x and y columns and covariates of training.
                Like `at`, it is a file's path, a pandas or Polars DataFrame, or an Arrow table.
            at: The wanted rows: the id and x columns, and the covariates.
            grid: In place of `at`, this many points across the training range for each series.
            horizon: In place of `at`, this many steps after each series' last y.
            fill: In place of `at`, the context's own rows in which a y is empty.
            quantiles: The levels to report.
            above: For each of these values, report the chance that y exceeds it.
            plot: Where to save a picture of the first few series.
            **reading: How the files are written: `separator`, `decimal`, `date_format` and so on.
        """
        from npcurr.tables.forecasts import Question, predict_table

        if plot:
            plot = files.output_path(plot, [context, at, self.settings.data])
            files.check_picture_name(plot)
            if len(self.schema.x) > 1:
                raise InputError("a plot needs a single x column")
        found = predict_table(
            self.predictor,
            self.schema,
            self.ranges,
            self.metadata.get("step"),
            context,
            Question(at, grid, horizon, fill, quantiles, above),
            self._reading(reading),
        )
        if plot and found.frame.empty:
            _log.warning("there is no row to predict, so %s was not drawn", plot)
        elif plot:
            from npcurr.reports.predictions import draw_predictions

            files.write_figure(Path(plot), draw_predictions(self.predictor, self.schema, found))
        return found.frame

    def score_tasks(self, tasks: Any = None, trust: Collection[str] = ()) -> dict[str, Scores]:
        """On the test tasks of its run, or of other tasks. Of other arrays, every task counts."""
        own, tasks = self.settings, fspath(tasks) if isinstance(tasks, PathLike) else tasks
        if tasks is None:
            own = assembly.with_objects(own, trust, {"tasks": None})
        name = descriptions.label(own.tasks if tasks is None else tasks)
        found = names.tasks(own.tasks if tasks is None else tasks)
        if tasks is None:
            assembly.check_same_tasks(found, self.metadata)
        # A task set that is named on its own has its own sizes.
        sizes = (own.context, own.targets) if tasks is None else (None, None)
        if isinstance(found, TaskSet | Simulator):
            return suites.score_task_sets(self.predictor, {name: found.sized(*sizes)})
        if isinstance(found, ArrayTasks):
            suites.check_widths(self.predictor, name, found.widths)
            is_own = found.has_fingerprint(self.metadata.get("fingerprint", ""))
            which = (
                found.test_indices if is_own else np.append(found.train_indices, found.test_indices)
            )
            batches = found.cases(which, own.context, own.targets)
        else:
            batches = found.source(assembly.source_options(own)).test_batches()
        return {name: suites.score_batches((one, self.predictor.predict_tasks) for one in batches)}

    def score_table(self, data: Any, **reading: Any) -> Comparison:
        """The comparison that ends training, on the run's own table or the new series of `data`."""
        from npcurr.tables import held_out

        own = self.settings
        if not own.is_table:
            raise InputError(
                "this model was not trained on a table, so it has no columns or baselines"
            )
        if data is None and reading:
            raise InputError(f"{min(reading)} is not an option for scoring the run's own table")
        if data is None:
            tasks = assembly.tasks(assembly.with_objects(own, (), {"data": None}), self.metadata)
            assembly.check_same_tasks(tasks, self.metadata)
            return held_out.score_own(self.predictor, tasks.dataset)
        given = data, self._reading(reading, is_own_file=files.is_same(data, own.data))
        original = own.data, own.reading()
        return held_out.score(
            self.predictor, self.metadata, self.ranges, own.columns(), given, original
        )

    def _reading(self, given: Mapping[str, Any], is_own_file: bool = False) -> options.Reading:
        """Numbers and dates are taken to be written as in training, unless the caller says how."""
        if unknown := given.keys() - Reading.model_fields.keys():
            raise InputError(
                f"unknown option {min(unknown)!r}; choose from {', '.join(Reading.model_fields)}"
            )
        marks = {"decimal", "thousands"}
        inherited = set(Reading.model_fields) if is_own_file else {"date_format", *marks}
        inherited -= marks if marks & given.keys() else set()
        found = validate(self.settings.model_dump(include=inherited) | dict(given)).reading()
        return replace(found, missing=[*self.settings.missing, *found.missing])

    def _inward(self, x_context: Any, y_context: Any, x: Any) -> tuple[Any, Any, Any]:
        if self.settings.window:
            raise InputError(
                "this model was trained on windows; use predict_table, which cuts them"
            )
        return x_context, self._checked("y_context", y_context), x

    def _checked(self, name: str, y: Any) -> Any:
        is_known = self.settings.log_y and not isinstance(y, jax.Array)
        if is_known and (as_numbers(name, y) <= 0).any():
            raise InputError(f"{name} must be positive: this model was trained with log_y")
        return y
