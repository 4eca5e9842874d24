"""One table gives one answer, whatever it comes in and however its rows are ordered."""

import datetime
import io
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import npcurr
from growth_curves import plants
from npcurr.cli import main

START = datetime.datetime(2020, 1, 1)
COLUMNS = ["plant", "date", "dose", "height"]


def trial(names, seed):
    frame = plants(names, seed)
    return frame.assign(date=START + pd.to_timedelta(frame.day, "D"), dose=frame.day % 4 / 2)[
        COLUMNS
    ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return npcurr.train(
        data=trial(list(range(30)), 0),
        id="plant",
        x=["date", "dose"],
        y="height",
        missing=-999,
        model="cnp",
        width=16,
        depth=1,
        steps=4,
        folds=2,
        batch_size=8,
        devices=1,
        out=tmp_path_factory.mktemp("trial"),
        progress=False,
        report=False,
    )


@pytest.fixture(scope="module")
def model(run):
    return npcurr.load(run)


def in_file(write, suffix):
    def save(frame, path):
        write(frame, path.with_suffix(suffix), index=False)
        return path.with_suffix(suffix)

    return save


def as_workbook(frame, path, index):
    # A workbook's numbers have 15 digits, so people keep longer ids as text.
    is_long = isinstance(frame.plant.iloc[0], Decimal)
    (frame.astype({"plant": str}) if is_long else frame).to_excel(path, index=index)


CONTAINERS = {
    "csv": in_file(pd.DataFrame.to_csv, ".csv"),
    "parquet": in_file(pd.DataFrame.to_parquet, ".parquet"),
    "workbook": in_file(as_workbook, ".xlsx"),
    "object": lambda frame, _: frame.astype(object),
    "categorical": lambda frame, _: frame.astype("category"),
    "nullable": lambda frame, _: frame.convert_dtypes(),
    "indexed": lambda frame, _: frame.set_index(["plant", "date"]),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame, preserve_index=False),
}
IDS = [
    st.sampled_from(["007", "7", "NA", "null", "1.1", "1.10", "é", 'a,"b"', "plant", "<b>"]),
    st.integers(-5, 10**12),
    st.integers(-9, 9).map(lambda number: number / 2),
    st.integers(0, 9).map(lambda number: Decimal(10**19 + number)),
    st.integers(0, 9).map(lambda days: START + datetime.timedelta(days)),
]


@st.composite
def tables(draw):
    """A context and the wanted rows, and each again in another order."""
    ids = st.sampled_from(draw(st.lists(draw(st.sampled_from(IDS)), min_size=1, max_size=3)))
    dates = st.integers(0, 240).map(lambda steps: START + datetime.timedelta(hours=6 * steps))
    doses = st.integers(0, 1500).map(lambda number: number / 1000)
    heights = st.integers(0, 9000).map(lambda number: number / 100) | st.just(np.nan)
    context = draw(st.lists(st.tuples(ids, dates, doses, heights), min_size=1, max_size=4))
    at = draw(st.lists(st.tuples(ids, dates, doses), min_size=1, max_size=4))
    frames = pd.DataFrame(context, columns=COLUMNS), pd.DataFrame(at, columns=COLUMNS[:3])
    return frames, [frame.iloc[draw(st.permutations(frame.index.tolist()))] for frame in frames]


@pytest.mark.slow
@settings(max_examples=15, phases=[Phase.generate])
@given(tables(), st.permutations(list(CONTAINERS)))
def test_every_container_gives_the_same_predictions(model, tables, partners):
    (context, at), (other_context, other_at) = tables
    expected = model.predict_table(context, at).loc[other_at.index]
    assert np.isfinite(expected.height_mean).all()
    with tempfile.TemporaryDirectory() as folder:
        for of_context, of_at in zip(partners, CONTAINERS, strict=True):
            found = model.predict_table(
                CONTAINERS[of_context](other_context, Path(folder, "context")),
                wanted := CONTAINERS[of_at](other_at, Path(folder, "at")),
            )
            np.testing.assert_allclose(
                found.iloc[:, 3:].astype(float), expected.iloc[:, 3:].astype(float), rtol=1e-5
            )
            as_given = other_at
            if of_at == "csv":
                as_given = pd.read_csv(wanted, dtype=str, keep_default_na=False)
            elif of_at == "workbook":
                as_given = pd.read_excel(
                    wanted, engine="openpyxl", dtype=object, keep_default_na=False
                )
            assert found[COLUMNS[:3]].to_numpy().tolist() == as_given.to_numpy().tolist()


def test_ids_meet_by_value_and_those_without_context_are_named(model, caplog):
    context = trial(["1.50", "1e+05", "007"], 1)
    at = context[COLUMNS[:3]].drop_duplicates("plant")
    expected = model.predict_table(context, at).height_mean.tolist()
    found = model.predict_table(context, at.assign(plant=[1.5, 100_000, 7])).height_mean.tolist()
    assert found[:2] == expected[:2] and found[2] != expected[2]
    assert "1 of 3 series have no context" in caplog.text and ": '7'" in caplog.text
    with pytest.raises(npcurr.InputError, match=r"1.1 and 1.10, which .* cannot tell apart"):
        model.predict_table(trial(["1.1", "1.10"], 1), at.assign(plant=1.1))


ROW = trial(["a"], 1)[:2].reset_index(drop=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"at": ROW.assign(dose=[1, 1e30])}, "row 2, column 'dose'.*too far"),
        ({"context": ROW.assign(dose=[1, -1e30])}, "row 2, column 'dose'.*too far"),
        ({"context": ROW.assign(height=[np.nan, 1e300])}, "row 2, column 'height'"),
        ({"context": ROW.assign(height=[1, 9.97e36])}, "row 2, column 'height'.*--missing"),
        ({"at": ROW.reindex([0, 5])}, "row 2.*cannot be predicted at"),
        ({"context": ROW.height}, "got Series"),
        ({"context": "-", "at": "-"}, "only one"),
        *(({"quantiles": wrong}, "quantiles must be a list") for wrong in (0.5, "0.5", [50], None)),
        *(({"at": None, "grid": wrong}, "grid must be a whole") for wrong in (2.5, "3", 0, True)),
    ],
)
def test_what_cannot_be_predicted_is_refused_in_one_line(model, arguments, message):
    with pytest.raises(npcurr.InputError, match=message):
        model.predict_table(**{"context": ROW, "at": ROW} | arguments)


def test_the_farthest_values_allowed_have_finite_predictions(model):
    found = model.predict_table(ROW.assign(height=[1, 5e7], dose=[1, 1e6]), ROW.assign(dose=-1e6))
    assert np.isfinite(found.height_std).all() and found.extrapolated.all()


def test_empty_tables(model, saved):
    assert model.predict_table(ROW, saved("plant,date,dose\n")).shape == (0, 9)
    alone = model.predict_table(saved("plant,date,dose,height\n"), ROW)
    assert alone.equals(model.predict_table(ROW[:0], ROW))


@pytest.mark.slow
def test_evaluate_leaves_out_the_series_of_training(run, caplog):
    own = trial(list(range(30)), 0).sample(frac=1, random_state=0)
    np.testing.assert_equal(npcurr.evaluate(run, data=own), nan_for_none(run.summary["comparison"]))
    new = trial([f"new {n}" for n in range(5)], 1)
    found = npcurr.evaluate(run, data=pd.concat([own, new]))
    assert "left out 30 series that the model was trained on, and scored 5" in caplog.text
    np.testing.assert_equal(found, npcurr.evaluate(run, data=new))
    with pytest.raises(npcurr.InputError, match="trained on every series"):
        npcurr.evaluate(run, data=own[own.plant > 0])


def nan_for_none(rows):
    return {
        name: {k: np.nan if v is None else v for k, v in row.items()} for name, row in rows.items()
    }


def test_the_command_reads_standard_input_with_the_codes_of_training(
    run, model, saved, monkeypatch, capsys
):
    coded = pd.concat([ROW, ROW.assign(height=[-999, -1])]).to_csv(index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(coded.encode())))
    at = saved(ROW.to_csv(index=False))
    main(
        [
            "predict",
            str(run.path),
            "--context",
            "-",
            "--at",
            str(at),
            "--out=-",
            "--missing",
            "-1",
            "BQL",
        ]
    )
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(found.height_mean, model.predict_table(ROW, ROW).height_mean)


@pytest.mark.parametrize(
    "flag", ["--out=a.csv", "--out=~/soft.csv", "--out=hard.csv", "--plot=~/a.png"]
)
def test_an_input_is_never_overwritten(run, saved, tmp_path, monkeypatch, capsys, flag):
    path = saved(text := ROW.to_csv(index=False), "a.csv")
    for name in ("soft.csv", "a.png"):
        (tmp_path / name).symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(["predict", str(run.path), "--context=~/a.csv", "--at=~/a.csv", flag])
    assert "is an input" in capsys.readouterr().err and path.read_bytes() == text.encode()
