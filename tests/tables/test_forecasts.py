"""Trained models of tables with covariates, and of long series."""

import io

import jax
import numpy as np
import pandas as pd
import pytest

import npcurr
from npcurr.cli import main
from small_tables import as_table

SMALL = {"id": "id", "x": "x", "folds": 2, "batch_size": 8, "devices": 1, "progress": False}


def trial(count, seed):
    """The arm and the dose matter, and `on` does not."""
    rng = np.random.default_rng(seed)
    table = as_table(rng.normal(0, 0.1, (count, 6)) + rng.normal(0, 0.1, (count, 1)))
    table["arm"], table["on"] = np.where(table.id % 2, "drug", "NA"), rng.random(len(table)) < 0.5
    table["dose"] = rng.choice([-1, 1], len(table))
    effects = 3 * (table.id % 2) + 1.5 * table.dose
    return table.assign(y=(table.y + 1.5 + effects).clip(0))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = trial(80, 0)
    table.loc[7, ["y", "dose"]] = 1048, np.nan
    options = {"covariates": ["arm", "dose", "on"], "strategy": "regret", "learning_rate": 0.01}
    folder = tmp_path_factory.mktemp("trial")
    return npcurr.train(data=table, y="y", steps=192, out=folder, report=False, **SMALL, **options)


@pytest.fixture(scope="module")
def model(run):
    return npcurr.load(run)


NEW = trial(20, 1)
CONTEXT, WANTED = NEW[NEW.x < 2], NEW[NEW.x >= 2]


@pytest.mark.slow
def test_the_networks_learn_what_the_population_model_cannot():
    def folded(count, seed):
        """Later points are the size of the first, which no linear rule can tell from it."""
        rng = np.random.default_rng(seed)
        first = rng.uniform(-2, 2, (count, 1))
        return as_table(
            np.hstack([first, abs(first), abs(first)]) + rng.normal(0, 0.05, (count, 3))
        )

    model = npcurr.fit(data=folded(300, 0), y="y", steps=480, learning_rate=0.01, **SMALL)
    new = folded(50, 1)
    context, wanted = new[new.x == 0], new[new.x > 0]
    error = (model.predict_table(context, wanted).y_q50 - wanted.y).abs().mean()
    assert error < 0.5 * (wanted.y - wanted.y.median()).abs().mean()


def test_covariates_are_learnt_beside_a_wild_value(run, model):
    found = model.predict_table(CONTEXT, WANTED)
    assert (found.y_q50 - WANTED.y).abs().mean() < 0.15
    assert found.eval("y_q95 - y_q05").max() < 1
    assert [verdict["context"] for verdict in run.summary["verdicts"]] == [
        "forecasting",
        "filling in",
    ]


def test_one_wild_value_does_not_capture_the_curriculum(run):
    draws = pd.read_csv(run.path / "tasks.csv").set_index("id").draws
    assert draws[1] < 3 * draws.mean()


def test_no_quantile_is_negative_and_a_negative_context_is_flagged(model):
    context = CONTEXT.assign(y=CONTEXT.y.mask(CONTEXT.id == 0, -0.01))
    found = model.predict_table(context, WANTED, quantiles=[1e-6, 0.3], above=[-1, 0, 2.5])
    assert found["y_q0.0001"].min() == 0 and (found["y_above_-1"] == 1).all()
    assert (
        found.y_above_0.min() < 0.9 and ((found["y_above_2.5"] > 0.7) == (found.y_q30 > 2.5)).all()
    )
    assert found.extrapolated.tolist() == (WANTED.id == 0).tolist()


def test_an_unknown_covariate_widens_the_prediction_and_is_counted(model, caplog):
    nothing, one = CONTEXT[:0], WANTED[WANTED.id == 1]

    def width(wanted):
        return model.predict_table(nothing, wanted).eval("y_q95 - y_q05")

    for change in ({"arm": "new"}, {"arm": None}, {"dose": np.nan}):
        assert (width(one.assign(**change)) / width(one)).mean() > 1.3
    assert "'arm' is missing, or a category that training lacked, in 4 of 4 rows" in caplog.text
    with pytest.raises(npcurr.InputError, match="did you mean 'doses'"):
        model.predict_table(CONTEXT, WANTED.rename(columns={"dose": "doses"}))


@pytest.mark.slow
def test_windows_share_what_is_fixed_for_their_series_and_are_scored_together():
    rng = np.random.default_rng(0)
    table = as_table(rng.normal(0, 0.3, (20, 12)) + 10 + 20 * (np.arange(20)[:, None] % 2))
    table = table.assign(arm=np.where(table.id % 2, "drug", "none"), batch=table.x // 4)
    table.loc[table.x > 0, "arm"] = None
    options = {"covariates": ["arm", "batch"], "window": 4, "steps": 4, **SMALL}
    model = npcurr.fit(data=table[table.id < 10], y="y", **options)
    assert [one.spans_windows for one in model.schema.covariates] == [True, False]
    found = model.predict_table(table[table.id.isin([10, 11]) & (table.x < 4)], horizon=2)
    np.testing.assert_allclose(found.y_q50, [10, 10, 30, 30], atol=1)
    verdict = model.score_table(table[table.id >= 10]).verdicts[0]
    assert verdict.evidence == "30 held-out series in 10 groups"


def test_a_plot_of_no_rows_is_left_out(model, tmp_path, caplog):
    assert model.predict_table(CONTEXT, fill=True, plot=tmp_path / "none.png").empty
    assert "was not drawn" in caplog.text and not any(tmp_path.iterdir())


def test_a_fixed_covariate_may_stand_in_either_table(model):
    expected = model.predict_table(CONTEXT, WANTED).y_mean
    assert model.predict_table(CONTEXT, WANTED.drop(columns="arm")).y_mean.equals(expected)
    assert model.predict_table(CONTEXT.drop(columns="arm"), WANTED).y_mean.equals(expected)
    by_arm = model.predict_table(CONTEXT, grid=3).groupby(lambda row: row // 3 % 2).y_q50.mean()
    assert by_arm[1] - by_arm[0] == pytest.approx(3, abs=0.7)


def test_the_command_fills_empty_cells_and_goes_on_from_the_last(
    run, model, saved, capsys, tmp_path
):
    path = saved(NEW.assign(y=NEW.y.where(NEW.x < 2)).to_csv(index=False))
    command = ["predict", str(run.path), "--context", str(path)]
    main([*command, "--fill", "--above", "2", "-1", "--plot", str(tmp_path / "a.png")])
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(found.y_mean, model.predict_table(CONTEXT, WANTED).y_mean, atol=1e-4)
    assert {"y_above_2", "y_above_-1"} < set(found) and (tmp_path / "a.png").exists()
    main([*command, "--horizon", "2"])
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).x.tolist() == [2, 3] * 20
    with pytest.raises(SystemExit):
        main([*command, "--horizon", "2", "--fill"])
    assert "one of --at, --grid, --horizon and --fill" in capsys.readouterr().err


@pytest.mark.slow
def test_arrays_hold_the_covariates_after_x_and_have_gradients(model):
    x, y = np.array([[0.0, 1, 1, 1], [1, 1, -1, 0]]), np.array([6.0, 4])
    expected = model.predict(x[:1], y[:1], x[1:]).mean
    mean, slope = jax.value_and_grad(lambda x: model.distribution(x[:1], y[:1], x[1:]).mean[0])(x)
    assert mean == pytest.approx(expected[0], rel=1e-3) and np.isfinite(slope).all()


def hourly(hours, seed):
    """Three daily sines, and a second output on every 60th row."""
    rng = np.random.default_rng(seed)
    waves = rng.uniform(5, 15, (3, 1)) * np.sin(
        np.arange(hours) * np.pi / 12 + rng.uniform(0, 6, (3, 1))
    )
    table = as_table(waves + rng.normal(0, 0.2, waves.shape))
    return table.assign(z=(10 * table.id + rng.normal(0, 0.1, len(table))).where(table.x % 60 == 1))


@pytest.mark.slow
def test_a_few_long_series_are_forecast_and_filled_from_their_neighbours(tmp_path):
    run = npcurr.train(
        data=hourly(300, 0), y=["y", "z"], steps=4, out=tmp_path, report=False, **SMALL
    )
    rows, verdicts = run.summary["comparison"], run.summary["verdicts"]
    ends = {
        name.split(" | ")[-1]: row["rmse"]
        for name, row in rows.items()
        if "y | forecasting the" in name
    }
    assert ends["model"] < 1.2 * ends["seasonal naive"] < 0.1 * ends["interpolation"]
    assert verdicts[0]["evidence"] == "16 held-out stretches of 3 series"

    # More context than one factorisation could take, and only the sparse output's own rows say z.
    long = hourly(5000, 1).query("id == 2")
    hidden = long.x.between(3000, 3011) | (long.x >= 4990)
    context = long.assign(y=long.y.mask(hidden), z=long.z.where(long.x < 900))
    found = npcurr.load(run).predict_table(context, long[hidden])
    np.testing.assert_allclose(found.y_mean, long.y[hidden], atol=1)
    # So long after them, z has drifted from this series' 20 a little toward the population's 10.
    assert found.z_q50.between(15, 23).all()
