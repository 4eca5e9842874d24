"""What the population model sees of a point: functions of its x and its covariates.

Everything here works on NumPy and JAX arrays alike, so the fit and the model share it.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

FEW_LEVELS = 12
"""A category with more levels than this shifts the mean, and does nothing else."""
STRETCHES = 4
"""The parts of an x's range in which time may run at different speeds."""
_TREND_REACH = 3
"""In distances between knots."""
BENDS = np.array([-1.2, -0.4, 0.4, 1.2], np.float32)
"""Where a number's effect may bend, in standard deviations."""


@dataclass(frozen=True)
class Layout:
    """The columns of a model's x: the x columns, an angle for each season, the covariates, and a
    flag for each covariate that is 1 where it is unknown.

    Args:
        width: The number of x columns.
        harmonics: For each season, how many harmonics the mean has.
        levels: For each covariate, its number of categories, or 0 for a number.
        varying: For each covariate, whether it changes along a series.
    """

    width: int
    harmonics: tuple[int, ...] = ()
    levels: tuple[int, ...] = ()
    varying: tuple[bool, ...] = ()

    @property
    def columns(self) -> int:
        return self.width + len(self.harmonics) + 2 * len(self.levels)

    def split(self, x: Any) -> tuple[Any, Any, Any, Any]:
        """The x columns, the angles, the covariates and the flags."""
        ends = np.cumsum([0, self.width, len(self.harmonics), *[len(self.levels)] * 2])
        return tuple(x[..., start:end] for start, end in pairwise(ends))

    def covariates(self, x: Any) -> list[Any]:
        """Each covariate as columns: a number as one, a category as one for each level."""
        xp, (_, _, values, unknown) = x.__array_namespace__(), self.split(x)
        columns = []
        for place, levels in enumerate(self.levels):
            value, known = values[..., place, None], 1 - unknown[..., place, None]
            columns.append(known * ((value == xp.arange(levels)) - 1 / levels if levels else value))
        return columns

    def narrow_covariates(self, x: Any) -> list[Any]:
        """The columns of the covariates that take few."""
        pairs = zip(self.covariates(x), self.levels, strict=True)
        return [columns for columns, levels in pairs if levels <= FEW_LEVELS]


class Term(NamedTuple):
    """Columns of the mean's design that share a prior."""

    kind: str
    columns: Any
    owner: int = 0
    """Which x, season or covariate they belong to."""


class Features(NamedTuple):
    """Each is [..., points, columns]."""

    design: Any
    """The mean is linear in these."""
    shapes: Any
    """The curves of which each series has its own share."""
    traits: Any
    """The logarithm of each amplitude is linear in these."""
    stretches: Any
    """[..., points, x width, stretches]: how far the point is into each."""
    angles: Any
    unknown: Any
    beyond: Any
    """How far the first x lies past the last knot."""
    damped_beyond: Any
    """How much of that the mean's slope counts."""


def _is_gap(knots: Any) -> Any:
    """[x width, knots − 1]: false past the last knot, which may be repeated as padding."""
    return knots[:, :-1] < knots[:, -1:]


def _gap_counts(knots: Any) -> Any:
    return _is_gap(knots).sum(-1).clip(1)


def _ramps(x: Any, knots: Any) -> Any:
    """[..., x width, knots − 1], each rising from 0 to 1 between two knots."""
    xp = x.__array_namespace__()
    return ((x[..., None] - knots[:, :-1]) / xp.diff(knots).clip(1e-6)).clip(0, 1)


def ranks(x: Any, knots: Any) -> Any:
    """Where x lies among the knots, from −1 to 1, which a rare far x does not distort."""
    return 2 * (_ramps(x, knots) * _is_gap(knots)).sum(-1) / _gap_counts(knots) - 1


def _polynomials(x: Any, knots: Any) -> list[Any]:
    """Legendre's."""
    rank = ranks(x, knots)
    return [rank, 1.5 * rank**2 - 0.5, 2.5 * rank**3 - 1.5 * rank]


def _damped(x: Any, knots: Any) -> Any:
    """x itself among the knots. Past them it levels off, so that no trend goes on for ever."""
    inner = x.clip(knots[:, 0], knots[:, -1])
    reach = _TREND_REACH * (knots[:, -1] - knots[:, 0]).clip(1e-6) / _gap_counts(knots)
    return inner + reach * x.__array_namespace__().tanh((x - inner) / reach)


def _waves(angle: Any, harmonics: int) -> Any:
    xp = angle.__array_namespace__()
    turns = angle[..., None] * xp.arange(1, harmonics + 1)
    return xp.concatenate([xp.cos(turns), xp.sin(turns)], axis=-1)


def _products(left: Any, right: Any) -> Any:
    pairs = left[..., :, None] * right[..., None, :]
    return pairs.reshape(*left.shape[:-1], left.shape[-1] * right.shape[-1])


def mean_terms(layout: Layout, knots: Any, inputs: Any) -> list[Term]:
    """The mean is piecewise linear in each x, with seasons and the covariates' effects on top."""
    xp, (x, angles, _, unknown) = inputs.__array_namespace__(), layout.split(inputs)
    ramps, rank = _ramps(x, knots), [part[..., :1] for part in _polynomials(x, knots)]
    terms = [Term("level", xp.ones_like(x[..., :1])), Term("effect", _damped(x, knots))]
    terms += [Term("curve", ramps[..., place, :], place) for place in range(layout.width)]
    for place, harmonics in enumerate(layout.harmonics):
        terms.append(Term("season", _waves(angles[..., place], harmonics), place))
    for place, columns in enumerate(layout.covariates(inputs)):
        terms.append(Term("covariate", columns, place))
        terms.append(Term("effect", unknown[..., place, None]))
        if not layout.levels[place]:
            bends = xp.tanh(1.5 * (columns - BENDS)) * (1 - unknown[..., place, None])
            terms.append(Term("covariate", bends, place))
        if layout.levels[place] <= FEW_LEVELS:
            terms.append(Term("effect", columns * rank[0]))
            terms.append(Term("effect", _products(columns, xp.concatenate(rank[1:], axis=-1))))
            for season, harmonics in enumerate(layout.harmonics):
                waves = _waves(angles[..., season], min(harmonics, 2))
                terms.append(Term("effect", _products(columns, waves)))
    return terms


def stretch_edges(knots: Any) -> Any:
    """[x width, stretches + 1]"""
    places = (_gap_counts(knots)[:, None] * np.arange(STRETCHES + 1) / STRETCHES).round()
    return knots[np.arange(len(knots))[:, None], places.astype(np.int32)]


def features(layout: Layout, knots: Any, inputs: Any) -> Features:
    """Of `inputs`, [..., points, columns]. `knots` is [x width, knots]."""
    xp, (x, angles, _, unknown) = inputs.__array_namespace__(), layout.split(inputs)
    one, polynomials = xp.ones_like(x[..., :1]), _polynomials(x, knots)
    varying = [
        columns
        for columns, levels, varies in zip(
            layout.covariates(inputs), layout.levels, layout.varying, strict=True
        )
        if varies and levels <= FEW_LEVELS
    ]
    edges = stretch_edges(knots)
    # The outer stretches go on for ever.
    outer = np.zeros(STRETCHES, np.float32)
    outer[0] = np.inf
    return Features(
        xp.concatenate([term.columns for term in mean_terms(layout, knots, inputs)], axis=-1),
        xp.concatenate([one, x, *polynomials, *varying], axis=-1),
        xp.concatenate([one, *polynomials[:2], *layout.narrow_covariates(inputs)], axis=-1),
        x[..., None].clip(edges[:, :-1] - outer, edges[:, 1:] + outer[::-1]),
        angles,
        unknown,
        (x[..., 0] - knots[0, -1]).clip(0),
        (_damped(x, knots)[..., 0] - knots[0, -1]).clip(0),
    )
