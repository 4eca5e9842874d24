"""What a visit sees: a short series whole, and of a long one a piece."""

from typing import Any, NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.tables.inputs import Inputs
from npcurr.tables.neighbours import Timeline
from npcurr.tasks import Tasks
from npcurr.tasks.ragged import Ragged, places_within
from npcurr.tasks.transforms import InputTransform

_RUN_SHARE = 3 / 8
"""Of a close piece's points, those that follow each other. The others are their neighbours."""
_WIDE_EVERY = 3
_MOST_PIECES = 8000
_FORECAST_SHARE, _GAP_SHARE, _EMPTY_SHARE = 0.35, 0.15, 0.03
SPLIT_NUMBERS = 3
"""A split takes this many uniform numbers, and one more for each point."""


class Pieces(NamedTuple):
    """NumPy or JAX arrays. A series' pieces are together, and so are a piece's rows, by x."""

    rows: Any
    """Into the table's rows."""
    asked: Any
    """[rows, outputs]: which values may be targets. The others are only ever context."""
    starts: Any
    lengths: Any
    first_piece: Any
    """Of each series, and then the number of pieces."""

    def series(self) -> np.ndarray:
        """Of each piece."""
        return np.repeat(np.arange(len(self.first_piece) - 1), np.diff(self.first_piece))

    def tasks(
        self, x: Any, y: Any, which: Any, uniform: Any, size: Any = None, forecast: Any = None
    ) -> Tasks:
        """A task from each piece, given the table's x and y, and `uniform` numbers for each.

        Unless `size` or `forecast` says otherwise, the context is the piece's beginning, all but
        a gap, or scattered points whose number is log-uniform.
        """
        xp, keys = uniform.__array_namespace__(), uniform[:, SPLIT_NUMBERS:]
        mode, amount, offset = (uniform[:, column, None] for column in range(SPLIT_NUMBERS))
        place, length = xp.arange(keys.shape[1]), self.lengths[which][:, None]
        real, places = place < length, self.starts[which][:, None] + xp.minimum(place, length - 1)
        x = x[self.rows[places]]
        y = y[self.rows[places]]
        asked = self.asked[places] & real[..., None]
        in_run = asked.any(-1)
        count, order = in_run.sum(1, keepdims=True), in_run.cumsum(1) - in_run
        shuffled = (in_run[:, None] & (keys[:, None] < keys[..., None])).sum(-1)

        is_gap = (mode > 1 - _GAP_SHARE) & (size is None)
        is_forecast = mode < _FORECAST_SHARE if forecast is None else xp.full(mode.shape, forecast)
        if size is None:
            amount = amount if forecast is None else amount.clip(_EMPTY_SHARE)
            power = (amount - _EMPTY_SHARE) / (1 - _EMPTY_SHARE)
            size = xp.where(is_forecast, 1 + amount * (count - 1), count**power * (power >= 0)) // 1
            size = xp.minimum(size, count - 1)
        width = xp.maximum(size, 1)
        gap_start = (offset * (count - width + 1)) // 1
        outside_gap = ~in_run | (order < gap_start) | (order >= gap_start + width)
        scattered = xp.where(in_run, shuffled < size, 4 * size >= count)
        chosen = xp.where(is_forecast, order < size, xp.where(is_gap, outside_gap, scattered))
        given = chosen[..., None]
        return Tasks(x, y, given & real[..., None] & ~xp.isnan(y), asked & ~given)


def periods_of(transform: InputTransform) -> np.ndarray:
    """The seasons that a model's transform of x knows."""
    return transform.periods if isinstance(transform, Inputs) else np.zeros(0)


def output_patterns(series: Ragged) -> list[tuple[np.ndarray, np.ndarray, Ragged]]:
    """Outputs that are missing in the same rows go together: which they are, those rows that have
    them, and the series of just those rows."""
    known, found = ~np.isnan(series.y), []
    first_alike = np.array(
        [next(j for j, other in enumerate(known.T) if (other == own).all()) for own in known.T]
    )
    owner = series.owners
    for output in np.unique(first_alike):
        rows = np.flatnonzero(known[:, output])
        lengths = np.bincount(owner[rows], minlength=len(series.lengths))
        found.append(
            (
                first_alike == output,
                rows,
                Ragged.of_lengths(series.x[rows], series.y[rows], lengths),
            )
        )
    return found


def _wide(
    series: Ragged, which: np.ndarray, at: np.ndarray, points: int, rng: np.random.Generator
) -> np.ndarray:
    """[pieces, points]: a row from each equal part of a stretch, up to the whole series."""
    length = series.lengths[which, None]
    span = (
        np.minimum(points * (length / points) ** (1.3 * rng.random(length.shape)), length)
        .clip(points)
        .astype(int)
    )
    edges = span * np.arange(points + 1) // points
    places = (at[:, None] * (length - span + 1).clip(0)).astype(int) + rng.integers(
        edges[:, :-1], edges[:, 1:]
    )
    return np.where(places < length, series.starts[which, None] + places, -1)


def _pieces_of_long(
    series: Ragged,
    long: np.ndarray,
    points: int,
    periods: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each piece's series; its rows, padded with −1; and which of them may be targets."""
    run, lengths = max(2, int(_RUN_SHARE * points)), series.lengths[long]
    counts = np.where(lengths > points, 2 * lengths / run, 1)
    counts = np.ceil(counts * min(1, _MOST_PIECES / counts.sum().clip(1))).astype(int)
    which = np.repeat(long, counts)
    at = (places_within(counts) + rng.random(len(which))) / np.repeat(counts, counts)
    rows = _wide(series, which, at, points, rng)
    asked = rows >= 0
    if periods is not None:
        close = np.flatnonzero(
            (np.arange(len(which)) % _WIDE_EVERY > 0) & (series.lengths[which] > points)
        )
        length = series.lengths[which[close]]
        first = series.starts[which[close]] + (at[close] * length - run / 2).clip(
            0, length - run
        ).astype(int)
        x = series.x[first[:, None] + np.arange(run), 0]
        rows[close] = Timeline(series, periods).neighbours(which[close], x, points)
        # Rows that share an x can crowd out the run itself, so it is told by x.
        chosen = series.x[rows[close], 0]
        asked[close] = (rows[close] >= 0) & (chosen >= x[:, :1]) & (chosen <= x[:, -1:])
    return which, rows, asked


def cut(series: Ragged, points: int, periods: np.ndarray | None) -> Pieces:
    """A long series gives close pieces and wide ones, from each output's own rows.

    With several x there are no `periods`, and no row is closer than another.
    """
    rng, is_long = seeds.generator(0, "pieces"), series.lengths > points
    rows = [np.flatnonzero(np.repeat(~is_long, series.lengths))]
    owners = [np.flatnonzero(~is_long)]
    lengths = [series.lengths[~is_long]]
    asked = [~np.isnan(series.y[rows[0]])]
    for outputs, own_rows, own in output_patterns(series) if is_long.any() else ():
        which, places, in_run = _pieces_of_long(
            own, np.flatnonzero(is_long & (own.lengths > 0)), points, periods, rng
        )
        owners.append(which)
        lengths.append((places >= 0).sum(1))
        rows.append(own_rows[places[places >= 0]])
        asked.append(in_run[places >= 0][:, None] & outputs)
    owner = np.concatenate(owners)
    flat = Ragged.of_lengths(*map(np.concatenate, (rows, asked, lengths)))
    first_piece = np.cumsum([0, *np.bincount(owner, minlength=len(is_long))])
    return Pieces(*flat.subset(np.argsort(owner, kind="stable")), first_piece)
