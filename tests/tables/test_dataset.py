"""Splitting a table, and knowing it again."""

import numpy as np
import pandas as pd
import pytest

import npcurr
from npcurr import InputError
from npcurr.tables.cells.times import Kind
from npcurr.tables.dataset import as_fingerprinted, read_by_schema
from npcurr.tables.schema import Schema
from npcurr.tables.seen import Seen
from npcurr.tables.series import Series
from small_tables import as_table, dataset, long_table, options, schema_and_rows


def test_the_order_of_rows_changes_nothing_but_the_groups_do():
    found = dataset(long_table(), group=["group"])
    shuffled = long_table().sample(frac=1, random_state=0)
    assert dataset(shuffled, group=["group"]).fingerprint == found.fingerprint
    assert dataset(long_table()).fingerprint != found.fingerprint


def with_typing_errors(column):
    frame = long_table()
    frame.loc[[5, 54, 65], column] = [1048, 1049, -999]
    return frame


@pytest.mark.parametrize("column", ["x", "y"])
def test_far_values_are_kept_and_named_by_row(caplog, column):
    frame = with_typing_errors(column)
    kept = getattr(dataset(frame).series, column)
    assert sorted(kept.ravel()) == sorted(frame[column])
    assert f"kept 3 value(s) of {column!r}" in caplog.text and "--missing" in caplog.text
    assert all(f"in data row {row}" in caplog.text for row in (6, 55, 66))


def test_a_frequent_code_is_named_and_a_long_tail_is_not(caplog):
    dataset(long_table().assign(y=lambda frame: np.exp(frame.y / 2)))
    assert not caplog.text
    dataset(long_table().assign(y=lambda frame: frame.y.where(frame.x > 0, -999)))
    assert "kept 40 value(s)" in caplog.text


@pytest.mark.parametrize(
    ("frame", "given", "message"),
    [
        (long_table(1), {}, "learns from many.*--window"),
        (long_table(), {"group": ["x"]}, "more than one group"),
        (long_table(12), {"group": ["group"]}, "3 groups"),
        (long_table().assign(y=np.nan), {}, "no row with both"),
        (long_table()[:0], {}, "no row with both"),
        (long_table().assign(x=[1e30, *range(199)]), {}, "row 1, column 'x'.*too far"),
        (long_table().assign(y_mean=1), {"x": ["y_mean"]}, "'y_mean' has the name of"),
    ],
)
def test_tables_that_cannot_be_learnt_are_refused(frame, given, message):
    with pytest.raises(InputError, match=message):
        dataset(frame, **given)


def test_large_values_throughout_are_no_error():
    assert dataset(long_table().assign(x=lambda frame: frame.x * 1e30)).series.x.max() == 4e30


LONDON = pd.DataFrame(
    {"id": 1.0, "x": pd.date_range("2021-03-20", periods=99, freq="5h", tz="Europe/London"), "y": 1}
)


@pytest.mark.parametrize(
    ("frame", "dates", "window", "fingerprint"),
    [
        (
            with_typing_errors("x"),
            False,
            None,
            "853c9b79cb5bfafac1ae0e1c-0e2a5ca1ea0423731f164d39-2e567da7b7cedd11291f4eae",
        ),
        (
            with_typing_errors("y"),
            False,
            None,
            "8c7780dacdbfd16bbeef6ab5-0e2a5ca1ea0423731f164d39-2e567da7b7cedd11291f4eae",
        ),
        (
            LONDON,
            True,
            86_400.0,
            "d395a9c019a5ae7dba339fda-8f2d5ad015e8b763a5d3518f-da37895edec3fb54a6080b4f",
        ),
    ],
)
def test_a_table_of_format_1_is_known_again(frame, dates, window, fingerprint):
    """Release 0.1 gave these fingerprints: it blanked far values, and cut days at UTC midnight."""
    schema = Schema(["id"], ["x"], ["y"], [Kind("time" if dates else "quantity")], window)
    found = as_fingerprinted(read_by_schema(frame, *options(decimal="."), schema), fingerprint)
    assert found.fingerprint == fingerprint
    assert as_fingerprinted(read_by_schema(frame[1:], *options(), schema), fingerprint) is None


@pytest.mark.parametrize(
    ("change", "count"),
    [
        (lambda frame: frame.sample(frac=1, random_state=0), 40),
        (lambda frame: frame[frame.x < 3], 40),
        (lambda frame: pd.concat([frame, frame.assign(x=frame.x + 5)]), 40),
        (lambda frame: frame.assign(id="new " + frame.id), 40),
        (lambda frame: frame.assign(y=np.nextafter(frame.y, 99)), 40),
        # Another study with the same ids, and the same first values.
        (lambda frame: frame.assign(y=frame.y + frame.x), 0),
    ],
)
def test_the_series_of_training_are_recognised(change, count):
    split = dataset(long_table())
    _, rows = schema_and_rows(change(long_table()))
    assert Seen.of(split).among(Series.of(rows), rows.keys).sum() == count


def test_counts_that_agree_by_chance_are_not_those_of_training():
    rng = np.random.default_rng(0)
    first, second = (dataset(as_table(rng.poisson(0.3, (200, 30)))) for _ in range(2))
    assert Seen.of(first).among(first.series, first.keys).all()
    assert not Seen.of(first).among(second.series, second.keys).any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"strategy": "genetic"}, "family's parameters"),
        ({"tasks": "noisy"}, "not both"),
        ({"y": "x"}, "more than once"),
        ({"covariates": "y"}, "more than once"),
        ({"y_range": [1, 0]}, "a least value and a greater"),
        ({"y_range": [0, 10]}, "runs from 0 to 39.04, outside"),
        ({"folds": 1}, "folds"),
    ],
)
def test_settings_that_do_not_suit_a_table_are_refused(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        npcurr.train(data=long_table(), out=tmp_path, **{"id": "id", "x": "x", "y": "y"} | given)
