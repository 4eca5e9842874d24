"""The population model and its fit. Little here is compiled."""

import re

import jax
import numpy as np
import pytest
from scipy import integrate

from npcurr.models import Gaussian, Mixture
from npcurr.tables.features import Layout, features
from npcurr.tables.model import Constants, posteriors
from npcurr.tables.population_fit import Fit
from npcurr.tables.source import TableTasks
from npcurr.tables.warp import Warp, WarpFamily
from npcurr.tasks import SourceOptions, Tasks
from npcurr.tasks.ragged import Ragged
from small_tables import as_table, dataset

LAYOUT = Layout(2, harmonics=(2,), levels=(0, 3), varying=(True, False))
KNOTS = np.tile(np.linspace(-2, 2, 6), (2, 1))


@pytest.fixture(scope="module")
def fit():
    """Two x, a season, a number and a category, on series of two lengths."""
    rng, lengths = np.random.default_rng(0), np.array([4, 11] * 6)
    x = rng.normal(size=(lengths.sum(), LAYOUT.columns))
    x[:, 4], x[:, 5:] = np.repeat(np.arange(12) % 3, lengths), x[:, 5:] > 1.3
    y = np.exp(x[:, :1] + rng.normal(size=(len(x), 1)))
    return Fit(LAYOUT, KNOTS, Ragged.of_lengths(x, y, lengths), WarpFamily(y[:, 0]))


def test_the_gradient_by_hand_is_the_objectives(fit):
    rng = np.random.default_rng(1)
    point = fit.point + rng.normal(0, 0.1, len(fit.point))
    gradient = fit.objective(point)[1]
    for direction in 1e-6 * rng.normal(size=(5, len(point))):
        change = fit.objective(point + direction)[0] - fit.objective(point - direction)[0]
        assert change / 2 == pytest.approx(gradient @ direction, rel=1e-3)


def test_conditioning_agrees_with_the_textbook_formula(fit):
    """Under a flat kernel of level and noise, whose answer is known in closed form."""
    level, noise, tail = 0.7, 0.3, 0.25
    population = jax.tree.map(np.zeros_like, fit.population())._replace(tail=tail)
    population.kernel.amplitudes[:, 0] = np.log([1e-9, 1e-9, 1e-9, level, noise])
    population.kernel.loadings[0, 0] = 1
    y, given = np.array([1.0, 9, 2, 4, 0]), np.array([True, False, True, True])
    found = population.posterior(features(LAYOUT, KNOTS, np.zeros((5, LAYOUT.columns))), y, given)

    covariance = level**2 + noise**2 * np.eye(3)
    scale = (1 + tail * y[[0, 2, 3]] @ np.linalg.solve(covariance, y[[0, 2, 3]])) / (1 + 3 * tail)
    for point in range(5):
        others = [other for other in (0, 2, 3) if other != point]
        weight = level**2 / (len(others) * level**2 + noise**2)
        assert found.mean[point] == pytest.approx(weight * y[others].sum(), rel=1e-3)
        assert found.std[point] ** 2 == pytest.approx(scale * (1 + weight) * noise**2, rel=1e-3)


def test_no_factorisation_is_batched_on_the_cpu(fit):
    """Batched ones can deadlock XLA's thread pool when several devices run them at once."""
    populations = jax.tree.map(
        lambda part: np.broadcast_to(part, (3, 2, *np.shape(part))), fit.population()
    )
    y = np.ones((5, 7, 2))
    tasks = Tasks(np.ones((5, 7, LAYOUT.columns)), y, y > 0, y > 0)

    def means(x, populations):
        constants = Constants(KNOTS, populations, None, None, None)
        return posteriors(LAYOUT, constants, tasks._replace(x=x), np.arange(5) % 3).mean.sum()

    program = str(jax.make_jaxpr(jax.grad(means))(tasks.x, populations))
    assert set(re.findall(r"f32\[([\d,]+)\] = (?:cholesky|triangular_solve)", program)) == {"7,7"}


@pytest.mark.parametrize("power", [0, 0.5, 2])
def test_a_warped_prediction_is_a_distribution_of_y(power):
    curve = WarpFamily(np.linspace(0, 9, 50)).curve(np.array([power, -1.0]))
    warp = Warp(np.array(curve)[:, None], np.array([[0.0], [12]]))
    base = Mixture(np.log([[0.7, 0.3]]), Gaussian(np.array([[-1.0, 0.5]]), np.array([[0.8, 0.6]])))
    found = warp.restore(base)

    def integral(function, low=0, high=12):
        return integrate.quad(lambda y: function(np.float64(y)).item(), low, high)[0]

    on_bounds = np.exp(found.log_prob(np.float64(0)) + 0) + np.exp(found.log_prob(np.float64(12)))
    assert on_bounds.item() + integral(lambda y: np.exp(found.log_prob(y))) == pytest.approx(1)
    assert found.quantile(0.001) == 0 and found.cdf(found.quantile(0.7)) == pytest.approx(0.7)
    assert found.mean == pytest.approx(integral(lambda y: 1 - found.cdf(y)), rel=0.02)
    second = integral(lambda y: 2 * y * (1 - found.cdf(y)))
    assert found.std**2 + found.mean**2 == pytest.approx(second, rel=0.02)
    crps = integral(lambda y: found.cdf(y) ** 2, 0, 3) + integral(
        lambda y: (1 - found.cdf(y)) ** 2, 3
    )
    assert found.crps(3.0) == pytest.approx(crps, rel=0.02)
    np.testing.assert_allclose(
        curve.backward(curve.forward(np.array([-50.0, 3, 900]))), [-50, 3, 900]
    )


def source_of(table, **given):
    return TableTasks(dataset(table, **given), folds=2).source(SourceOptions())


def forecast(source, y, given, x=None):
    """The population's own prediction of [series, points], from the first `given` points."""
    constants, x = Constants.from_dict(source.constants), np.arange(y.shape[1]) if x is None else x
    population = jax.tree.map(lambda part: part[0, 0].astype(float), constants.populations)
    inputs = source.scaling.x.to_model(np.broadcast_to(x, y.shape)[..., None]).astype(float)
    seen = features(source.visit.layout, constants.knots, inputs)
    z = source.scaling.y.to_model(y[..., None])[..., 0]
    found = population.posterior(seen, z, np.ones((len(y), given), bool))
    mean, std = (part[:, given:, None, None] for part in found[1:3])
    log_weights, locs, log_scales = constants.shape
    errors = Gaussian(mean + std * locs, std * np.exp(log_scales))
    return source.scaling.y.restore(Mixture(log_weights + 0 * mean, errors)).take(np.s_[:, :, 0])


@pytest.mark.slow
def test_a_daily_peak_is_learnt():
    y = np.random.default_rng(0).normal(0, 0.1, (8, 72)) + 10 * (np.arange(72) % 24 == 8)
    found = forecast(source_of(as_table(y)), y[:, :40], 7).mean
    np.testing.assert_allclose(found, y[:, 7:40], atol=0.6)


def test_a_curve_that_has_levelled_off_does_not_climb_again():
    rng, x = np.random.default_rng(0), np.append(np.arange(20), [24, 200])
    y = rng.normal(80, 5, (12, 1)) * (1 - np.exp(-(x + 1) / 3)) + rng.normal(0, 0.5, (12, 22))
    soon, late = forecast(source_of(as_table(y[:, :20])), y, 20, x).quantile(0.5).mean(0)
    assert soon == pytest.approx(y[:, -1].mean(), rel=0.03)
    assert late == pytest.approx(y[:, -1].mean(), rel=0.2)


def test_a_trend_that_goes_on_stays_within_the_interval():
    rng = np.random.default_rng(0)
    y = rng.normal(50, 3, (40, 1)) + 5 * np.arange(20) + rng.normal(0, 0.5, (40, 20))
    found = forecast(source_of(as_table(y[:, :8])), y, 8)
    assert (abs(found.cdf(y[:, 8:]) - 0.5) < 0.45).mean(0).min() > 0.8


@pytest.mark.parametrize("noise", [0.3, 0.03])
def test_a_covariate_that_explains_nearly_all_does_not_derail_the_fit(noise):
    rng = np.random.default_rng(0)
    table = as_table(rng.normal(0, noise, (10, 12)) + 10 + 20 * (np.arange(10)[:, None] % 2))
    table = table.assign(arm=np.where(table.id % 2, "drug", "none"), batch=table.x // 4)
    source = source_of(table, covariates=["arm", "batch"], window="4")
    constants, (x, y, *_) = Constants.from_dict(source.constants), source._in_model_units
    design = features(source.visit.layout, constants.knots, x).design
    assert abs(design @ constants.populations.weights[:, 0].T - y).max() < 0.2


def test_rare_spikes_are_in_the_mean_but_not_the_median():
    rng = np.random.default_rng(0)
    y = np.where(rng.random((300, 8)) < 0.03, rng.poisson(75, (300, 8)), rng.poisson(0.3, (300, 8)))
    found = forecast(source_of(as_table(y)), y, 4)
    assert found.mean.mean() == pytest.approx(y.mean(), rel=0.35)
    assert found.quantile(0.5).mean() < 0.5 and found.quantile(0.001).min() == 0


def test_a_rare_subgroup_on_another_scale_and_a_rare_late_visit_are_learnt():
    rng, x = np.random.default_rng(0), np.array([0, 4, 8, 12, 16, 20, 168])
    scale = np.where(np.arange(100) % 33 == 1, 100, 1)[:, None]
    y = scale * rng.uniform(1, 2, (100, 1)) * np.where(x > 20, 3, 1) * rng.normal(1, 0.02, (100, 7))
    table = as_table(y, x)
    source = source_of(table[(table.x < 168) | (table.id % 33 == 2)])
    np.testing.assert_allclose(forecast(source, y, 3, x).quantile(0.5), y[:, 3:], rtol=0.2)


@pytest.mark.parametrize("wild", [-999, 1048])
def test_one_wild_value_captures_neither_the_scaling_nor_the_fit(wild):
    rng = np.random.default_rng(0)
    y = rng.uniform(8, 16, (30, 1)) + np.sin(np.arange(8)) + rng.normal(0, 0.5, (30, 8))
    table = as_table(y)
    clean, dirty = (
        source_of(table),
        source_of(table.assign(y=table.y.mask(table.index == 50, wild))),
    )
    assert dirty.scaling.y.scale == pytest.approx(clean.scaling.y.scale, rel=0.1)
    ours, theirs = forecast(dirty, y, 4), forecast(clean, y, 4)
    np.testing.assert_allclose(ours.mean, theirs.mean, atol=0.3)
    assert ours.std.mean() == pytest.approx(theirs.std.mean(), rel=0.15)
    y[:, 2] = wild
    np.testing.assert_allclose(forecast(clean, y, 4).quantile(0.5), theirs.mean, atol=1)


@pytest.mark.parametrize(
    "y",
    [
        np.full((9, 4), 5.0),
        np.full((9, 4), 0.1),
        np.zeros((9, 1)),
        np.arange(9.0)[:, None] * [1, 1],
    ],
)
def test_series_that_never_change_are_predicted_not_to(y):
    found = forecast(source_of(as_table(y)), y[:, [0, 0]], 1)
    np.testing.assert_allclose(found.quantile(0.5)[:, 0], y[:, 0], atol=0.1)
