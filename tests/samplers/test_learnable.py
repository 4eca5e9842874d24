"""LearnableSampler's rule, on a linear model small enough to train many times."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npcurr.samplers import LearnableSampler

SIZE = 3000


def blobs(classes=10, wrong=0.0, spread=1.2):
    rng = np.random.default_rng(0)
    truth, is_wrong = rng.integers(classes, size=SIZE), rng.random(SIZE) < wrong
    x = rng.normal(size=(classes, 16))[truth] + spread * rng.normal(size=(SIZE, 16))
    return x, (truth + is_wrong * rng.integers(1, classes, SIZE)) % classes, is_wrong


def fit(x, y, report=lambda losses: losses, steps=400, **options):
    """Softmax regression for integer y, and least squares otherwise."""
    is_class = y.dtype.kind == "i"
    targets = np.eye(y.max() + 1)[y] if is_class else y[:, None]
    weights, sampler = (
        np.zeros((x.shape[1], targets.shape[1])),
        LearnableSampler(SIZE, seed=0, **options),
    )
    for _ in range(steps):
        rows = sampler.sample(128)
        outputs = x[rows] @ weights
        if is_class:
            outputs = np.exp(outputs) / np.exp(outputs).sum(1, keepdims=True)
        errors = outputs - targets[rows]
        weights -= 0.1 * x[rows].T @ (errors * sampler.loss_weights(rows)[:, None]) / 128
        losses = -np.log((outputs * targets[rows]).sum(1)) if is_class else errors[:, 0] ** 2
        sampler.update(rows, report(losses))
    return sampler, weights


@pytest.mark.parametrize(("classes", "wrong"), [(3, 0.2), (10, 0.1), (10, 0.4), (20, 0.3)])
def test_wrong_labels_are_found_and_get_no_weight_but_are_still_drawn(classes, wrong):
    x, y, is_wrong = blobs(classes, wrong)
    sampler, _ = fit(x, y)
    weights = sampler.loss_weights(np.arange(SIZE))
    assert (weights[is_wrong] == 0).mean() > 0.7 and (weights[~is_wrong] == 0).mean() < 0.05
    assert is_wrong[np.argsort(-sampler.suspicion())[: is_wrong.sum()]].mean() > 0.85
    assert len(set(sampler.sample(30 * SIZE))) == SIZE


@pytest.mark.parametrize("spread", [0.3, 1.2, 3])
@pytest.mark.parametrize("classes", [2, 10])
def test_clean_data_is_trusted_however_hard(classes, spread):
    assert fit(*blobs(classes, spread=spread)[:2])[0].trust().min() == 1


def test_gross_errors_do_not_reach_a_regression():
    rng = np.random.default_rng(0)
    x, is_wrong = rng.normal(size=(SIZE, 4)), rng.random(SIZE) < 0.1
    y = x.sum(1) + 0.1 * rng.normal(size=SIZE) + 20 * is_wrong * x[:, 0]
    assert np.abs(fit(x, y)[1] - 1).max() < 0.1
    assert np.abs(fit(x, y, doubt=False)[1] - 1).max() > 1


def test_a_rare_class_that_looks_like_wrong_labels_is_trusted_again():
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=SIZE), np.full(SIZE, 4.0)]
    y = (0.5 * x[:, 0] + rng.logistic(size=SIZE) > 2.5).astype(int)
    assert fit(x, y, doubt=True)[0].trust()[y == 1].max() == 0
    assert fit(x, y)[0].trust().min() == 1


@pytest.mark.parametrize("change", [lambda v: v * 1e-9, lambda v: v * 1e12, lambda v: v - 50])
def test_the_scale_and_the_zero_of_the_loss_do_not_matter(change):
    x, y, _ = blobs(wrong=0.3)
    plain, changed = fit(x, y, steps=150)[0], fit(x, y, change, steps=150)[0]
    assert plain.trust().mean() < 0.8
    np.testing.assert_allclose(changed.probabilities(), plain.probabilities(), rtol=1e-3)


def report_epochs(sampler, losses, epochs):
    for _ in range(epochs):
        sampler.update(np.arange(len(losses)), losses)
    return sampler


def test_learnt_examples_are_drawn_less_and_weigh_more_in_proportion():
    losses = np.where(np.arange(1000) < 800, 0.0, 1.0)
    sampler = report_epochs(LearnableSampler(1000, seed=0), losses, 1)
    counts = np.bincount(sampler.sample(32_000))
    assert np.ptp(counts[:800]) <= 1 and counts[0] / counts[-1] == pytest.approx(0.15, abs=0.02)
    influence = sampler.probabilities() * sampler.loss_weights(np.arange(1000))
    np.testing.assert_allclose(influence, 1 / 1000)


def test_a_trained_models_first_losses_set_no_ceiling():
    rng = np.random.default_rng(0)
    is_hard = rng.random(SIZE) < 0.1
    losses = np.where(is_hard, 5.0, 10 ** rng.uniform(-8, -1, SIZE))
    assert report_epochs(LearnableSampler(SIZE), losses, 3).trust().min() == 1
    told = report_epochs(LearnableSampler(SIZE, ceiling=2.3), losses, 3)
    np.testing.assert_array_equal(told.trust() == 0, is_hard)


def test_suspicion_outlasts_memorising_and_is_least_for_the_unseen():
    sampler = report_epochs(LearnableSampler(4), [3.0, 0.5, 0.4], 10)
    suspicion = report_epochs(sampler, [0.0, 0.5, 0.4], 10).suspicion()
    assert suspicion.argmax() == 0 and suspicion[3] == suspicion[2] == 0.4


def test_a_reset_example_is_trusted_and_drawn_in_full():
    sampler, _ = fit(*blobs(wrong=0.3)[:2])
    worst = sampler.trust().argmin()
    assert sampler.loss_weights([worst]) == 0
    sampler.reset([worst, worst])
    probabilities = sampler.probabilities()
    assert sampler.trust()[worst] == 1 and probabilities[worst] == probabilities.max()
    assert probabilities.sum() == pytest.approx(1)


def test_a_copy_made_at_any_stage_goes_on_alike():
    rng = np.random.default_rng(0)
    levels = np.where(rng.random(5000) < 0.3, 3.0, 0.3)
    sampler = LearnableSampler(5000, seed=0)
    twin = pickle.loads(pickle.dumps(sampler))
    for step in range(40):
        rows, jitter = sampler.sample(500), rng.lognormal(0, 0.2, 500)
        twin = pickle.loads(pickle.dumps(twin))
        np.testing.assert_array_equal(twin.sample(500), rows)
        for each in (sampler, twin):
            each.update(rows, jitter * (levels[rows] if step else 2.3))
    np.testing.assert_equal(twin.state_dict(), sampler.state_dict())
    assert sampler.trust().mean() < 0.8


numbers = st.floats(-5, 5) | st.sampled_from([-1e75, 1e75, 5e-324, 0.0])


@given(st.lists(st.lists(numbers, min_size=1, max_size=5), max_size=6), st.none() | numbers)
def test_no_losses_starve_an_example_or_spoil_the_weights_or_the_state(rounds, ceiling):
    sampler = LearnableSampler(300, ceiling=ceiling, doubt=True, seed=0)
    for losses in rounds:
        sampler.update(np.arange(300), np.resize(losses, 300))
        sampler.load_state_dict(sampler.state_dict())
        probabilities, weights = sampler.probabilities(), sampler.loss_weights(np.arange(300))
        assert probabilities.min() > 0 and 0 <= weights.min() <= weights.max() < 50
        assert probabilities @ weights == pytest.approx(1, rel=1e-3)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="ceiling must be"):
        LearnableSampler(9, ceiling=np.nan)
    with pytest.raises(ValueError, match="index 9 at position 1"):
        LearnableSampler(9).loss_weights(np.array([0, 9]))


def test_the_example_prints_wrong_labels(capsys):
    found = runpy.run_path(Path(__file__).parents[2] / "examples" / "wrong_labels.py")
    rows = [int(line.split()[1][:-1]) for line in capsys.readouterr().out.splitlines()[:5]]
    assert found["is_wrong"][rows].all()
