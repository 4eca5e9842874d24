"""The table of a run of format 1, as that run saw it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from npcurr import seeds
from npcurr.tables.series import Series
from npcurr.tables.suspects import WIDE_GAP, usual_range

MOST_POINTS = 32
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 1500


def is_fingerprint(fingerprint: str) -> bool:
    return "-" in fingerprint


def has_no_folds(constants: Mapping[str, Any]) -> bool:
    """Whether a model's constants hold one population alone."""
    return len(constants["populations"]["weights"]) == 1


def model_options(points: int) -> dict[str, Any]:
    """Of its `TableModel`: one network with no head, and all of any context."""
    return {"members": 1, "head_width": 0, "trained_context": points - 1, "neighbours": 4096}


class Split(NamedTuple):
    train: Series
    validation: Series
    test: Series
    trained: np.ndarray
    """Which of the table's series are in `train`."""
    fitted: np.ndarray
    """Which are not in `test`."""
    fingerprint: str


def split(series: Series, groups: np.ndarray | None, log_y: bool) -> Split:
    """It had no folds: a tenth of the series or groups tested, and a tenth validated."""
    groups = np.arange(len(series.lengths)) if groups is None else groups
    count = groups.max() + 1
    held_out = int(np.clip(round(_HELD_OUT_SHARE * count), 2, _MOST_HELD_OUT))
    part = np.minimum(seeds.generator(0, "split").permutation(count)[groups] // held_out, 2)
    series = series._replace(y=np.log(series.y)) if log_y else series
    train, validation, test = (series.subset(np.flatnonzero(part == index)) for index in (2, 1, 0))
    parts = [*_without_far_values(train, validation), test]
    fingerprint = "-".join(one.fingerprint()[:24] for one in parts)
    train, validation, test = (one._replace(y=np.exp(one.y)) if log_y else one for one in parts)
    return Split(
        train, validation, test, np.flatnonzero(part == 2), np.flatnonzero(part), fingerprint
    )


def _without_far_values(train: Series, validation: Series) -> tuple[Series, Series]:
    """Such a run was scaled, trained and fingerprinted with its far values blanked."""
    train, validation = (s._replace(x=s.x.copy(), y=s.y.copy()) for s in (train, validation))
    columns = [(part, place) for part in (0, 1) for place in range(train[part].shape[1])]
    for part, place in columns:
        column = train[part][:, place]
        if np.isnan(column).all():
            continue
        low, high = usual_range(*np.unique(column[~np.isnan(column)], return_counts=True))
        for series, margin in ((train, 0), (validation, WIDE_GAP * (high - low) or np.inf)):
            values = series[part][:, place]
            far = (values < low - margin) | (values > high + margin)
            values[far] = values[far].clip(low, high)
            series.y[far, place if part else slice(None)] = np.nan
    return train, validation
