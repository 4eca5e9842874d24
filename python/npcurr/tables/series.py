"""A table's series."""

import numpy as np

from npcurr.tables.schema import Rows
from npcurr.tasks.ragged import Ragged


class Series(Ragged):
    """Each series' rows are sorted by x. The covariates follow the x columns."""

    @classmethod
    def of(cls, rows: Rows) -> "Series":
        """One series for each key, some perhaps empty. The order of the rows does not matter."""
        x = np.hstack([rows.x, rows.covariates]) if rows.covariates.shape[1] else rows.x
        order = _sorting(rows.series, x, rows.y)
        lengths = np.bincount(rows.series, minlength=len(rows.keys))
        return cls.of_lengths(x[order], rows.y[order], lengths)


def _sorting(series: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Most tables are already in order within each series, and a full sort is several times slower.
    order = np.argsort(series, kind="stable")
    if ((np.diff(x[order, 0]) > 0) | (np.diff(series[order]) > 0)).all():
        return order
    return np.lexsort([*y.T, *x.T[::-1], series])
