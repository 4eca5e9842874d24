"""Recognising the series that a model was fitted to, from hashes that its run keeps."""

import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from npcurr.tables.dataset import Dataset
from npcurr.tables.series import Series

_SAMPLES = 4
_LEAST_CHANGES = 3
"""Two series that vary less than this may be equal by chance."""
_REVISED_SHARE = 0.05
"""If more series than this contradict their remembered rows, the ids are those of another study."""


class Seen(NamedTuple):
    """An id alone would not do, since the next study may number its subjects from 1 again."""

    places: np.ndarray
    """Hashes of the id and x of a few rows of each series."""
    points: np.ndarray
    """The same with y."""
    contents: np.ndarray
    """Hashes of whole series without their ids."""

    @classmethod
    def of(cls, dataset: Dataset) -> "Seen":
        series = dataset.series
        steps = np.outer(series.lengths - 1, np.arange(_SAMPLES)) // (_SAMPLES - 1)
        rows = (series.starts[:, None] + steps).ravel()
        places, points = _row_hashes(series, np.repeat(_key_hashes(dataset.keys), _SAMPLES), rows)
        return cls(*map(np.unique, (places, points, _content_hashes(series)[_vary(series)])))

    def among(self, series: Series, keys: list[tuple]) -> np.ndarray:
        """Which of the series, none of them empty, were seen: whole, in part or under another id.

        A part counts if it has two of the remembered rows, and contradicts none.
        """
        owners = series.owners
        ids = _key_hashes(keys)[owners]
        places, points = _row_hashes(series, ids, slice(None))

        def count(hashes: np.ndarray, among: np.ndarray) -> np.ndarray:
            _, first = np.unique(hashes[among], return_index=True)
            return np.bincount(owners[among][first], minlength=len(keys))

        agrees = _is_in(points, self.points)
        remembered, agreeing = count(places, _is_in(places, self.places)), count(places, agrees)
        has_one_x = places[series.starts] == places[series.starts + series.lengths - 1]
        in_part = (agreeing == remembered) & (agreeing >= np.where(has_one_x, 1, 2))
        if (agreeing < remembered).sum() > _REVISED_SHARE * np.count_nonzero(remembered):
            # Small counts often agree by chance.
            in_part &= count(_mixed_in(ids, series.y), agrees) >= _LEAST_CHANGES
        return in_part | _is_in(_content_hashes(series), self.contents)


def _is_in(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pd.Index(known).get_indexer(hashes) >= 0


def _key_hashes(keys: list[tuple]) -> np.ndarray:
    digests = (hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=8) for key in keys)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8")


def _row_hashes(
    series: Series, starts: np.ndarray, rows: np.ndarray | slice
) -> tuple[np.ndarray, np.ndarray]:
    places = _mixed_in(starts, series.x[rows])
    return places, _mixed_in(places, series.y[rows])


def _content_hashes(series: Series) -> np.ndarray:
    _, points = _row_hashes(series, np.ones(len(series.x), np.uint64), slice(None))
    return np.add.reduceat(points, series.starts)


def _vary(series: Series) -> np.ndarray:
    changes = (np.abs(np.diff(series.y, axis=0, prepend=np.nan)) > 0).any(1)
    changes[series.starts] = False
    return np.add.reduceat(changes, series.starts, dtype=int) >= _LEAST_CHANGES


def _mixed_in(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. A value's last bits do not count, since CSV readers differ there."""
    for column in values.T:
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        hashes = hashes + ((bits + 2**7) >> 8)
        hashes = (hashes ^ hashes >> 30) * 0xBF58476D1CE4E5B9
        hashes = (hashes ^ hashes >> 27) * 0x94D049BB133111EB
        hashes ^= hashes >> 31
    return hashes
