"""From a table to predictions."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import npcurr
from growth_curves import plants
from npcurr.cli import main
from npcurr.experiments.runs.results import Summary
from plugins import Interrupting
from small_runs import outcome

OPTIONS = {
    "id": "plant",
    "x": "day",
    "y": ["height", "mass"],
    "model": "cnp",
    "width": 16,
    "depth": 1,
    "steps": 96,
    "folds": 2,
    "augment": 0.2,
    "batch_size": 8,
    "devices": 1,
    "eval_every": 48,
    "strategy": "plugins:Interrupting+screenernet",
    "progress": False,
}
START = pd.Timestamp("2020-01-01")


def table(names, seed):
    """Dates as x, and a second output near 1e9 that is often missing."""
    frame = plants(names, seed)
    mass = (1e9 + frame.height / 100).where(frame.day % 3 > 0)
    return frame.assign(day=START + pd.to_timedelta(frame.day, "D"), mass=mass)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    frame = table([f"{number:03}" for number in range(60)], seed=0)
    awkward = [
        frame[:1].assign(plant="single"),
        frame[:6].assign(plant="flat", height=20.0),
        frame[:2],
    ]
    path = tmp_path_factory.mktemp("data") / "growth.csv"
    pd.concat([frame, *awkward]).sample(frac=1, random_state=0).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(file, tmp_path_factory):
    return npcurr.train(data=file, out=tmp_path_factory.mktemp("table"), **OPTIONS)


def test_a_table_of_a_similar_shape_compiles_nothing(run, compilations):
    frame = table([f"{number:03}" for number in range(45)], seed=3)
    frame = frame.assign(day=frame.day.dt.floor("2D"), height=5 * frame.height)
    with compilations() as compiled:
        model = npcurr.fit(data=frame, **OPTIONS | {"steps": 80})
    knots = model.predictor.constants["knots"]
    assert not compiled and len(np.unique(knots)) < 40 < knots.size


def test_training_ends_with_a_comparison_that_evaluate_repeats(run, file, capsys):
    rows = run.summary["comparison"]
    scores = {
        name: rows[f"height | 3 points | {name}"]
        for name in ("model", "interpolation", "mean curve")
    }
    assert scores["model"]["rmse"] < 0.8 * min(
        scores[name]["rmse"] for name in ("interpolation", "mean curve")
    )
    assert scores["model"]["coverage_90"] > 0.75 and scores["interpolation"]["nll"] is None
    assert rows["mass | mixed | model"]["rmse"] < 0.2
    assert npcurr.evaluate(run)["mass | mixed | model"] == rows["mass | mixed | model"]
    main(["evaluate", str(run.path), "--data", str(file)])
    verdict = Summary.from_json(run.summary).comparison.verdicts[0]
    assert str(verdict).startswith("height, forecasting, on 61 held-out series: ")
    assert str(verdict) in capsys.readouterr().out


def test_predict_answers_each_row_in_order(run, tmp_path, capsys):
    context = table(["007", "NA", "giant"], seed=1)
    context.loc[context.plant == "giant", "height"] *= 10
    context.to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "at.csv").write_text(
        "Day,plant\n2020-02-01,NA\n2020/01/05,007\n\n2020-02-01,=1+1\n"
        "2021-01-01,007\n2020-02-01,giant\n2020-02-01,NA\n"
    )
    command = ["predict", str(run.path), f"--context={tmp_path}/new.csv", f"--at={tmp_path}/at.csv"]
    main([*command, f"--out={tmp_path}/out.csv", f"--plot={tmp_path}/out.png"])
    found = pd.read_csv(tmp_path / "out.csv", dtype={"plant": str}, keep_default_na=False)
    assert found.plant.tolist() == ["NA", "007", "'=1+1", "007", "giant", "NA"]
    assert found.Day[1] == "2020/01/05"
    assert found.extrapolated.tolist() == [False, False, False, True, True, False]
    assert found.columns[2:7].tolist() == [
        f"height_{name}" for name in ("mean", "std", "q05", "q50", "q95")
    ]
    assert (tmp_path / "out.png").stat().st_size

    model, day = npcurr.load(run), [np.datetime64("2020-02-01")]
    known = context[context.plant == "NA"]
    for row, expected in [
        (0, model.predict(known.day, known[["height", "mass"]], day)),
        (2, model.predict([], [], day)),
    ]:
        np.testing.assert_allclose(
            found.loc[row, ["height_mean", "mass_mean"]].astype(float),
            expected.mean[0],
            atol=1e-3,
            rtol=0,
        )
    assert found.height_std[2] > 2 * found.height_std[0]
    with pytest.raises(SystemExit):
        main([*command, f"--out={tmp_path}/new.csv"])
    assert "is an input" in capsys.readouterr().err


def test_a_misspelt_id_is_not_read_as_one_series(run):
    model, context = npcurr.load(run), table(["a", "b"], seed=1)
    with pytest.raises(npcurr.InputError, match="did you mean 'plants'"):
        model.predict_table(context.rename(columns={"plant": "plants"}), grid=3)
    at = context[["day"]].iloc[[4, 2]]
    assert model.predict_table(context[:3].drop(columns="plant"), at)[["day"]].equals(at)


def test_a_grid_over_frames_with_series_of_any_length(run):
    long = pd.DataFrame(
        {
            "plant": 7,
            "day": pd.date_range(START, periods=200, freq="7h"),
            "height": 30.0,
            "mass": np.nan,
        }
    )
    found = npcurr.load(run).predict_table(
        pd.concat([long, long[:1].assign(plant=3)]), grid=150, quantiles=[0.025]
    )
    assert found.plant.tolist() == [3] * 150 + [7] * 150
    assert (found.day.min(), found.day.max()) == (START, START + pd.Timedelta(days=60))
    np.testing.assert_allclose(found.height_mean[160:280], 30, atol=3)
    assert (found["height_q2.5"] < found.height_mean).all()


@pytest.mark.slow
def test_resuming_needs_the_same_table(run, file, tmp_path):
    copy, Interrupting.countdown = shutil.copy(file, tmp_path), 3
    with pytest.raises(npcurr.Interrupted):
        npcurr.train(data=copy, out=tmp_path / "run", **OPTIONS)
    with open(copy, "a") as changed:  # noqa: PTH123
        changed.write("001,2020-01-09,5,\n")
    with pytest.raises(npcurr.InputError, match="has changed since the run began"):
        npcurr.resume(tmp_path / "run")
    frame = pd.read_csv(io.BytesIO(file.read_bytes()), dtype=str)
    np.testing.assert_equal(
        outcome(npcurr.resume(tmp_path / "run", data=frame, progress=False)), outcome(run)
    )


@pytest.mark.slow
def test_windows_of_one_long_series_on_a_log_scale(tmp_path):
    hours = np.arange(40 * 12)
    level = np.repeat(np.random.default_rng(0).normal(size=40), 12)
    level += np.random.default_rng(1).normal(0, 0.02, len(level))
    frame = pd.DataFrame({"t": hours, "v": 1e-9 * np.exp(level + np.sin(hours * np.pi / 6))})
    options = OPTIONS | {
        "id": None,
        "augment": 0,
        "x": "t",
        "y": "v",
        "steps": 20,
        "strategy": "regret",
        "model": "plugins:ContextMean",
    }
    model = npcurr.load(npcurr.train(data=frame, window=12, log_y=True, out=tmp_path, **options))
    found = model.predict_table(
        pd.DataFrame({"t": [1200], "v": [2e-9]}), pd.DataFrame({"t": [1203, 1215]})
    )
    assert found.v_mean[0] == pytest.approx(2e-9 * np.e, rel=0.05)
    assert found.v_std[1] > 10 * found.v_std[0] > 0
    starts = pd.read_csv(tmp_path / "tasks.csv")["t from"]
    assert starts.is_unique and (starts % 12 == 0).all()
    assert f"{len(starts)} learnable" in (tmp_path / "report.html").read_text()
