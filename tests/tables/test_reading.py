"""Files as people save them."""

import gzip
import io
import sys

import numpy as np
import openpyxl
import pytest

from npcurr import InputError
from npcurr.tables.dataset import open_table
from small_tables import CLEAN, options, points, schema_and_rows

POINTS = [("007", 1, 1234.5), ("NA", 2, 2.5), ("#é", 3, -3), ("007", 4, 4)]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NOTED = CLEAN.replace("\n", ",fine\n")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        *((CLEAN.replace(",", mark), {}) for mark in ("\t", ";", "|", " , ")),
        (CLEAN.replace(",", " "), {"separator": " "}),
        pytest.param(NOTED.replace("2.5,fine", "2.5," + "z" * 200_000), {}, id="a long cell"),
        (CLEAN.replace(",", "::"), {"separator": "::"}),
        (CLEAN.replace(",", "\t"), {"separator": r"\t"}),
        (EUROPEAN, {}),
        (EUROPEAN, {"decimal": ","}),
        (EUROPEAN.replace("1234", "1.234"), {}),
        (EUROPEAN.replace("1234", "1\u202f234"), {}),
        (EUROPEAN.replace("1234", "1.234"), {"decimal": ",", "thousands": "."}),
        (CLEAN.replace("1234.5", '"1,234.5"'), {}),
        (CLEAN.replace("1234.5", "1'234.5").replace("-3", "−3").replace("2.5", "２.５"), {}),
        (CLEAN.replace("1234.5", "$1234.5").replace("-3", "3-"), {}),
        (CLEAN.replace("y", "Y cm").replace("2.5", "2.5 cm"), {"y": ["y_cm"]}),
        (CLEAN.replace("y", "PM2.5").replace("1234.5", "$1234.5"), {"y": ["PM2.5"]}),
        (CLEAN.replace("\n#", "\nid,x,y\n#").replace(",", ", "), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", "\r\n", 2).rstrip(), {}),
        (CLEAN.replace("\n", "\n\n   \n") + ",,\n", {}),
        (CLEAN.replace("\n", ",\n").replace("y,", "y"), {}),
        ("Measurements\n\n" + CLEAN, {}),
        ("Trial 2; x, spring,,\n,,\n" + CLEAN, {}),
        ("1,2,3\n" + CLEAN, {"skip_rows": 1}),
        ("```csv\n" + CLEAN + "# checked on 1 May 2020\n```\n", {}),
        (CLEAN.replace("y\n", "y\n,days,kg/m2\n") + "Total,10,1238\n", {}),
        (CLEAN.replace("\n#", "\n\ufeffid,x,y\n#"), {}),
        (NOTED.replace("2.5,fine", '2.5,"two\n\nlines, ""quoted"""'), {}),
        (NOTED.replace("2.5,fine", '2.5,5" pot'), {}),
        (CLEAN.replace("id,x,y", "ID, X ,Y"), {}),
        (NOTED.replace("y,fine", "y,Y"), {}),
        (NOTED.replace("fine", "5 €").encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (("\ufeff" + CLEAN).encode("utf-16-be"), {"encoding": "utf-16"}),
        (("\ufeff" + CLEAN).encode("utf-16-be"), {"encoding": "UTF-16BE"}),
        (CLEAN.encode("gb18030"), {"encoding": "gb18030"}),
        (CLEAN + "a,5,-999.0\na,-999,1\na,6,bql\na,7,NA\n", {"missing": ["-999", "BQL"]}),
    ],
)
def test_other_spellings_give_the_clean_result(saved, content, options):
    assert points(saved(content), **options) == POINTS


def test_standard_input_and_packed_files(saved, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert points("-") == points(saved(gzip.compress(CLEAN.encode()), "t.csv.gz")) == POINTS


def test_a_long_file_is_read_to_its_end(saved):
    body = "".join(f"a,{x},1\n" + "\n" * (x % 1000 == 0) for x in range(150_000))
    _, rows = schema_and_rows(saved(f"id,x,y\n{body}b,0,2.6\n"))
    assert (len(rows.x), rows.y[-1, 0], rows.numbers[-1]) == (150_001, 2.6, 150_151)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("2.5", '"1,234"'), {}, "row 2, column 'y': '1,234'.*--decimal and --thou"),
        ("id;x;y\na;1;1,234\na;2;2,345\n", {}, "more than one number"),
        ("id;x;y\na;1;987\na;2;1.234\n", {}, "row 2.*more than one number"),
        ("id;x;y\na;1;1.234\na;2;2,5\n", {}, "row 1.*--decimal and --thousands"),
        ("id\tx\ty\na\t1,5\t1.234\n", {}, "column 'y'.*more than one number"),
        (CLEAN, {"decimal": ","}, "row 1, column 'y': '1234.5'"),
        (CLEAN.replace("2.5", '"2,5"'), {"thousands": ","}, "'2,5' is not a finite number"),
        *(
            (CLEAN.replace("2.5", cell), {}, "row 2, column 'y'.* is not a finite number")
            for cell in ("high", "inf", "1e999", "2020_01", "0x10", "10²", "(5)", "5%", "5 mm")
        ),
        (CLEAN.replace("2.5", "<0.5"), {}, "--missing '<0.5'.*biases predictions upward"),
        (CLEAN.replace("2.5", "1e300"), {}, "row 2, column 'y': '1e300' is too large"),
        (CLEAN.replace("\nNA", "\n\n"), {}, "row 3, column 'id': an empty value is no id"),
        (CLEAN.encode("cp1252"), {}, "--encoding, such as cp1252"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN, {"encoding": "base64"}, "unknown encoding"),
        (CLEAN.replace("id,x,y", "id,x,yy"), {}, "no column 'y'; did you mean 'yy'"),
        ("id,x,y,y\na,1,2,3\n", {}, "more than one column called 'y'"),
        (CLEAN, {"log_y": True}, "row 3.*not positive"),
        (CLEAN, {"window": "2d"}, "window must be a positive number"),
        ("", {}, "is empty"),
        # Each of these could lose rows, or shift cells, without a word.
        (CLEAN + NOTED, {}, "row 5: 'id,x,y,fine' has 4 cells.*second table"),
        (CLEAN + "y,x,id\n1,2,3\n", {}, "row 5, column 'x'"),
        (CLEAN + EUROPEAN, {}, "row 6: '007;1;1234,5' has 2 cells"),
        ("a,1,2\n" + CLEAN, {}, "line 1 looks like data.*--skip-rows 1"),
        (CLEAN.replace("2.5", "2,5"), {}, "row 2: 'NA,2,2,5' has 4 cells"),
        (CLEAN.replace("2.5", "2" + ",5" * 9), {}, "data row 2"),
        (NOTED.replace("NA,2,", "NA,"), {}, "row 2.* has 3 cells"),
        (NOTED.replace("2.5,fine", '2.5,"fine'), {}, "row 2.*quote"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        points(saved(content), **options)


def test_whatever_is_left_out_is_counted(saved, caplog):
    text = f"Title\n{CLEAN}007,5,\n007,6,NA\n007,,1\nSource: us\n"
    assert points(saved(text)) == POINTS
    for phrase in (
        "2 missing value(s) of y",
        "1 rows with a missing x",
        "1 line(s) above",
        "Source",
    ):
        assert phrase in caplog.text


def test_a_missing_code_with_a_comma_stands_for_one_number(saved):
    table = saved('id,x,y\na,1,"9,999"\na,2,9.999\na,3,"1,234.5"\na,4,-9.5\n')
    assert points(table, missing=["9,999", "-9,5"]) == [("a", 2, 9.999), ("a", 3, 1234.5)]


def test_decimal_commas_in_training_make_a_later_point_ambiguous(saved):
    later = saved("id;x;y\na;1;1.504\na;2;1.530\n", "later.csv")
    plain, european = (schema_and_rows(saved(text))[0] for text in (CLEAN, EUROPEAN))
    assert plain.rows(open_table(later, *options())).y[0] == 1.504
    assert european.rows(open_table(later, *options(thousands="."))).y[0] == 1504
    with pytest.raises(InputError, match="more than one number"):
        european.rows(open_table(later, *options()))


def test_a_series_called_total_is_data(saved):
    assert points(saved(CLEAN + "Total,4,1238\n"))[-1] == ("Total", 4, 1238)


def test_ids_that_look_alike_stay_apart_and_are_named(saved, caplog):
    ids = ["Fern", "fern", "1.1", "1.10", "7", "007"]
    assert [row[0] for row in points(saved("id,x,y\n" + ",1,1\n".join([*ids, ""])))] == ids
    assert "'Fern' and 'fern'" in caplog.text


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("title_rows", {}, [2.1, 2.2]),
        ("mixed_line_ends", {}, [2.1, 2.2]),
        ("spaces_only_line", {}, [2.1, 2.2]),
        ("decimal_commas", {}, [2.1, 2.25]),
        ("windows_1252", {"encoding": "cp1252"}, [2.1, 2.2]),
        ("below_limit", {"missing": ["<0.5", "BQL"]}, [2.2]),
    ],
)
def test_the_shared_cases(shared_file, name, options, expected):
    found = points(
        shared_file(f"cases/{name}.csv"), id=["plant"], x=["day"], y=["height"], **options
    )
    np.testing.assert_equal([row[2] for row in found], expected)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    path, header = tmp_path / "book.XLSX", [None, "id", "x", "y"]
    rows = [["Trial"], [], header, [None, 7, 1, 1.234], [None, None, "2", "2,5"]]
    book = workbook(path, notes=[["x", "is the day"]], data=rows)
    book["data"].merge_cells("B4:B5")
    book.save(path)
    assert points(path) == [("7", 1, 1.234), ("7", 2, 2.5)]

    book = workbook(path, data=[header, [None, None, None, "(cm)"], *[[None, "a", 1, 2]] * 2])
    for cells in ("B1:B2", "C1:C2"):
        book["data"].merge_cells(cells)
    book.save(path)
    assert points(path) == [("a", 1, 2)] * 2

    workbook(path, spring=[header], autumn=[header, [None, "a", 1, 2]])
    with pytest.raises(InputError, match="'spring', 'autumn'; choose one with --sheet"):
        points(path)
    with pytest.raises(InputError, match="no sheet 'fall'"):
        points(path, sheet="fall")
    assert points(path, sheet="Autumn") == [("a", 1, 2)]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_is_refused(saved, name):
    with pytest.raises(InputError, match="cannot read"):
        points(saved(CLEAN, name))
