import numpy as np
import pytest
from scipy import stats

from npcurr.evaluation.intervals import mean_interval
from npcurr.experiments.studies import statistics

STUDIES = 10_000


def verdicts(effects, rng):
    """Of one study of 10 seeds. Seeds differ much, and a paired difference has a spread of 1."""
    scores = rng.normal(0, 5, 10) + rng.normal(0, 0.5**0.5, (1 + len(effects), 10))
    scores[1:] += np.array(effects)[:, None]
    baseline, *others = (dict(enumerate(row)) for row in scores)
    return [
        statistics.judge(found) for found, _ in statistics.compare_with(baseline, others, float)
    ]


@pytest.mark.parametrize("rivals", [1, 3])
def test_false_verdicts_are_rare_and_true_effects_are_found(rivals):
    rng = np.random.default_rng(rivals)
    false = np.mean(
        [set(verdicts([0] * rivals, rng)) != {statistics.NO_DIFFERENCE} for _ in range(STUDIES)]
    )
    effects = [-1.5] + [0] * (rivals - 1)
    found = np.mean([verdicts(effects, rng)[0] == statistics.BETTER for _ in range(STUDIES)])
    print(f"{rivals} rivals: {false:.1%} false verdicts, {found:.1%} of effects found")
    assert 0.03 < false <= 0.06
    assert found >= 0.8


def test_the_interval_is_scipys():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 7))
    expected = stats.ttest_rel(ours, theirs).confidence_interval(1 - 0.05 / 4)
    assert mean_interval(ours - theirs, 4)[1:] == pytest.approx(expected)


def test_only_seeds_that_both_finished_are_paired():
    baseline = {0: 1.0, 1: 50.0, 2: 3.0, 3: 7.0}
    others = [{0: 3.0, 2: 5.0, 3: np.nan, 9: 0.0}, {1: 0.0}, {}, baseline]
    found = statistics.compare_with(baseline, others, float)
    assert [pairs for _, pairs in found] == [2, 1, 0, 4]
    assert found[0][0].estimate == 2
    assert [statistics.judge(interval) for interval, _ in found] == [
        "worse",
        "too few seeds",
        "too few seeds",
        "no detectable difference",
    ]


def test_the_speed_up_is_where_the_baseline_catches_up():
    rng, budgets = np.random.default_rng(0), np.array([1, 4, 2.0])
    luck = rng.normal(0, 1, 10)
    baseline = luck - np.log(budgets)[:, None] + rng.normal(0, 0.05, (3, 10))
    found = statistics.speed_up(luck - np.log(3), baseline, budgets)
    assert 2.8 < found.low < found.estimate < found.high < 3.2
    assert statistics.speed_up(luck - 5, baseline, budgets) == (np.inf,) * 3
    assert statistics.speed_up(luck + 1, baseline, budgets) == (0,) * 3


@pytest.mark.parametrize("rows", [1, 12])
def test_the_spread_ratios_interval_holds_the_truth(rows):
    rng, held = np.random.default_rng(0), []
    for _ in range(500):
        ours, theirs = rng.normal(size=(2, 10, rows)) + rng.normal(size=(3, 10, 1))[:2]
        found = statistics.spread_ratio(0.5 * ours, theirs)
        held.append(found.low < 0.5 < found.high)
    assert 0.92 < np.mean(held) < 0.99
