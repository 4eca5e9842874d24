"""Which rows of a long series matter to a run of targets. Their number is fixed, so the time
that a series takes is linear in its length."""

import numpy as np

from npcurr.tasks.ragged import Ragged

NEIGHBOURS, BLOCK = 128, 32
"""In prediction, this many rows of context serve this many targets."""
_CYCLES = 4
_FAR_POINTS = 14
_BLOCKS_AT_ONCE = 2048
_UNWANTED = 2**20 - 1


class Timeline:
    """Finds rows by their first x, in all series at once.

    Args:
        series: Sorted by the first x within each.
        periods: The seasons' lengths.
    """

    def __init__(self, series: Ragged, periods: np.ndarray) -> None:
        self.series, self._periods, self._x = series, periods, series.x[:, 0]
        # Complex numbers sort by their real part first.
        self._keys = series.owners + 1j * self._x

    def place(self, which: np.ndarray, x: np.ndarray, side: str = "left") -> np.ndarray:
        """The row before which each x of each series would go."""
        return np.searchsorted(self._keys, which + 1j * x, side)  # type: ignore[call-overload]

    def neighbours(
        self, which: np.ndarray, x: np.ndarray, size: int, before: np.ndarray | None = None
    ) -> np.ndarray:
        """[blocks, size]: rows of the series `which`, in order, and then −1 if there are too few.

        `x` is [blocks, targets], sorted, with the last repeated as padding. With `before`, a row
        for each block, only earlier ones are chosen.
        """
        end = self.series.starts[which] + self.series.lengths[which] if before is None else before
        chunks = [
            np.s_[start : start + _BLOCKS_AT_ONCE]
            for start in range(0, len(which), _BLOCKS_AT_ONCE)
        ]
        parts = [
            self._choose(which[chunk, None], x[chunk], size, end[chunk, None]) for chunk in chunks
        ]
        return np.concatenate([np.zeros((0, size), int), *parts])

    def _choose(self, which: np.ndarray, x: np.ndarray, size: int, end: np.ndarray) -> np.ndarray:
        start = self.series.starts[which]
        candidates = self._near_and_far(which, x, size) + self._in_season(which, x, start, end)
        rows = np.concatenate([rows for rows, _ in candidates], axis=1)
        turns = np.concatenate(
            [np.broadcast_to(turn, rows.shape) for rows, turn in candidates], axis=1
        )
        turns = np.where((rows >= start) & (rows < end), 16 * turns, _UNWANTED).astype(int)

        # A row that is a candidate twice keeps its earlier turn.
        rows, turns = np.divmod(np.sort(rows.clip(0) * (_UNWANTED + 1) + turns), _UNWANTED + 1)
        turns[:, 1:][rows[:, 1:] == rows[:, :-1]] = _UNWANTED
        first = np.sort(np.argsort(turns, axis=1, kind="stable")[:, :size], axis=1)
        wanted = np.take_along_axis(turns, first, 1) < _UNWANTED
        rows = np.where(wanted, np.take_along_axis(rows, first, 1), -1)
        return np.take_along_axis(rows, np.argsort(~wanted, axis=1, kind="stable"), 1)

    def _near_and_far(self, which: np.ndarray, x: np.ndarray, size: int) -> list[tuple]:
        """Rows with their turns. The past comes sooner than the future, which a forecast lacks."""
        first, past_last = self.place(which, x[:, :1]), self.place(which, x[:, -1:], "right")
        near, far = np.arange(size), np.arange(_FAR_POINTS)
        leaps = (size / 8 * 1.7**far).astype(int) + far
        inside = np.where(first + near < past_last, first + near, -1)
        share = size / 128
        return [
            (inside, 0),
            (first - 1 - near, 1 + near),
            (past_last + near, 1 + 1.5 * near),
            (first - leaps, share * (8 + 2 * far)),
            (past_last + leaps, share * (12 + 3 * far)),
        ]

    def _in_season(
        self, which: np.ndarray, x: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> list[tuple]:
        """For each target, the rows at its own phase in the nearest cycles that have rows."""
        last = np.maximum(end - 1, 0)
        earliest, latest = self._x[np.minimum(start, last)], self._x[last]
        # Where a cycle only partly fits, the rows that do are spread over its targets.
        spread, found = np.arange(x.shape[1]) * 0.618 % 1, []
        for period in self._periods:
            for way, outside, delay in [(-1, x - latest, 0), (1, earliest - x, 6)]:
                for cycle in range(_CYCLES):
                    at = x + way * period * (np.ceil(outside / period - 0.01).clip(1) + cycle)
                    after = np.minimum(self.place(which, at), last)
                    before = np.maximum(after - 1, np.minimum(start, last))
                    rows = np.where(at - self._x[before] < self._x[after] - at, before, after)
                    found.append((rows, 6 + delay + 10 * cycle + 4 * spread))
        return found
