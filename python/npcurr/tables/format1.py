"""The table of a run of format 1, as that run saw it."""

import numpy as np

from npcurr.tables.series import Series
from npcurr.tables.suspects import WIDE_GAP, usual_range


def without_far_values(train: Series, validation: Series) -> tuple[Series, Series]:
    """Such a run was scaled, trained and fingerprinted with its far values blanked."""
    train, validation = (s._replace(x=s.x.copy(), y=s.y.copy()) for s in (train, validation))
    columns = [(part, place) for part in (0, 1) for place in range(train[part].shape[1])]
    for part, place in columns:
        column = train[part][:, place]
        low, high = usual_range(*np.unique(column[~np.isnan(column)], return_counts=True))
        for series, margin in ((train, 0), (validation, WIDE_GAP * (high - low) or np.inf)):
            values = series[part][:, place]
            far = (values < low - margin) | (values > high + margin)
            values[far] = values[far].clip(low, high)
            series.y[far, place if part else slice(None)] = np.nan
    return train, validation
