"""Series as tasks."""

import numpy as np

from npcurr.tables.series import Series


def test_a_visit_takes_distinct_points_of_one_series_however_long():
    lengths = np.array([1, 5, 33, 5000])
    x = np.arange(lengths.sum(), dtype=float)[:, None]
    series, rng = Series(x, x, np.cumsum(lengths) - lengths, lengths), np.random.default_rng(0)
    which = np.repeat(np.arange(4), 500)
    tasks = series.tasks(which, rng.random((len(which), 66)), 32)
    prefixes = 0
    for index, points, given, asked in zip(
        which, tasks.x, tasks.context_mask, tasks.target_mask, strict=True
    ):
        context, targets = points[:-1][given], points[asked]
        rows = np.concatenate([context, targets]) - series.starts[index]
        assert len(set(rows)) == len(rows) == min(lengths[index], 32) and len(targets)
        assert 0 <= rows.min() <= rows.max() < lengths[index]
        prefixes += index == 3 and context.max(initial=0) < targets.min()
    assert 100 < prefixes < 200
    assert set(tasks.context_mask[which == 1].sum((1, 2))) == {0, 1, 2, 3, 4}
