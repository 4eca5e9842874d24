"""A source whose slots are the training series of a table."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import jax
import numpy as np

from npcurr import seeds
from npcurr.inference.predictor import Predictor
from npcurr.models import Model
from npcurr.tables import baselines
from npcurr.tables.comparison import Comparison
from npcurr.tables.dataset import Dataset, as_fingerprinted
from npcurr.tables.population_gp import PopulationGP
from npcurr.tables.residual import Residual
from npcurr.tables.seen import Seen
from npcurr.tables.series import Series
from npcurr.tasks import Source, SourceOptions, Tasks
from npcurr.tasks.source import Observed
from npcurr.tasks.transforms import Ranges

_SERIES_FOR_THE_GP = 1024
_POINTS_FOR_THE_GP = 12
"""With more, the few longest series and their closest neighbours would decide the kernel."""


@dataclass(frozen=True)
class TableVisit:
    points: int
    augment: float

    def __call__(
        self, pool: tuple[Series, PopulationGP], slots: jax.Array, key: jax.Array
    ) -> Tasks:
        series, prior = pool
        split_key, noise_key = jax.random.split(key)
        uniform = jax.random.uniform(split_key, (len(slots), 2 * self.points + 3))
        tasks = series.tasks(slots, uniform[:, 1:], self.points)
        if not self.augment:
            return tasks
        # No two visits then show the same values, so the model cannot learn a series by heart.
        noise = jax.random.normal(noise_key, tasks.y.shape)
        return tasks._replace(y=prior.blend(tasks.x, tasks.y, self.augment * uniform[:, :1], noise))


@dataclass(frozen=True, eq=False)
class TableTasks:
    """A table that has been read and split.

    Args:
        dataset: Its series.
        augment: The most of a series' variance that a visit swaps for a draw from the population.
    """

    dataset: Dataset
    augment: float

    @property
    def fingerprint(self) -> str:
        return self.dataset.fingerprint

    def has_fingerprint(self, stored: str) -> bool:
        return stored == self.fingerprint

    def as_stored(self, fingerprint: str) -> "TableTasks":
        """As the run or study with this fingerprint saw the table, if it is this table."""
        return replace(self, dataset=as_fingerprinted(self.dataset, fingerprint) or self.dataset)

    def source(self, options: SourceOptions) -> Source:
        return TableSource(self.dataset, self.augment, options)


class TableSource(Source):
    def __init__(self, dataset: Dataset, augment: float, options: SourceOptions) -> None:
        train, schema = dataset.train, dataset.schema
        self.dataset, self.size, self.points = dataset, len(train.lengths), train.points
        self.labels, self.kinds = ["series"], np.zeros(self.size, np.int64)
        unit = "" if schema.kinds[0].name in ("number", "quantity") else " (seconds)"
        self.axis_names = (schema.x[0] + unit, "log " * schema.log_y + schema.y[0])
        self.scaling = options.scaling_for(train.x, train.y)
        self.ranges, self.y_std = Ranges.of(train.x, train.y), np.ones(train.y.shape[1])
        self._series = Series(
            self.scaling.x.to_model(train.x),
            self.scaling.y.to_model(train.y),
            train.starts.astype(np.int32),
            train.lengths.astype(np.int32),
        )
        self.constants = options.constants or {"prior": self._fit_prior().curves._asdict()}
        self.metadata = {
            "schema": asdict(schema),
            "fingerprint": dataset.fingerprint,
            "seen": Seen.of(dataset)._asdict(),
        }
        self.visit = TableVisit(self.points, augment)
        self.validation = dataset.validation.cases(self.points)

    def _fit_prior(self) -> PopulationGP:
        """The GP has few parameters and needs no validating, so it gets those series too."""
        rng, points = seeds.generator(0, "population"), min(self.points, _POINTS_FOR_THE_GP)
        share = min(1, _SERIES_FOR_THE_GP / self.size)
        x, y = [], []
        for series in (self.dataset.train, self.dataset.validation):
            count = int(share * len(series.lengths))
            which, uniform = (
                rng.permutation(len(series.lengths))[:count],
                rng.random((count, 2 * points + 2)),
            )
            tasks = self.scaling.to_model(
                series.tasks(which, uniform, points, np.zeros((count, 1)))
            )
            x.append(tasks.x)
            y.append(np.where(tasks.target_mask, tasks.y, np.nan))
        return PopulationGP.fit(np.concatenate(x), np.concatenate(y))

    def arrays(self) -> tuple[Series, PopulationGP]:
        return self._series, PopulationGP.from_constants(self.constants["prior"])

    def observed(self, slots: np.ndarray) -> Iterator[Observed]:
        return self._series.observed(slots)

    def ids(self) -> dict[str, Any]:
        schema, parts = self.dataset.schema, list(zip(*self.dataset.train_keys, strict=True))
        columns: dict[str, Any] = dict(zip(schema.id, parts, strict=False))
        if schema.window:
            columns[f"{schema.x[0]} from"] = schema.window_starts(self.dataset.train_keys)
        return columns

    def test_batches(self) -> Iterator[Tasks]:
        cases = self.dataset.test.cases(self.points)
        assert cases is not None
        yield cases

    def model_around(self, network: Model) -> Model:
        return Residual(network, self.points - 1)

    def comparison(self, predictor: Predictor) -> Comparison:
        return baselines.compare(predictor, self.dataset.test, self.dataset.schema)
