"""Seasons, pieces, neighbours and folds."""

import numpy as np
import pandas as pd
import pytest

from npcurr.tables.cases import Table
from npcurr.tables.dataset import fold_groups
from npcurr.tables.folds import Folds
from npcurr.tables.neighbours import Timeline
from npcurr.tables.seasons import DAY, YEAR, find_periods
from npcurr.tasks.ragged import Ragged
from small_tables import as_table, dataset, long_table

HOURS = np.arange(700.0)


def wave(period):
    return np.sin(2 * np.pi * HOURS / period + np.arange(4)[:, None])


@pytest.mark.parametrize(
    ("signal", "periods"),
    [
        (wave(24), [24]),
        (wave(24) + wave(168), [24, 168]),
        (wave(17.3), [17.3]),
        (10.0 * (HOURS % 24 == 8), [24]),
        (np.random.default_rng(1).normal(size=(4, 700)).cumsum(1), []),
        (1000.0 * (HOURS == 99), []),
    ],
)
def test_periods_are_found_despite_gaps(signal, periods):
    rng = np.random.default_rng(0)
    table = as_table(signal + rng.normal(0, 0.3, (4, 700)))
    found = find_periods(dataset(table[table.x % 49 > 5]).series, is_date=False)
    assert found == pytest.approx(periods, rel=0.002)


def test_uneven_months_repeat_with_the_year():
    months = pd.date_range("2000-01", periods=70, freq="MS")
    table = as_table(np.tile(months.month % 7 + 0.0, (2, 1)), months)
    assert find_periods(dataset(table).series, is_date=True).tolist() == [YEAR]


def numbered(*lengths):
    """x and y are both the row's number."""
    rows = np.arange(sum(lengths), dtype=float)[:, None]
    return Ragged.of_lengths(rows, rows, np.array(lengths))


def test_neighbours_are_the_near_the_same_phase_and_a_few_far():
    timeline = Timeline(numbered(3, 5000, 0), np.array([168.0]))
    x = np.array([[2000.5, 2001.5], [5400, 5401], [1.5, 1.5], [7, 7]])
    inside, ahead, short, empty = timeline.neighbours(np.array([1, 1, 0, 2]), x, 128)
    assert len(set(inside)) == 128 and {*range(1985, 2015), 2001 - 168, 2001 + 168} <= set(inside)
    assert inside.min() < 1000 and {5002, 5400 - 3 * 168, 5401 - 4 * 168} <= set(ahead)
    assert short[:4].tolist() == [0, 1, 2, -1] and (empty == -1).all()


def test_a_task_has_distinct_points_of_one_series_however_long():
    series = numbered(1, 5, 65, 5000)
    table = Table(series, 64, np.zeros(0))
    tasks, owners, _ = table.cases()
    spans = []
    for x, given, asked, owner in zip(tasks.x, *tasks[2:], owners, strict=True):
        rows = np.concatenate([x[given], x[asked]]) - series.starts[owner]
        assert len(set(rows)) == len(rows) and asked.any()
        assert 0 <= rows.min() <= rows.max() < series.lengths[owner]
        spans += [np.ptp(x[asked])] * int(owner == 3)
    assert np.median(spans) < 24 and max(spans) > 4000


def test_a_sparse_output_gets_pieces_of_its_own_rows():
    series = numbered(2000, 2000)
    series = series._replace(y=np.hstack([series.y, np.where(series.y % 100, np.nan, 1)]))
    tasks = Table(series, 64, np.zeros(0)).cases().tasks
    own = tasks.target_mask[..., 1].any(1)
    assert own.any() and ((tasks.target_mask | tasks.context_mask)[own, :, 1].sum(1) == 20).all()


@pytest.mark.parametrize("groups", [np.arange(9) // 1, None])
def test_no_network_is_scored_on_a_row_that_it_learns_from(groups):
    series = numbered(*[5, 200, 90] * 3)
    table = Table(series, 64, np.zeros(0), Folds.of(series, groups, 3))
    pieces, learners = table.pieces, np.zeros(len(series.x), int)
    of_rows = np.repeat(table.routes()[:, 1], pieces.lengths) * pieces.asked[:, 0]
    np.bitwise_or.at(learners, pieces.rows, of_rows)
    assert (learners > 0).mean() > 0.85
    for tasks in (table.cases().tasks, table.ends(128).tasks):
        rows, _, members = tasks.targets_of(tasks.x)[tasks.target_mask[..., 0]].T.astype(int)
        assert members.all() and not (learners[rows] & members).any()
    latest = np.where(tasks.context_mask, tasks.context_of(tasks.y), -1).max(1)
    assert (latest < tasks.targets_of(tasks.y)[:, 0]).all()


def test_groups_and_the_windows_of_a_series_are_held_out_together():
    assert np.bincount(fold_groups(dataset(long_table(), group=["group"]))).tolist() == [4] * 10
    many = dataset(long_table(), window="2")
    assert fold_groups(many).tolist() == np.repeat(np.arange(40), 3).tolist()
    stamps = pd.to_datetime(np.arange(640) * DAY / 4, unit="s")
    few = fold_groups(dataset(as_table(np.ones((2, 640)), stamps), window="1d")).reshape(2, -1)
    assert (few[0] == few[1]).all() and np.diff(few).min() == 0 and few.max() == 15
