"""Dates, zones, durations and periods as x; and the windows and grids that follow them."""

import datetime
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest

from npcurr import InputError
from npcurr.tables.cells.times import Kind
from npcurr.tables.cells.zones import OWN_OFFSETS
from npcurr.tables.grid import grid_rows
from npcurr.tables.options import Reading
from npcurr.tables.reader import RawTable
from npcurr.tasks.transforms import Ranges
from small_tables import points, schema_and_rows, with_x

DAY, HOUR = 86_400, 3600


def frame(x):
    return pd.DataFrame({"id": "a", "x": x, "y": 1})


def later(schema, data, **reading):
    raw = RawTable(data, Reading(**reading), ["id", "x", "y"])
    return raw, schema.rows(raw)


@pytest.mark.parametrize(
    ("dates", "date_format"),
    [
        (["1970-01-02", "1970/1/14"], None),
        (["1970.01.02", "1970-01-14 00:00"], None),
        (["1970-01-02T01:00:00+01:00", "1970-01-14T00:00:00Z"], None),
        (["1970-01-02 05:30:00.000+0530", "1970-01-13 19:00 -05"], None),
        (["1970-01-02 05:30:00 Asia/Kolkata", "1970-01-14 00:00:00 UTC"], None),
        (["02/01/1970", "14/01/1970"], None),
        (["1/2/1970 12:00 AM", "1/14/1970 12:00:00 AM"], None),
        (["02.01.1970 00:00", "14.01.1970"], None),
        (["2 Jan 1970", "January 14, 1970"], None),
        (["2 Jan 70", "14 Jan 1970"], "%d %b %y"),
        (["19700102", "19700114"], "%Y%m%d"),
        (["02/01/1970 01:00 +0100", "14/01/1970 00:00 +0000"], "%d/%m/%Y %H:%M %z"),
        (["1970-01-02 00:00 BST", "1970-01-14 00:00 BST"], "%Y-%m-%d %H:%M BST"),
    ],
)
def test_dates_become_seconds(saved, dates, date_format):
    for table in (saved(with_x(*dates)), frame(dates)):
        assert [row[1] for row in points(table, date_format=date_format)] == [DAY, 13 * DAY]


@pytest.mark.parametrize(
    ("dates", "date_format", "message"),
    [
        (["01/02/2020", "03/04/2020"], None, "more than one date; set --date-format"),
        (["13/02/2020", "02/14/2020"], None, "row 2"),
        (["2020-01-01", "soon"], None, "row 2, column 'x': 'soon' is not a date"),
        (["2020-01-01", "infinity"], None, "row 2"),
        (["2020-01-01", "2020-02-30"], None, "row 2"),
        (["2020_01"], None, "--date-format"),
        (["2021-07-01 12:00:00 BST"], None, "zone 'BST'.*Europe/London"),
        (["2021-07-01 12:00:00 EST"], None, "zone 'EST'"),
        (["01/07/2021 12:00 IST"], "%d/%m/%Y %H:%M %Z", "zone 'IST'"),
        (["Thu Jul 1 12:00:00 BST 2021"], "%a %b %d %H:%M:%S %Z %Y", "zone 'BST'"),
        (["BST 2021-07-01"], "%Z %Y-%m-%d", "row 1"),
        (["2021-10-31 01:30 Europe/London"], None, "twice or never"),
        (["2020-01-01"], "%Q", "date format"),
    ],
)
def test_doubtful_dates_are_refused(saved, dates, date_format, message):
    with pytest.raises(InputError, match=message):
        points(saved(with_x(*dates)), date_format=date_format)


@pytest.mark.parametrize(
    ("dates", "date_format", "last"),
    [
        (["13/02/2021", "14/02/21"], None, "2021-02-14"),
        (["30/12/99"], "%d/%m/%Y", "1999-12-30"),
        (["12-30-99 1:05 PM"], None, "1999-12-30 13:05"),
    ],
)
def test_a_year_of_two_digits_gets_a_hint_that_works(saved, dates, date_format, last):
    with pytest.raises(InputError, match="two digits") as refusal:
        points(saved(with_x(*dates)), date_format=date_format)
    (hint,) = shlex.split(re.search("such as (.*), which", str(refusal.value))[1])
    assert points(saved(with_x(*dates)), date_format=hint)[-1][1] == pd.Timestamp(last).timestamp()


@pytest.mark.parametrize(
    ("x", "kind", "seconds"),
    [
        (pd.to_timedelta([90], "min"), Kind("duration"), 1.5 * HOUR),
        ([datetime.time(1, 30)], Kind("duration"), 1.5 * HOUR),
        ([datetime.date(1970, 1, 2)], Kind("date"), DAY),
        (
            pd.DatetimeIndex(["1970-01-01 06:00"], tz="Asia/Kolkata"),
            Kind("time", "Asia/Kolkata"),
            HOUR / 2,
        ),
        (pd.PeriodIndex(["1970-02"], freq="M"), Kind("period", frequency="M"), 31 * DAY),
        (pd.PeriodIndex(["1971Q1"], freq="Q-MAR"), Kind("period", frequency="Q-MAR"), 90 * DAY),
        (pd.PeriodIndex(["1971"], freq="Y"), Kind("period", frequency="Y-DEC"), 365 * DAY),
        (pd.PeriodIndex(["1970-01-07"], freq="W"), Kind("period", frequency="W-SUN"), 4 * DAY),
    ],
)
def test_each_kind_of_x_in_each_container(tmp_path, x, kind, seconds):
    frame(x).to_parquet(tmp_path / "t.parquet")
    frame(x).to_csv(tmp_path / "t.csv")
    for table in (frame(x), frame(x).astype("category"), tmp_path / "t.parquet"):
        schema, rows = schema_and_rows(table)
        assert (schema.kinds, rows.x.item()) == ([kind], seconds)
    assert later(schema, tmp_path / "t.csv")[1].x.item() == seconds


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([1], pd.to_timedelta([1], "D")),
        (pd.to_timedelta([1], "D"), [1]),
        ([1], ["2020-01-01"]),
        (["2020-01-01"], [43831]),
    ],
)
def test_an_x_of_another_kind_is_refused(trained, given):
    with pytest.raises(InputError, match="row 1, column 'x'"):
        later(schema_and_rows(frame(trained))[0], frame(given))


def test_a_date_may_stand_for_a_missing_one():
    dates = ["1900-01-01", "1970-01-02"]
    for x in (dates, pd.to_datetime(dates)):
        assert points(frame(x), missing=["1900-01-01", "-999"]) == [("a", DAY, 1)]


def test_windows_join_the_id_and_restart_x(saved):
    found = points(saved(with_x("1970-01-01 06:00", "1970-01-03 12:00")), window="2d")
    assert found == [("a", 0, 6 * HOUR, 1), ("a", 1, 12 * HOUR, 1)]


def test_a_point_on_the_edge_of_a_window_starts_the_next():
    assert [row[1] for row in points(frame([0.3, 0.6, 0.7]), window="0.1")] == [3, 6, 7]


@pytest.mark.parametrize("zone", ["Europe/London", "Asia/Kolkata"])
def test_days_follow_the_clock_of_the_data(tmp_path, zone):
    stamps = pd.date_range("2021-10-29", "2021-11-02", freq="h", tz=zone)
    frame(stamps).to_csv(tmp_path / "t.csv")
    days = (stamps.tz_localize(None) - pd.Timestamp(0)).days
    expected = [("a", day, hour * HOUR, 1) for day, hour in zip(days, stamps.hour, strict=True)]
    for table in (frame(stamps), pl.from_pandas(frame(stamps)), tmp_path / "t.csv"):
        assert points(table, window="1d") == expected

    schema, rows = schema_and_rows(frame(stamps[:30]), window="1d")
    for same in (stamps[:30].tz_convert("UTC"), stamps[:30].tz_localize(None)):
        np.testing.assert_equal(later(schema, frame(same))[1], rows)
    assert len(schema_and_rows(frame(stamps), window="1h")[1].keys) == len(stamps)


def grid(x, count, **options):
    schema, rows = schema_and_rows(frame(x), **options)
    raw, rows = later(schema, frame(x))
    asked, shown = grid_rows(schema, Ranges.of(rows.x, rows.y), raw, rows, count)
    # What is shown must be what is predicted at.
    np.testing.assert_allclose(later(schema, shown.assign(y=1))[1].x, asked.x)
    return shown.x


@pytest.mark.parametrize("window", [None, "1d"])
@pytest.mark.parametrize(
    "x",
    [
        pd.date_range("2021-07-01", periods=4, freq="6h", tz="Europe/London"),
        pd.date_range("2021-07-01", periods=4, freq="6h", tz="Asia/Kolkata"),
        pd.date_range("2021-07-01", periods=4, freq="6h"),
        pd.timedelta_range(0, periods=4, freq="6h"),
    ],
)
def test_a_grid_is_of_the_kind_and_zone_of_its_context(x, window):
    assert list(map(repr, grid(x[[3, 0]], 4, window=window))) == list(map(repr, x))


def test_a_grid_keeps_the_offsets_of_a_text_file():
    x = ["2021-01-01 08:00:00+00:00", "2021-07-01 08:00:00+01:00"]
    assert schema_and_rows(frame(x))[0].kinds == [Kind("time", OWN_OFFSETS)]
    assert list(map(str, grid(x, 1, window="1d"))) == x


def test_a_grid_of_periods_has_each_once():
    months = pd.period_range("2021-01", periods=4, freq="M")
    assert grid(months[[0, 3]], 50).tolist() == months.tolist()
