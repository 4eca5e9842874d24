"""Tables in memory and in Parquet, whose columns have types, and the files that we write."""

import datetime
import io
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from npcurr import InputError
from npcurr.tables.covariates import Covariate
from npcurr.tables.options import Reading
from npcurr.tables.reader import RawTable
from npcurr.tables.writer import write_table
from small_tables import points, schema_and_rows


def frame(**columns):
    objects = {n: pd.Series(c, dtype=object) for n, c in columns.items() if isinstance(c, list)}
    return pd.DataFrame({"id": "a", "x": 1, "y": 1} | columns | objects)


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        ([1] * 5000 + [2.6], 2.6),
        ([Decimal("1.0")] * 5000 + [Decimal("0.0001")], 0.0001),
        ([1, None, pd.NA, "NA", np.float32(0.5), True, "2.6"], 2.6),
        (pd.Categorical([1, "2.6"]), 2.6),
        (pd.Categorical(["1.234,5", None, "2,6"]), 2.6),
        (pd.array([Decimal("2.6")], pd.ArrowDtype(pa.decimal32(5, 2))), 2.6),
        (pd.array([None, 2**53], "Int64"), 2**53),
        (pd.array([None, True], "boolean"), 1),
        (pd.arrays.SparseArray([np.nan, 2.6]), 2.6),
    ],
)
def test_every_value_is_exact(cells, last):
    assert points(frame(y=cells))[-1][2] == last


def test_marks_apply_to_text_and_not_to_numbers():
    assert [row[2] for row in points(frame(y=[1.5, "2,5"]), decimal=",")] == [1.5, 2.5]
    with pytest.raises(InputError, match=r"row 1, column 'y': '1.5'"):
        points(frame(y=pd.Categorical(["1.5"])), decimal=",")


def test_a_missing_code_matches_in_single_precision():
    assert len(points(frame(y=np.float32([-99.9, 1])), missing=["-99.9"])) == 1


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("1", [1, 1.0, "1.0", " 1", Decimal("1.00"), np.uint8(1)]),
        ("0.1", [0.1, "0.1", Decimal("0.10"), np.float32(0.1)]),
        ("12345678901234567891", [12345678901234567891, Decimal("12345678901234567891")]),
        ("2020-01-01", [pd.Timestamp("2020-01-01"), datetime.date(2020, 1, 1), "2020-01-01"]),
        (
            "2020-07-01 11:00:00",
            [pd.Timestamp("2020-07-01 12:00", tz="Europe/London"), "2020-07-01T11:00Z"],
        ),
        ("2020-01", [pd.Period("2020-01"), "2020-01"]),
        ("true", [True, "TRUE"]),
        ("é", ["é", "e\u0301", "é".encode()]),
    ],
)
def test_ids_match_by_value(tmp_path, key, spellings):
    assert schema_and_rows(frame(id=spellings))[1].keys == [(key,)]
    for spelling in spellings:
        typed = frame(id=pd.Series([spelling]))
        typed.to_parquet(tmp_path / "t.parquet")
        assert points(typed)[0][0] == points(tmp_path / "t.parquet")[0][0] == key


def test_different_ids_stay_apart():
    ids = [7, "007", 10**20, 10**20 + 1]
    assert [row[0] for row in points(frame(id=ids))] == list(map(str, ids))


def test_bins_are_ids_and_parquets_intervals_are_durations(tmp_path):
    assert points(frame(id=pd.cut([1], [0, 2]))) == [("(0, 2]", 1, 1)]
    query = "SELECT 'a' AS id, INTERVAL '1 day 2 seconds' AS x, 1 AS y"
    duckdb.sql(query).write_parquet(str(tmp_path / "t.parquet"))
    assert points(tmp_path / "t.parquet") == [("a", 86_402, 1)]


def test_a_named_index_is_a_column(tmp_path):
    plain = pd.DataFrame({"id": [0, 1], "x": [3, 4], "y": [5, 6]})
    counted = plain.drop(columns="id").rename_axis("id")
    for table in (plain.set_index(["id", "x"]), plain.set_index("id", drop=False), counted):
        table.to_parquet(tmp_path / "t.parquet")
        assert points(table) == points(tmp_path / "t.parquet") == [("0", 3, 5), ("1", 4, 6)]


@pytest.mark.parametrize("index", [["a", "b"], [1, 1], pd.Index([1, 2], name="plant")])
def test_an_index_that_may_hold_ids_is_not_one_series(index):
    with pytest.raises(InputError, match="no column 'id'"):
        RawTable(pd.DataFrame({"x": 1, "y": 2}, index), Reading(), ["x", "y"], ["id"])


def test_arrow_tables_of_any_make():
    table = pl.DataFrame(
        {"id": ["a", None], "x": [Decimal("1.1"), None], "y": [2, None], "z": [[1], [2]]}
    )
    coded = table.with_columns(pl.col("id").cast(pl.Categorical))
    for data in (table, coded, table.to_arrow(), pa.table(table).to_reader()):
        assert points(data) == [("a", 1.1, 2)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.Series([1.0]), "got Series; make it a table"),
        (pl.Series([1.0]), "got Series"),
        (pl.LazyFrame({"x": [1]}), "collect"),
        (np.ones((3, 3)), "got ndarray"),
        (pa.chunked_array([[1]]), "as a table"),
        (frame(y=[1])[["id", "x", "y", "y"]], "more than one column called 'y'"),
        (frame(y=[[1, 2]]), "row 1, column 'y'"),
        (frame(y=np.array([1j])), "row 1, column 'y'"),
        (frame(y=pd.to_datetime(["2020-01-01"])), "row 1, column 'y'"),
    ],
)
def test_what_is_no_table_of_numbers_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        points(data)


@pytest.mark.parametrize(
    ("trained", "categories", "later", "values"),
    [
        (["1,5", "NA", None], None, [2, "-999", None], [2, np.nan, np.nan]),
        (["b", "NA", None, "-999"], ["NA", "b"], ["b", "new", "", "NA"], [1, np.nan, np.nan, 0]),
        (["007", "1.50", "2"], ["007", "1.50", "2"], [2.0, 1.5, 7], [2, 1, np.nan]),
        ([True, False], ["false", "true"], ["TRUE", None], [1, np.nan]),
    ],
)
def test_covariates_are_numbers_or_categories(trained, categories, later, values):
    def column(cells):
        return RawTable(frame(y=cells), Reading(missing=["-999"]), ["x", "y"])["y"]

    covariate = Covariate.of("y", column(trained), np.zeros(len(trained), int))
    assert covariate.categories == categories
    np.testing.assert_equal(covariate.read(column(later)), values)


def test_a_word_among_a_covariates_numbers_is_named():
    column = RawTable(frame(y=["1", "2", "thre"]), Reading(), ["y"])["y"]
    with pytest.raises(InputError, match="row 3, column 'y': 'thre'"):
        Covariate.of("y", column, np.zeros(3, int))


def written(table, suffix=".csv"):
    write_table(table, file := io.BytesIO(), suffix)
    return file.getvalue()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_stays_text_in_a_spreadsheet(dtype):
    ids = pd.Series(["=1+1", "@a", "-2+3", "+cmd", "-5", "007", "<b>"], dtype=dtype)
    lines = written(pd.DataFrame({"=id": ids, "self": "a"})).decode().split()
    assert lines == [
        "'=id,self",
        "'=1+1,a",
        "'@a,a",
        "'-2+3,a",
        "'+cmd,a",
        "-5,a",
        "007,a",
        "<b>,a",
    ]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    "x",
    [
        pd.date_range("2021-03-27", periods=3, tz="Europe/London"),
        pd.period_range("2021-01", periods=3, freq="M"),
        pd.to_timedelta([-1, 0.5, 90], "h"),
    ],
)
def test_what_we_write_is_read_back(saved, x, suffix):
    table = frame(id=[7, "007", Decimal(10**20 + 1)], x=x)
    assert points(saved(written(table, suffix), f"t{suffix}")) == points(table)
