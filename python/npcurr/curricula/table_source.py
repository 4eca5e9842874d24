"""A pool whose slots are the training series of a table."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import jax
import numpy as np

from npcurr import seeds
from npcurr.config.settings import Settings
from npcurr.curricula.sources import in_chunks
from npcurr.models.population_gp import PopulationGP
from npcurr.tables.dataset import Dataset
from npcurr.tables.series import Series
from npcurr.tasks import Tasks
from npcurr.tasks.scaling import Axis, Ranges, Scaling

_POINTS_OBSERVED = 128
_SERIES_FOR_THE_GP = 1024
_POINTS_FOR_THE_GP = 12
"""With more, the few longest series and their closest neighbours would decide the kernel."""


@dataclass(frozen=True)
class TableVisit:
    points: int
    prior: PopulationGP
    augment: float

    def __call__(self, pool: Series, slots: jax.Array, key: jax.Array) -> Tasks:
        split_key, noise_key = jax.random.split(key)
        uniform = jax.random.uniform(split_key, (len(slots), 2 * self.points + 3))
        tasks = pool.tasks(slots, uniform[:, 1:], self.points)
        if not self.augment:
            return tasks
        # No two visits then show the same values, so the model cannot learn a series by heart.
        noise = jax.random.normal(noise_key, tasks.y.shape)
        return tasks._replace(
            y=self.prior.blend(tasks.x, tasks.y, self.augment * uniform[:, :1], noise)
        )


class TableSource:
    def __init__(self, dataset: Dataset, settings: Settings, prior: PopulationGP | None) -> None:
        train = dataset.train
        self.dataset, self.size, self.points = dataset, len(train.lengths), train.points
        self.labels, self.kinds = ["series"], np.zeros(self.size, np.int64)
        unit = " (seconds)" if dataset.schema.dates[0] else ""
        self.axis_names = (settings.x[0] + unit, settings.outputs()[0])
        self.scaling = Scaling(Axis.fit(train.x), Axis.fit(train.y))
        self.ranges, self.y_spread = Ranges.of(train.x, train.y), np.ones(train.y.shape[1])
        self._series = Series(
            self.scaling.x.to_model(train.x),
            self.scaling.y.to_model(train.y),
            train.starts.astype(np.int32),
            train.lengths.astype(np.int32),
        )
        self.prior = prior or self._fit_prior()
        self.visit = TableVisit(self.points, self.prior, settings.augment)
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

    def arrays(self) -> Series:
        return self._series

    def observed(self, slots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Series of about one length go together. A long one gives evenly spaced points."""
        lengths = self._series.lengths[slots]
        sizes = np.minimum(2 ** np.ceil(np.log2(lengths)).astype(int), _POINTS_OBSERVED)
        for size in np.unique(sizes):
            for places in in_chunks(np.flatnonzero(sizes == size), size):
                stride = np.maximum(lengths[places] / size, 1)
                yield places, *self._series.padded(slots[places], size, stride=stride)

    def ids(self) -> dict[str, Any]:
        schema, parts = self.dataset.schema, list(zip(*self.dataset.train_keys, strict=True))
        columns: dict[str, Any] = dict(zip(schema.id, parts, strict=False))
        if schema.window:
            starts = np.array(parts[-1]) * schema.window
            shown = starts.astype("datetime64[s]") if schema.dates[0] else starts
            columns[f"{schema.x[0]} from"] = shown.astype(str)
        return columns

    def test_batches(self) -> Iterator[Tasks]:
        cases = self.dataset.test.cases(self.points)
        assert cases is not None
        yield cases

    def table_facts(self) -> dict[str, Any]:
        return {
            "schema": asdict(self.dataset.schema),
            "prior": self.prior.curves._asdict(),
            "points": self.points,
            "fingerprint": self.dataset.fingerprint,
        }

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass
