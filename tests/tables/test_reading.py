"""Files as people save them."""

import io

import numpy as np
import pandas as pd
import pytest

from npcurr import InputError
from npcurr.config.resolve import resolve
from npcurr.tables.dataset import read_dataset
from npcurr.tables.reader import RawTable
from npcurr.tables.schema import Schema
from npcurr.tables.series import Series
from npcurr.tables.writer import write_table

CLEAN = "id,x,y\n007,1,1234.5\nNA,2,2.5\n#é,3,-3\n007,4,4\n"
COLUMNS = {"id": "id", "x": "x", "y": "y"}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table [1].csv", **options):
        data = content
        if isinstance(content, str | bytes):
            data = tmp_path / name
            data.write_bytes(content.encode() if isinstance(content, str) else content)
        settings = resolve({"data": name} | COLUMNS | options)
        raw = RawTable(data, settings.reading(), settings.id + settings.x + settings.y)
        return Schema.of(settings.columns(), raw).rows(raw).observed(raw.name)

    return read


def test_ids_stay_as_written(read):
    rows = read(CLEAN)
    assert [rows.keys[index] for index in rows.series] == [("007",), ("NA",), ("#é",), ("007",)]
    assert (rows.x.ravel().tolist(), rows.y.ravel().tolist()) == (
        [1, 2, 3, 4],
        [1234.5, 2.5, -3, 4],
    )


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        (CLEAN.replace("1234.5", '"1,234.5"'), {"thousands": ","}),
        (
            CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
            {"decimal": ",", "thousands": "."},
        ),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\n\n") + ",,\n", {}),
        ("Measurements\n\n" + CLEAN, {}),
        ("Measurements,,\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.replace("id,x,y", "ID,X,Y"), {}),
        (CLEAN.encode("latin-1"), {"encoding": "latin-1"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_other_spellings_give_the_clean_result(read, content, options):
    np.testing.assert_equal(read(content, **options), read(CLEAN))


def test_a_frame_and_parquet_give_the_clean_result(read):
    frame, file = (
        pd.read_csv(io.StringIO(CLEAN), dtype={"id": str}, keep_default_na=False),
        io.BytesIO(),
    )
    write_table(frame, file, ".parquet")
    np.testing.assert_equal(read(frame), read(CLEAN))
    np.testing.assert_equal(read(file.getvalue(), "table.parquet"), read(CLEAN))


def dated(*dates):
    return "id,x,y\n" + "".join(f"a,{date},1\n" for date in dates)


@pytest.mark.parametrize(
    ("dates", "options"),
    [
        (["1970-01-02", "1970-01-14"], {}),
        (["1970-01-02T01:00:00+01:00", "1970-01-14T00:00:00Z"], {}),
        (["02/01/1970", "14/01/1970"], {}),
        (["01/02/1970", "01/14/1970"], {}),
        (["2 Jan 70", "14 Jan 70"], {"date_format": "%d %b %y"}),
        (["19700102", "19700114"], {"date_format": "%Y%m%d"}),
    ],
)
def test_dates_become_seconds(read, dates, options):
    assert read(dated(*dates), **options).x.ravel().tolist() == [86_400, 13 * 86_400]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (dated("01/02/2020", "03/04/2020"), {}, "more than one date; set --date-format"),
        (dated("01-02-03", "13-02-03"), {}, "--date-format"),
        (dated("2020-01-01", "soon"), {}, "row 2, column 'x': 'soon' is not a date"),
        (
            CLEAN.replace("2.5", '"1,234"'),
            {},
            "row 2, column 'y': '1,234'.*--decimal and --thousands",
        ),
        (CLEAN, {"decimal": ","}, "row 1, column 'y': '1234.5'"),
        (CLEAN.replace("2.5", '"2,5"'), {"thousands": ","}, "'2,5' is not a finite number"),
        (CLEAN.replace("2.5", "high"), {}, "row 2, column 'y': 'high' is not a finite number"),
        (CLEAN.replace("2.5", "inf"), {}, "'inf' is not a finite number"),
        (CLEAN.replace("NA", ""), {}, "row 2, column 'id': an empty value is no id"),
        (CLEAN.encode("latin-1"), {}, "--encoding"),
        (CLEAN.replace("id,x,y", "id,x,yy"), {}, "no column 'y'; did you mean 'yy'"),
        ("id,x,y,y\na,1,2,3\n", {}, "more than one column called 'y'"),
        ("Measurements,,\n" + CLEAN, {}, "--skip-rows"),
        (CLEAN, {"log_y": True}, "row 3.*not positive"),
        (CLEAN, {"window": "2d"}, "window must be a positive number"),
        ("", {}, "table"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_missing_values_are_left_out_and_counted(read, caplog):
    np.testing.assert_equal(read(CLEAN + "007,5,\n007,6,NA\n007,,1\n"), read(CLEAN))
    assert "2 missing values of y" in caplog.text and "1 rows with a missing x" in caplog.text


def test_windows_join_the_id_and_restart_x(read):
    rows = read(dated("1970-01-01 06:00", "1970-01-03 12:00"), window="2d")
    assert (rows.keys, (rows.x.ravel() / 3600).tolist()) == ([("a", 0), ("a", 1)], [6, 12])


def long_table(series=40):
    rows = [(f"s{s}", f"g{s // 4}", x, s + x / 100) for s in range(series) for x in range(5)]
    return pd.DataFrame(rows, columns=["id", "group", "x", "y"])


def dataset(frame, **options):
    settings = resolve({"data": "frame"} | COLUMNS | options)
    return read_dataset(frame, settings.columns(), settings.reading())


def test_groups_stay_together_and_the_order_of_rows_changes_nothing():
    split = dataset(long_table(), group="group")
    groups = [set(part.y[:, 0] // 4) for part in (split.train, split.validation, split.test)]
    assert [len(part) for part in groups] == [6, 2, 2] and len(set.union(*groups)) == 10
    assert (
        dataset(long_table().sample(frac=1, random_state=0), group="group").fingerprint
        == split.fingerprint
    )


@pytest.mark.parametrize("column", ["x", "y"])
def test_wild_values_are_kept_from_training(caplog, column):
    frame = long_table()
    frame.loc[frame.y.isin(dataset(frame).train.y[[0, 9, 20], 0]), column] = [1048, 1049, -999]
    train = dataset(frame).train
    assert np.nanmax(np.abs([train.x, train.y])) < 41 and np.isnan(train.y).sum() == 3
    assert f"left out of training 3 values of {column!r}" in caplog.text


def test_a_long_tail_is_not_wild():
    frame = long_table().assign(y=lambda frame: np.exp(frame.y / 2))
    assert not np.isnan(dataset(frame).train.y).any()


def test_frames_as_people_have_them(read):
    frame = pd.DataFrame(
        {"id": [7.0, np.nan], "x": pd.to_timedelta([60, None], "s"), "y": [1, None]}
    )
    rows = read(frame.assign(month=pd.Period("2020-01")))
    assert (rows.keys, rows.x.tolist()) == ([("7",)], [[60]])
    with pytest.raises(InputError, match="more than one column called 'y'"):
        read(pd.concat([frame, frame.y], axis=1))


def test_a_point_on_the_edge_of_a_window_starts_the_next(read):
    assert read(dated(0.3, 0.6, 0.7), window=0.1).keys == [("a", 3), ("a", 6), ("a", 7)]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (long_table(1), {}, "learns from many.*--window"),
        (long_table(), {"group": "x"}, "more than one group"),
        (long_table(12), {"group": "group"}, "3 groups"),
        (long_table().assign(y=np.nan), {}, "no row with both"),
        (long_table(), {"strategy": "genetic"}, "family's parameters"),
        (long_table(), {"tasks": "noisy"}, "not both"),
        (long_table(), {"y": "x"}, "more than once"),
    ],
)
def test_tables_that_cannot_be_learnt_are_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        dataset(frame, **options)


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


def test_text_stays_text_in_a_spreadsheet():
    file = io.BytesIO()
    write_table(
        pd.DataFrame({"=id": ["=1+1", "@a", "-2+3", "+cmd", "-5", "007", "<b>"], "y": -1.5}),
        file,
        ".csv",
    )
    assert [line.split(",")[0] for line in file.getvalue().decode().split()] == [
        "'=id",
        "'=1+1",
        "'@a",
        "'-2+3",
        "'+cmd",
        "-5",
        "007",
        "<b>",
    ]
