"""What a table's columns mean, and its rows in those terms."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from npcurr.tables import windows
from npcurr.tables.cells.keys import combine, look_alikes, read_keys
from npcurr.tables.cells.times import Kind, Positions, read_positions, read_quantities
from npcurr.tables.covariates import Covariate, completed, read_covariates
from npcurr.tables.features import Layout
from npcurr.tables.options import Columns
from npcurr.tables.reader import RawTable

_log = logging.getLogger("npcurr")
_LARGEST = 1e150
"""The square of anything much larger is not finite."""


class Rows(NamedTuple):
    """A table's rows that are not blank, in their order."""

    keys: list[tuple]
    """Each series' id, and the number of its window if there are windows; sorted."""
    series: np.ndarray
    """Each row's index into `keys`."""
    x: np.ndarray
    """[rows, x width]: dates as seconds, and measured from the window's start if there is one."""
    y: np.ndarray
    """[rows, y width]: NaN where missing."""
    numbers: np.ndarray
    """Each row's number in the user's table, where the first under the header is 1."""
    covariates: np.ndarray
    """[rows, covariates]: a number or a category's place, and NaN where unknown."""

    def take(self, which: np.ndarray) -> "Rows":
        return Rows(self.keys, *(part[which] for part in self[1:]))

    def uncut(self) -> "Rows":
        """Of windows: with each series' windows as one series. x stays as it is."""
        keys = list(dict.fromkeys(key[:-1] for key in self.keys))
        return self._replace(keys=keys, series=windows.whole_series(self.keys)[self.series])

    def observed(self, table: str, count_missing_y: bool = True) -> "Rows":
        """The rows that have an x and some y. What is left out is counted aloud."""
        no_x, no_y = np.isnan(self.x).any(1), np.isnan(self.y)
        if count := np.count_nonzero(no_x):
            _log.warning("%s: left out %s rows with a missing x", table, f"{count:,}")
        if count_missing_y and (count := np.count_nonzero(no_y & ~no_x[:, None])):
            _log.warning("%s: left out %s missing value(s) of y", table, f"{count:,}")
        keep = ~no_x & ~no_y.all(1)
        return self if keep.all() else self.take(keep)


@dataclass(frozen=True)
class Schema:
    id: list[str]
    x: list[str]
    y: list[str]
    kinds: list[Kind]
    """What each x holds."""
    window: float | None = None
    """The length of a window along the first x."""
    log_y: bool = False
    covariates: Sequence[Covariate] = ()
    has_decimal_commas: bool = False
    """Whether the file of training had, so that another's 1.234 may well count in thousands."""

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Schema":
        """The reverse of `dataclasses.asdict`."""
        kinds = [Kind(**kind) for kind in state["kinds"]]
        covariates = [Covariate(**covariate) for covariate in state["covariates"]]
        return cls(**{**state, "kinds": kinds, "covariates": covariates})

    @property
    def covariate_names(self) -> list[str]:
        return [covariate.name for covariate in self.covariates]

    def layout(self, harmonics: Sequence[int]) -> Layout:
        """Of the model's x, given the number of harmonics of each season."""
        levels = tuple(len(covariate.categories or ()) for covariate in self.covariates)
        varying = tuple(covariate.varying for covariate in self.covariates)
        return Layout(len(self.x), tuple(harmonics), levels, varying)

    @classmethod
    def plain(cls, x_width: int, y_width: int) -> "Schema":
        """For a model of synthetic tasks: id, x and y, or x1, x2 and so on."""

        def names(stem: str, width: int) -> list[str]:
            return [stem] if width == 1 else [f"{stem}{place + 1}" for place in range(width)]

        return cls(["id"], names("x", x_width), names("y", y_width), [Kind("quantity")] * x_width)

    @classmethod
    def of(cls, columns: Columns, raw: RawTable) -> tuple["Schema", Rows]:
        """The schema of a table to train on, and its rows."""
        raw.leave_out_annotations(columns.id, [*columns.x, *columns.y])
        x = [read_positions(raw[name]) for name in columns.x]
        kinds = [found.kind for found in x]
        window = windows.length(columns.window, kinds[0]) if columns.window else None
        names = list(columns.id), list(columns.x), list(columns.y)
        schema = cls(*names, kinds, window, columns.log_y, (), raw.has_decimal_commas)
        rows = schema._rows(raw, x, with_y=True)
        uncut = rows.uncut().series if window else None
        found = [Covariate.of(name, raw[name], rows.series, uncut) for name in columns.covariates]
        schema = replace(schema, covariates=found)
        return schema, schema._with_covariates(raw, rows)

    def uncut(self) -> "Schema":
        """That of `Rows.uncut`."""
        covariates = [replace(one, varying=not one.spans_windows) for one in self.covariates]
        return replace(self, window=None, covariates=covariates)

    def ids_in(self, raw: RawTable) -> list[str]:
        """A table of a single series may leave the id out."""
        return [name for name in self.id if name in raw.header]

    def window_starts(self, keys: Sequence[tuple]) -> np.ndarray:
        """As text, on the data's clock."""
        starts = np.array([key[-1] for key in keys]) * self.window
        return (starts.astype("datetime64[s]") if self.kinds[0].is_dated else starts).astype(str)

    def rows(self, raw: RawTable, with_y: bool = True) -> Rows:
        """Another table's rows. Without y they are rows to predict at, so each needs its x."""
        if self.has_decimal_commas:
            raw.suspect_decimal_commas()
        raw.leave_out_annotations(self.ids_in(raw), self.x + self.y if with_y else self.x)
        x = [read_positions(raw[name], kind) for name, kind in zip(self.x, self.kinds, strict=True)]
        if not with_y:
            for name, found in zip(self.x, x, strict=True):
                raw[name].refuse(np.isnan(found.values), "cannot be predicted at")
        return self._with_covariates(raw, self._rows(raw, x, with_y))

    def _with_covariates(self, raw: RawTable, rows: Rows) -> Rows:
        found = read_covariates(self.covariates, raw, rows.series)
        if self.window and self.covariates:
            uncut = rows.uncut().series
            found = completed(self.uncut().covariates, found, uncut, found, uncut)
        return rows._replace(covariates=found)

    def _rows(self, raw: RawTable, positions: Sequence[Positions], with_y: bool) -> Rows:
        x = [found.values for found in positions]
        y = [read_quantities(raw[name]) for name in self.y if with_y]
        if self.log_y:
            for name, values in zip(self.y, y, strict=False):
                raw[name].refuse(values <= 0, "is not positive, which --log-y needs")
        for name, values in zip(self.x + self.y, x + y, strict=False):
            raw[name].refuse((values > _LARGEST) | (values < -_LARGEST), "is too large to model")

        parts = required_keys(raw, self.ids_in(raw), "is no id")
        if self.window:
            x[0], part = windows.cut(positions[0], self.window)
            parts.append(part)
        count = len(raw.row_numbers)
        keys, series = combine(parts or [([""] if count else [], np.zeros(count, np.int64))])
        y_values = np.array(y).T if y else np.empty((count, 0))
        return Rows(keys, series, np.array(x).T, y_values, raw.row_numbers, np.empty((count, 0)))


def required_keys(
    raw: RawTable, names: Sequence[str], problem: str
) -> list[tuple[Sequence, np.ndarray]]:
    """Each column's sorted keys and its rows' places among them. An empty cell is refused."""
    parts: list[tuple[Sequence, np.ndarray]] = [read_keys(raw[name]) for name in names]
    for name, (keys, places) in zip(names, parts, strict=True):
        if keys and not keys[0]:
            raw[name].refuse(places == 0, problem)
        if alike := look_alikes(keys):
            _log.warning(
                "%s: %r and %r in column %r are spelt almost alike, but are kept apart",
                raw.name,
                *alike,
                name,
            )
    return parts
