"""Each sampler's probabilities against its formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from frequencies import follows
from npcurr.samplers import (
    ActiveBiasSampler,
    ReplaySampler,
    RunningVariance,
    UniformSampler,
    WeightedSampler,
)

SIZE = 6
reports = st.lists(st.tuples(st.integers(0, SIZE - 1), st.floats(-1e6, 1e6)), max_size=60)


def report(target, pairs):
    target.update([index for index, _ in pairs], [value for _, value in pairs])


def two_pass(pairs):
    values = [[value for index, value in pairs if index == task] for task in range(SIZE)]
    variances = [np.var(row, ddof=1) if len(row) > 1 else 0 for row in values]
    return np.array([len(row) for row in values]), np.array(variances)


@given(reports, reports)
def test_welford_and_its_merge_agree_with_two_passes(first, second):
    whole, left, right = (RunningVariance(SIZE) for _ in range(3))
    report(whole, first + second)
    report(left, first)
    report(right, second)
    left.merge(right)
    counts, variances = two_pass(first + second)
    for store in (whole, left):
        np.testing.assert_array_equal(store.counts(), counts)
        np.testing.assert_allclose(store.variances(), variances, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(left.means(), whole.means(), atol=1e-6)


def test_a_small_variance_of_large_losses_is_right():
    store, values = RunningVariance(1), np.random.default_rng(0).normal(size=10_000)
    store.update(np.zeros(10_000, int), 1e9 + values)
    assert store.variances()[0] == pytest.approx(values.var(ddof=1), rel=1e-6)


def test_merging_with_itself_or_another_size():
    store = RunningVariance(2)
    store.update([0, 0], [1, 3])
    store.merge(store)
    assert (store.counts()[0], store.variances()[0]) == (4, pytest.approx(4 / 3))
    with pytest.raises(ValueError, match="got 3 tasks to merge, expected 2"):
        store.merge(RunningVariance(3))


@given(reports)
def test_published_active_bias_follows_its_formula(pairs):
    sampler = ActiveBiasSampler(SIZE, burn_in=0, epsilon=0.05, max_ratio=None)
    report(sampler, pairs[:7])
    report(sampler, pairs[7:])
    counts, variances = two_pass(pairs)
    scores = np.sqrt(variances + variances**2 / np.maximum(counts - 1, 1))
    np.testing.assert_allclose(sampler.scores(), scores, rtol=1e-6, atol=1e-6)
    expected = (scores + 0.05) / (scores + 0.05).sum()
    np.testing.assert_allclose(sampler.probabilities(), expected, rtol=1e-5, atol=1e-15)
    np.testing.assert_allclose(
        sampler.loss_weights([2, 0]), SIZE * expected[[2, 0]], rtol=1e-5, atol=1e-14
    )


def after_epochs(spreads, epochs=4, **settings):
    sampler, rng = ActiveBiasSampler(len(spreads), seed=0, **settings), np.random.default_rng(0)
    for _ in range(epochs):
        sampler.update(np.arange(len(spreads)), rng.normal(size=len(spreads)) * spreads)
    return sampler


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1e3, 1e12])
def test_default_active_bias_ignores_the_scale_of_the_loss(scale):
    spreads = np.geomspace(0.1, 10, 500)
    expected = after_epochs(spreads).probabilities()
    np.testing.assert_allclose(after_epochs(spreads * scale).probabilities(), expected, rtol=1e-9)
    assert expected[-50:].mean() > 4 * expected[:50].mean()


def test_an_outlier_neither_captures_nor_flattens_default_active_bias():
    spreads = np.geomspace(0.5, 2, 12_800)
    capped, published = after_epochs(spreads), after_epochs(spreads, epsilon=0.05, max_ratio=None)
    before = capped.probabilities()
    for sampler in (capped, published):
        sampler.update([5], [1e9])
    assert published.probabilities()[5] > 0.99
    assert capped.probabilities()[5] <= 10.000001 / 12_800
    np.testing.assert_allclose(capped.probabilities()[6:], before[6:], rtol=0.1)


def test_a_few_uncertain_tasks_among_many_settled_ones_are_favoured():
    spreads = np.full(50_000, 1e-3)
    spreads[1:40] = 1
    ratios = after_epochs(spreads).probabilities() * 50_000
    assert 8 < np.median(ratios[1:40]) <= 10.000001


def test_the_burn_in_is_shuffled_epochs_that_gather_statistics():
    sampler, uniform = ActiveBiasSampler(20, burn_in=3, seed=4), UniformSampler(20, seed=4)
    for epoch in range(3):
        np.testing.assert_array_equal(sampler.probabilities(), np.full(20, 0.05))
        drawn = sampler.sample(20)
        np.testing.assert_array_equal(drawn, uniform.sample(20))
        assert sorted(drawn) == list(range(20))
        sampler.update(drawn, epoch * drawn)
    assert (np.diff(sampler.probabilities()) > 0).all()


def test_epochs_are_shuffled_evenly():
    firsts = [UniformSampler(5, seed=seed).sample(2) @ [5, 1] for seed in range(4000)]
    assert follows(firsts, (1 - np.eye(5)).ravel() / 20)


def test_tasks_without_a_variance_are_still_drawn():
    sampler = ActiveBiasSampler(3, burn_in=0, seed=0)
    assert follows(sampler.sample(3000), [1 / 3] * 3)
    sampler.update([0, 0, 1], [0, 1, 5])
    np.testing.assert_allclose(sampler.probabilities(), [4 / 6, 1 / 6, 1 / 6])
    sampler.reset([0])
    np.testing.assert_allclose(sampler.probabilities(), 1 / 3)
    assert sampler.statistics().counts().tolist() == [0, 1, 0]


@given(reports, st.floats(0.1, 5), st.floats(0, 1))
def test_replay_follows_its_formula(pairs, temperature, staleness):
    sampler = ReplaySampler(SIZE, temperature=temperature, staleness=staleness, rerank_every=1)
    report(sampler, pairs)
    losses, visits = np.full(SIZE, np.inf), np.zeros(SIZE)
    for time, (index, loss) in enumerate(pairs, start=1):
        losses[index], visits[index] = loss, time
    weights = rankdata(-losses, "ordinal") ** (-1 / temperature)
    weights = np.array([weights[losses == loss].mean() for loss in losses])
    stale = len(pairs) - visits if pairs else np.ones(SIZE)
    expected = (1 - staleness) * weights / weights.sum() + staleness * stale / stale.sum()
    np.testing.assert_allclose(sampler.probabilities(), expected, atol=1e-12)


def test_replay_ranks_at_its_interval_and_reports_the_ranks_in_use():
    sampler = ReplaySampler(4, temperature=1, staleness=0, rerank_every=4, seed=0)
    sampler.update([0, 1, 2], [4, 3, 2])
    np.testing.assert_allclose(sampler.probabilities(), 0.25)
    assert follows(sampler.sample(5000), [0.25] * 4)
    sampler.update([3], [1])
    np.testing.assert_allclose(sampler.probabilities(), np.array([12, 6, 4, 3]) / 25)


def test_weights_do_not_drift():
    rng = np.random.default_rng(0)
    weights = rng.random(1000)
    sampler = WeightedSampler(weights, seed=0)
    for _ in range(20):
        sampler.update(rng.integers(0, 1000, 100_000), 10 ** rng.uniform(-17, 17, 100_000))
    for index, weight in enumerate(weights):
        sampler.update([index], [weight])
    np.testing.assert_array_equal(sampler.probabilities(), WeightedSampler(weights).probabilities())


def test_zero_weights_are_never_drawn():
    weights = np.tile([0.0, 1, 0, 0, 3], 30)
    sampler = WeightedSampler(weights, seed=0)
    assert follows(sampler.sample(100_000), weights / weights.sum())
    with pytest.raises(ValueError, match="only 60"):
        sampler.sample(61, replace=False)
    sampler.reset(np.arange(150))
    for call in (lambda: sampler.sample(1), sampler.probabilities):
        with pytest.raises(ValueError, match="all weights are zero"):
            call()


def test_extreme_weights_are_drawn_without_replacement_in_order():
    sampler = WeightedSampler([1e-100, 1e100, 0, 1], seed=0)
    assert sampler.sample(3, replace=False).tolist() == [1, 3, 0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: WeightedSampler([1, -1]), "position 1 is negative"),
        (lambda: WeightedSampler([1e308, 1.1e308]), "position 1 makes the sum"),
        (lambda: WeightedSampler(np.ones((2, 2))), "one-dimensional"),
        (lambda: WeightedSampler(100), "one weight for each task"),
        (lambda: ActiveBiasSampler(10**12), "number of tasks"),
        (lambda: ActiveBiasSampler(5, epsilon=-1), "epsilon"),
        (lambda: ActiveBiasSampler(5, max_ratio=1), "max_ratio"),
        (lambda: ActiveBiasSampler(5, burn_in=np.nan), "burn_in"),
        (lambda: ReplaySampler(5, temperature=0), "temperature"),
        (lambda: ReplaySampler(5, staleness=2), "staleness"),
        (lambda: ReplaySampler(5, rerank_every=0), "rerank_every"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
