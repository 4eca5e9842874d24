"""Each series' next steps."""

import pandas as pd
import pytest

from npcurr import InputError
from npcurr.tables.dataset import open_table
from npcurr.tables.horizon import horizon_rows
from npcurr.tables.schema import Schema
from npcurr.tables.seasons import DAY, usual_step
from npcurr.tables.series import Series
from small_tables import options


def following(x, count=3, ids="007", step=None, **given):
    columns, reading = options(**given)
    raw = open_table(pd.DataFrame({"id": ids, "x": x, "y": 1.0})[::-1], columns, reading)
    schema, rows = Schema.of(columns, raw)
    return horizon_rows(schema, raw, rows, step or usual_step(Series.of(rows)), count)


@pytest.mark.parametrize(
    "x",
    [
        *(
            pd.date_range(end="2024-04-30", periods=23, freq=step)
            for step in ("MS", "ME", "QS", "QE", "YS", "W", "4W", "D", "B", "90min", "250us")
        ),
        pd.date_range(end="2024-04-01 09:00", periods=23, freq="D", tz="Europe/London"),
        pd.date_range(end="2024-03-31 03:00", periods=23, freq="h", tz="Europe/London"),
        pd.period_range(end="2024-01", periods=23, freq="M"),
        pd.timedelta_range("0s", periods=23, freq="15min"),
        pd.Index(range(1952, 2007, 5)),
        pd.Index([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
    ],
    ids=lambda x: str(getattr(x, "freqstr", x[0])),
)
def test_the_steps_go_on_as_the_calendar_does(x):
    found = following(x[:-3])
    assert found.x.tolist() == x[-3:].tolist() and found.id.tolist() == ["007"] * 3


@pytest.mark.parametrize("known", [["2021Q2"], ["2021Q1", "2021Q2"], ["2021Q2", "2021Q3"]])
def test_quarters_are_not_taken_for_13_weeks(known):
    found = following(known, 4, step=91 * DAY).x.tolist()
    assert found == [pd.Period(known[-1]) + ahead for ahead in range(1, 5)]


def test_each_series_may_keep_to_its_own_day_of_the_week():
    monday = pd.date_range("2021-01-04", periods=7, freq="28D")
    tuesday = monday + pd.Timedelta("1D")
    found = following([*monday[:4], *tuesday[:4]], ids=[*"aaaabbbb"])
    assert found.x.tolist() == [*monday[4:], *tuesday[4:]]


def test_a_series_cut_into_windows_has_one_end():
    assert following(range(10), window="4").x.tolist() == [10, 11, 12]


@pytest.mark.parametrize(
    ("x", "count", "message"),
    [
        ([1, 2], 0, "at least 1"),
        ([1, 2], 2.5, "whole"),
        ([1, 2], 10**9, "at most"),
        ([1], 1, "too few rows"),
    ],
)
def test_a_horizon_that_cannot_be_had_is_refused(x, count, message):
    with pytest.raises(InputError, match=message):
        following(x, count)
