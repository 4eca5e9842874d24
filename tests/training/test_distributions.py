"""One contract for every distribution, against numerical integration, in NumPy and in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from npcurr import InputError
from npcurr.inference.prediction import Prediction
from npcurr.models import Censored, Distribution, Gaussian, Mixture, StudentT

LOCS, SCALES = np.array([[-1.0], [0.5], [3.0]]), np.array([[0.3], [1.0], [2.0]])
ONE = np.ones(1)


class Logistic(Distribution):
    """As a user would write one, with only what is required."""

    loc: np.ndarray

    @property
    def mean(self):
        return self.loc

    @property
    def std(self):
        return np.pi / 3**0.5 + 0 * self.loc

    def log_prob(self, y):
        return self.loc.__array_namespace__().log(self.cdf(y) * (1 - self.cdf(y)) + 1e-30)

    def cdf(self, y):
        return (1 + self.loc.__array_namespace__().tanh((y - self.loc) / 2)) / 2


WEIGHTED = Mixture(np.log([[0.2, 0.7, 0.1]]), Gaussian(LOCS.T, SCALES.T))
CASES = {
    "gaussian": (Gaussian(ONE, 2 * ONE), stats.norm(1, 2).pdf),
    "student": (StudentT(ONE, 2 * ONE, 4.5 * ONE), stats.t(4.5, 1, 2).pdf),
    "mixture": (WEIGHTED, lambda y: stats.norm.pdf(y, LOCS, SCALES)[:, 0] @ [0.2, 0.7, 0.1]),
    "latent students": (
        Mixture.over_first_axis(StudentT(LOCS, SCALES, 6 + 0 * LOCS)),
        lambda y: stats.t.pdf(y, 6, LOCS, SCALES).mean(),
    ),
    "latent mixtures": (
        Mixture.over_first_axis(
            jax.tree.map(lambda *parts: np.stack(parts), WEIGHTED, WEIGHTED.rescaled(2.0, 1.0))
        ),
        lambda y: stats.norm.pdf([y, y - 2], LOCS, SCALES).mean(1) @ [0.2, 0.7, 0.1],
    ),
    "a user's, rescaled": (Logistic(ONE).rescaled(1.0, 0.5), stats.logistic(1.5, 0.5).pdf),
}
every_case = pytest.mark.parametrize(("distribution", "density"), CASES.values(), ids=CASES)


def integral(function, low=-np.inf, high=np.inf):
    return integrate.quad(function, low, high, limit=200)[0]


@every_case
def test_it_agrees_with_its_density(distribution, density):
    mean = integral(lambda y: y * density(y))
    assert distribution.mean == pytest.approx(mean)
    assert distribution.std**2 == pytest.approx(integral(lambda y: (y - mean) ** 2 * density(y)))
    assert distribution.log_prob(0.7) == pytest.approx(np.log(density(0.7)))
    assert integral(density, high=distribution.quantile(0.95).item()) == pytest.approx(0.95)
    for y in (0.7, -40.0):
        below = integral(lambda v: distribution.cdf(v).item() ** 2, high=y)
        above = integral(lambda v: (1 - distribution.cdf(v).item()) ** 2, low=y)
        assert distribution.crps(y) == pytest.approx(below + above, rel=3e-3)


@pytest.mark.parametrize("level", [1e-9, 0.05, 0.5, 0.95, 1 - 1e-9])
def test_quantiles_are_found_among_components_of_any_size(level):
    rng, shape = np.random.default_rng(0), (50, 40, 4)
    parts = Gaussian(10 * rng.normal(size=shape), np.exp(rng.uniform(-8, 4, shape)))
    mixture = Mixture(np.log(rng.dirichlet(np.full(4, 0.3), shape[:2])), parts)
    found = mixture.cdf(mixture.quantile(level))
    np.testing.assert_allclose(found, level, rtol=0, atol=1e-6 * min(level, 1 - level))


@every_case
def test_its_samples_follow_it(distribution, density):
    many = distribution.take(np.zeros(4000, int))
    levels = many.cdf(many.sample(np.random.default_rng(0)))
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


@every_case
def test_jax_gives_the_same_and_quantiles_have_gradients(distribution, density):
    def measures(one):
        return [one.mean, one.std, one.log_prob(0.7), one.cdf(0.7), one.quantile(0.9)]

    def quantile(shift):
        return jax.tree.map(jnp.asarray, distribution).rescaled(3 * shift, 1.0).quantile(0.9)[0]

    np.testing.assert_allclose(jax.jit(measures)(distribution), measures(distribution), rtol=1e-4)
    assert jax.jit(jax.grad(quantile))(0.0) == pytest.approx(3, rel=1e-3)


@every_case
@pytest.mark.parametrize("high", [2.5, np.inf])
def test_within_bounds_it_agrees_with_its_clipped_density(distribution, density, high):
    bounded = Censored.within(distribution, np.array([[0.2], [high]]))
    below, above = integral(density, high=0.2), 1 - integral(density, high=high)

    def expected(function):
        ends = below * function(0.2) + (above * function(high) if high < np.inf else 0)
        return ends + integral(lambda y: function(y) * density(y), 0.2, high)

    mean = expected(lambda y: y)
    assert bounded.mean == pytest.approx(mean, rel=1e-3)
    assert bounded.std**2 == pytest.approx(expected(lambda y: (y - mean) ** 2), rel=3e-3)
    chances = np.exp([bounded.log_prob(y).item() for y in (0.1, 0.2, 0.7, 2.5)])
    np.testing.assert_allclose(
        chances, [0, below, density(0.7), above if high < 3 else density(2.5)], rtol=1e-5
    )
    assert bounded.quantile(below / 2) == 0.2
    for y in (-1.0, 0.2, 0.7):
        lower = integral(lambda v: distribution.cdf(v).item() ** 2, 0.2, max(y, 0.2))
        upper = integral(lambda v: (1 - bounded.cdf(v).item()) ** 2, y, high)
        assert bounded.crps(y) == pytest.approx(lower + upper, rel=3e-3)


def test_a_mixture_keeps_a_small_change_on_a_large_value():
    weights = np.log(np.float32([[1 / 3] * 3])).astype(float)
    assert Mixture(weights, Gaussian(1e9 + LOCS.T, SCALES.T)).mean - 1e9 == pytest.approx(2.5 / 3)


def test_y_of_another_shape_is_refused_rather_than_broadcast():
    prediction = Prediction(Gaussian(np.zeros((1, 4, 1)), np.ones((1, 4, 1))), (1, 4, 1), (4, 1))
    assert prediction.log_prob(np.zeros(4)).shape == (4, 1)
    with pytest.raises(InputError, match="shape"):
        prediction.log_prob(np.zeros(3))
    with pytest.raises(InputError, match="between 0 and 1"):
        prediction.quantile(95)


@pytest.mark.parametrize(("df", "z"), [(2.1, 300), (8, 20), (30, 7), (50, 40), (50, -6), (5, 0)])
def test_a_students_far_tail_keeps_its_size_and_its_gradient(df, z):
    expected = stats.t.logsf(z, df)
    slope = np.exp(stats.t.logpdf(z, df) - expected)

    def tail(loc):
        return StudentT(loc, 1 + 0 * loc, df + 0 * loc).log_tail(z, -1).sum()

    assert tail(0 * ONE) == pytest.approx(expected)
    value, gradient = jax.value_and_grad(tail)(jnp.zeros(1))
    assert (value, gradient[0]) == pytest.approx((expected, slope), rel=1e-3, abs=1e-4)


def test_a_prediction_is_indexed_and_rescaled_in_the_callers_shape():
    locs = np.arange(4.0).reshape(1, 4, 1)
    bounded = Censored.within(Gaussian(locs, 1 + 0 * locs), np.array([[0.0], [np.inf]]))
    prediction = Prediction(bounded, locs.shape, (4,))
    for index in (1, slice(2), [3, 0]):
        np.testing.assert_array_equal(prediction.take(index).mean, prediction.mean[index])
    larger = prediction.rescaled(5, 1000)
    np.testing.assert_allclose(larger.mean, 5 + 1000 * prediction.mean)
    np.testing.assert_allclose(larger.log_prob(5), prediction.log_prob(0))
