"""A source whose slots are the series of a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import jax
import numpy as np

from npcurr.arithmetic import rounded_points
from npcurr.inference.predictor import Predictor
from npcurr.models import Model
from npcurr.tables import format1, verdict
from npcurr.tables.cases import Table
from npcurr.tables.comparison import Comparison
from npcurr.tables.constants import fit_constants
from npcurr.tables.dataset import Dataset, as_fingerprinted, fold_groups
from npcurr.tables.folds import MOST_POINTS, Folds
from npcurr.tables.inputs import Inputs
from npcurr.tables.model import Constants, TableModel
from npcurr.tables.neighbours import NEIGHBOURS
from npcurr.tables.pieces import periods_of
from npcurr.tables.seasons import find_periods, harmonics, usual_step
from npcurr.tables.seen import Seen
from npcurr.tables.series import Series
from npcurr.tables.visits import Pool, Visit
from npcurr.tables.warp import y_bounds
from npcurr.tasks import Source, SourceOptions, Tasks
from npcurr.tasks.source import Observed, with_spare_rows
from npcurr.tasks.transforms import Ranges, Scaling

_HEAD_WIDTH = 32
_FEW_POINTS = 1_300_000
"""Passed through a network in a whole run."""
_SUSPECT = 30
"""In the model's units. A curriculum's view of a value stops here."""
_LAST_FIT: dict[tuple, tuple[Scaling, Mapping[str, Any]]] = {}
"""The population depends on neither the seed nor the strategy, so a study's runs share it."""


@dataclass(frozen=True, eq=False)
class TableTasks:
    """A table that has been read, and how to train on it.

    Args:
        dataset: Its series.
        folds: How many parts the series are held out in, each from a network of its own.
        y_range: The least and greatest possible y. By default the least is 0 if no y is below it.
        augment: The most of a series' variance that a visit swaps for a draw from the population.
        patience: Training stops after this many checks without a gain; 0 for never.
    """

    dataset: Dataset
    folds: int = 4
    y_range: Sequence[float] = ()
    augment: float = 0.0
    patience: int = 0

    @property
    def fingerprint(self) -> str:
        return self.dataset.fingerprint

    def has_fingerprint(self, stored: str) -> bool:
        return stored == self.fingerprint

    def as_stored(self, fingerprint: str) -> "TableTasks":
        """As the run or study with this fingerprint knew the table, if it is this table."""
        return replace(self, dataset=as_fingerprinted(self.dataset, fingerprint) or self.dataset)

    def source(self, options: SourceOptions) -> "TableSource":
        return TableSource(self, options)


class TableSource(Source):
    """Every series trains all networks but one, which it validates and tests."""

    def __init__(self, tasks: TableTasks, options: SourceOptions) -> None:
        dataset = fitted_to = tasks.dataset
        held_out: list[Series] = []
        if options.constants and format1.has_no_folds(options.constants):
            old = format1.split(dataset.series, dataset.groups, dataset.schema.log_y)
            held_out, fitted_to = [old.validation, old.test], dataset.subset(old.fitted)
            dataset = dataset.subset(old.trained)._replace(series=old.train)
        schema, series = dataset.schema, dataset.series
        self._dataset, self.size = dataset, len(series.lengths)
        self.labels, self.kinds = ["series"], np.zeros(self.size, np.int64)
        self.ranges, self.y_std = Ranges.of(series.x, series.y), np.ones(series.y.shape[1])
        self.patience, step = tasks.patience, usual_step(series)

        earlier = options.scaling if options.constants else None
        inputs = earlier.x if earlier else _fit_inputs(dataset)
        periods = periods_of(inputs) if len(schema.x) == 1 else None
        self._layout = schema.layout([harmonics(period, step) for period in periods_of(inputs)])
        most = format1.MOST_POINTS if held_out else MOST_POINTS
        points = int(np.clip(series.lengths.max(), 2, most))
        points = points if held_out else rounded_points(points)
        folds = None if held_out else Folds.of(series, fold_groups(dataset), tasks.folds)
        self._table = Table(series, points, periods, folds)
        parts = [Table(part, points, periods) for part in held_out] or [self._table] * 2
        cases, self._tested = parts[0].cases(), parts[1]
        assert cases is not None
        self.validation = cases.tasks

        if earlier:
            self.scaling, self.constants = earlier, options.constants
        else:
            assert isinstance(inputs, Inputs)
            self.scaling, self.constants = self._fitted(tasks, inputs)
        self._in_model_units = Series(
            self.scaling.x.to_model(series.x), self.scaling.y.to_model(series.y), *series[2:]
        )
        self.visit = Visit(self._layout, points, tasks.augment)
        self.few_visits = _FEW_POINTS // (points * tasks.folds)
        self.metadata = {
            "schema": asdict(schema),
            "fingerprint": dataset.fingerprint,
            "step": step,
            "seen": Seen.of(fitted_to)._asdict(),
        }

    def _fitted(self, tasks: TableTasks, inputs: Inputs) -> tuple[Scaling, Mapping[str, Any]]:
        schema, series = self._dataset.schema, self._dataset.series
        key = (tasks.fingerprint, repr(schema), tasks.folds, tuple(tasks.y_range))
        if (found := _LAST_FIT.get(key)) is None:
            bounds = y_bounds(series.y, schema.y, tasks.y_range)
            warp, fitted = fit_constants(self._table, inputs, self._layout, bounds, schema.log_y)
            _LAST_FIT.clear()
            found = _LAST_FIT[key] = Scaling(inputs, warp), fitted.to_dict()
        return found

    def arrays(self) -> Pool:
        constants, table = Constants.from_dict(self.constants), self._table
        pieces, routes = jax.tree.map(
            lambda part: part if part.dtype == bool else part.astype(np.int32),
            (table.pieces, table.routes() if table.folds else None),
        )
        populations = jax.tree.map(lambda part: part[0], constants.populations)
        rows = (*self._in_model_units[:2], pieces, routes)
        x, y, pieces, routes = jax.tree.map(with_spare_rows, rows)
        return Pool(x, y, pieces, routes, constants.knots, populations)

    def observed(self, slots: np.ndarray) -> Iterator[Observed]:
        for places, x, y in self._in_model_units.observed(slots):
            yield Observed(places, x[..., : self._layout.width], y.clip(-_SUSPECT, _SUSPECT))

    def ids(self) -> dict[str, Any]:
        schema, keys = self._dataset.schema, self._dataset.keys
        columns: dict[str, Any] = dict(zip(schema.id, zip(*keys, strict=True), strict=False))
        if schema.window:
            columns[f"{schema.x[0]} from"] = schema.window_starts(keys)
        return columns

    def test_batches(self) -> Iterator[Tasks]:
        cases = self._tested.cases()
        assert cases is not None
        yield cases.tasks

    def model_around(self, network: Model) -> Model:
        table = self._table
        if not table.folds:
            return TableModel(network, self._layout, **format1.model_options(table.points))
        largest = NEIGHBOURS if table.series.lengths.max() > table.points else table.points - 1
        return TableModel(
            network, self._layout, table.folds.parts, _HEAD_WIDTH, largest, NEIGHBOURS
        )

    def comparison(self, predictor: Predictor) -> Comparison:
        return verdict.compare(predictor, self._tested, self._dataset.schema.y)


def _fit_inputs(dataset: Dataset) -> Inputs:
    schema = dataset.schema
    has_seasons = len(schema.x) == 1 and not schema.window
    periods = (
        find_periods(dataset.series, schema.kinds[0].name != "number")
        if has_seasons
        else np.zeros(0)
    )
    return Inputs.fit(dataset.series.x, periods, schema.layout([]).levels)
