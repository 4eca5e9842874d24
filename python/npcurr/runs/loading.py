"""A run's model, with what it knows of the data that it was trained on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from npcurr import files
from npcurr.config.recipes import FRAME
from npcurr.config.resolve import validate
from npcurr.config.settings import Reading, Settings
from npcurr.errors import InputError
from npcurr.evaluation import baselines
from npcurr.evaluation.metrics import Scores
from npcurr.evaluation.prediction import LogPrediction, Prediction
from npcurr.evaluation.predictor import Predictor
from npcurr.models import Model, build_model
from npcurr.models.population_gp import Curve, PopulationGP
from npcurr.models.residual import Residual
from npcurr.tables import options
from npcurr.tables.dataset import Dataset, read_dataset
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Schema
from npcurr.tables.series import Series
from npcurr.tasks.scaling import Ranges

if TYPE_CHECKING:
    import pandas as pd


def same_dataset(settings: Settings, data: Any, table: Mapping[str, Any] | None) -> Dataset:
    """The run's own table, read again from `data` or from where it was."""
    if data is None and settings.data == FRAME:
        raise InputError("this run's table was a DataFrame; give it again, as `data`")
    source = settings.data if data is None else data
    dataset = (
        source
        if isinstance(source, Dataset)
        else read_dataset(source, settings.columns(), settings.reading())
    )
    if table and dataset.fingerprint != table["fingerprint"]:
        raise InputError("the table has changed since the run began; give the original with --data")
    return dataset


def saved_prior(table: Mapping[str, Any]) -> PopulationGP:
    return PopulationGP(Curve(**table["prior"]))


def network(settings: Settings, table: Mapping[str, Any] | None) -> Model:
    model = build_model(settings)
    return Residual(saved_prior(table), model, table["points"] - 1) if table else model


class TrainedModel:
    """What `npcurr.load` returns. Everything goes in and comes out in the caller's units."""

    def __init__(self, settings: Settings, state: Mapping[str, Any]) -> None:
        self.settings = settings
        self._table, self._ranges = state["table"], state["ranges"]
        self.predictor = Predictor.from_state(network(settings, self._table), state)

    @property
    def schema(self) -> Schema:
        """The columns that `predict_table` reads."""
        if self._table:
            return Schema(**self._table["schema"])
        return Schema.plain(*(len(axis.scale) for axis in self.predictor.scaling))

    def predict(self, x_context: ArrayLike, y_context: ArrayLike, x: ArrayLike) -> Prediction:
        """The distribution of y at each x, given the context.

        Arrays are [points], [points, width] or [tasks, points, width]. A NaN in `y_context` is a
        missing value, which also pads tasks of unequal length. The context may be empty.
        """
        found = self.predictor.predict(*self._inputs(x_context, y_context, x))
        return LogPrediction(found.means, found.stds) if self.settings.log_y else found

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
        """`count` coherent functions at x, as [count, ...].

        A latent model decodes one latent sample for each. Otherwise, or if `autoregressive`, up
        to 64 of the targets are drawn one at a time, in random order, each joining the context;
        the others are then drawn given those.
        """
        inputs = self._inputs(x_context, y_context, x)
        found = self.predictor.sample(*inputs, count, seed, autoregressive)
        return np.exp(found) if self.settings.log_y else found

    def predict_table(
        self,
        context: str | Path | pd.DataFrame,
        at: str | Path | pd.DataFrame | None = None,
        *,
        grid: int | None = None,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        plot: str | Path | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """One row of predictions for each row of `at`, in its order.

        Args:
            context: The points known so far: the id, x and y columns of training.
            at: The wanted rows: the id and x columns.
            grid: In place of `at`, this many points across the training range for each series.
            quantiles: The levels to report.
            plot: Where to save a picture of the first few series.
            **reading: How the files are written: `separator`, `decimal`, `date_format` and so on.
        """
        from npcurr.tables.forecasts import predict_table

        found = predict_table(
            self.predictor,
            self.schema,
            Ranges(**self._ranges),
            context,
            at,
            grid,
            quantiles,
            self._reading(reading),
        )
        if plot:
            from npcurr.reports.predictions import draw_predictions

            files.write_figure(Path(plot), draw_predictions(self.predictor, self.schema, found))
        return found.frame

    def score_table(self, data: Any, **reading: Any) -> dict[str, Scores]:
        """The comparison that ends training, on the series of `data` or the run's test series."""
        if not self._table:
            raise InputError(
                "this model was trained on a task set, so it has no table's columns or baselines"
            )
        if data is None:
            series = same_dataset(self.settings, None, self._table).test
        else:
            schema = self.schema
            raw = RawTable(data, self._reading(reading), schema.id + schema.x + schema.y)
            series = Series.of(schema.rows(raw).observed(raw.name))
            if not len(series.x):
                raise InputError(f"{raw.name} has no row with both an x and a y")
        return baselines.compare(self.predictor, series, self.settings.outputs())

    def _reading(self, given: Mapping[str, Any]) -> options.Reading:
        """Numbers and dates are taken to be written as in training, unless the caller says how."""
        if unknown := given.keys() - Reading.model_fields.keys():
            raise InputError(
                f"unknown option {min(unknown)!r}; choose from {', '.join(Reading.model_fields)}"
            )
        marks = {"decimal", "thousands"}
        inherited = {"date_format"} | (set() if marks & given.keys() else marks)
        return validate(self.settings.model_dump(include=inherited) | dict(given)).reading()

    def _inputs(self, x_context: Any, y_context: Any, x: Any) -> tuple[Any, Any, Any]:
        if self.settings.window:
            raise InputError(
                "this model was trained on windows; use predict_table, which cuts them"
            )
        if self.settings.log_y:
            if (np.asarray(y_context, float) <= 0).any():
                raise InputError("y_context must be positive: this model was trained with log_y")
            y_context = np.log(y_context)
        return x_context, y_context, x
