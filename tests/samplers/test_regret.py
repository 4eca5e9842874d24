import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frequencies import follows
from npcurr.samplers import RegretSampler


def dirty(hedge=0.25, **options):
    """Ten learnable tasks, and ninety whose floor is their ceiling."""
    floors = np.where(np.arange(100) < 10, -3.0, 1.0)
    return RegretSampler(floors, np.ones(100), hedge=hedge, seed=0, **options)


def test_draws_follow_the_fourth_power_of_the_capped_regret():
    sampler = RegretSampler([5, -5, 0, 0], margin=0.5, focus=0.6, seed=0)
    sampler.update([0, 1, 2, 3, 3], [6, 100, -1, 9, 0.5])
    priorities = np.array([0.5, 1, 0, 0.25]) ** 4
    share = 0.6 * (1 - priorities.mean())
    expected = share * priorities / priorities.sum() + (1 - share) / 4
    np.testing.assert_allclose(sampler.probabilities(), expected)


def test_regret_counts_against_a_tasks_own_headroom():
    sampler = RegretSampler([-4, 0, 0], [1, 1, 1], focus=1, seed=0)
    sampler.update([0, 1, 2], [-1.5, 0.5, 1])
    clean, noisy, unlearned = sampler.probabilities()
    assert clean == pytest.approx(noisy) and unlearned > 4 * noisy


def test_unseen_tasks_come_first_and_mastered_ones_are_uniform():
    sampler = RegretSampler(np.zeros(4), seed=0)
    sampler.update([0, 1, 2], [2.0, 0, 0])
    assert sampler.probabilities().argmax() == 3
    sampler.update([0, 3], [0.0, 0])
    np.testing.assert_allclose(sampler.probabilities(), 0.25)


def test_tasks_without_headroom_keep_a_quarter_of_the_draws_from_the_start():
    sampler = dirty()
    assert sampler.probabilities()[10:].sum() == pytest.approx(0.25)
    sampler.update(np.arange(20), np.linspace(-3, 3, 20))
    assert sampler.probabilities()[19] > sampler.probabilities()[20]
    assert follows(sampler.sample(300_000), sampler.probabilities())


def test_by_default_tasks_without_headroom_are_never_drawn_however_high_their_loss():
    sampler = RegretSampler([0.1] * 6 + [3.0] * 4, np.full(10, 2.3), seed=0)
    sampler.update(np.arange(10), [0.5] * 6 + [9.0] * 4)
    assert set(sampler.sample(10_000)) == set(range(6))
    np.testing.assert_allclose(sampler.probabilities()[6:], 0, atol=1e-12)


def test_a_state_without_a_hedge_goes_on_as_release_0_1_did():
    state, restored = dirty().state_dict(), dirty(hedge=0)
    del state["hedge"]
    restored.load_state_dict(state)
    restored.update(np.arange(20), np.linspace(-3, 3, 20))
    assert restored.sample(8).tolist() == [0, 8, 6, 6, 2, 8, 4, 6]


def test_draws_that_follow_no_regret_are_spread_more_evenly_than_chance():
    counts = np.bincount(dirty().sample(3000), minlength=100)
    assert np.ptp(counts[:10]) <= 6 and counts[:10].min() > 200
    assert np.ptp(counts[10:]) <= 4 and counts[10:].min() > 5


def test_a_few_tasks_without_headroom_are_not_held_back():
    sampler = RegretSampler(np.zeros(100), np.where(np.arange(100) < 5, 0, 4), seed=0)
    sampler.update(np.arange(100), np.zeros(100))
    np.testing.assert_allclose(sampler.probabilities(), 0.01)


numbers = st.floats(-5, 5) | st.sampled_from([-1e75, 1e75, 1e-300])


@given(st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=9), st.floats(1.01, 50))
def test_no_task_is_starved_or_captures_the_sampler(tasks, ratio):
    floors, ceilings, losses = np.pad(np.array(tasks), ((0, 200), (0, 0))).T
    sampler = RegretSampler(floors, ceilings, hedge=0.25, max_ratio=ratio, seed=0)
    sampler.update(np.arange(len(losses)), losses)
    relative = sampler.probabilities() * len(losses)
    assert relative.mean() == pytest.approx(1)
    assert relative.min() > 0.2499 and relative.max() <= ratio * (1 + 1e-9)


def test_replacing_tasks_is_as_building_with_them():
    sampler = RegretSampler(np.full(100, 7.0), hedge=0.25, seed=0)
    sampler.update([3], [9.0])
    sampler.replace(np.arange(100), *dirty().standings()[:2])
    np.testing.assert_equal(sampler.state_dict(), dirty().state_dict())
    np.testing.assert_array_equal(sampler.probabilities(), dirty().probabilities())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0, np.nan]), "floor NaN at position 1"),
        (([0, 1], [0, 0], [1, -np.inf]), "ceiling -inf at position 1"),
        (([0, 1], [0]), "1 floors"),
        (([0, 1], [0, 0], [1]), "1 ceilings"),
        (([0, 100], [0, 0]), "index 100"),
    ],
)
def test_a_bad_replacement_changes_nothing(arguments, message):
    sampler = dirty()
    with pytest.raises(ValueError, match=message):
        sampler.replace(*arguments)
    np.testing.assert_equal(sampler.state_dict(), dirty().state_dict())


@pytest.mark.parametrize(
    "options", [{"margin": 0}, {"focus": 1.5}, {"hedge": -1}, {"max_ratio": 1}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        dirty(**options)
