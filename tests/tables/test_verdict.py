"""Baselines, and what may be called a win."""

import numpy as np
import pytest

from npcurr.tables.baselines import seasonal_naive
from npcurr.tables.comparison import Comparison, Gap, Verdict
from npcurr.tables.verdict import paired_gap
from npcurr.tasks import Tasks


def test_seasonal_naive_repeats_the_nearest_cycle_that_has_the_phase():
    x = np.array([[0.0, 1, 2, 4, 5, 13]])[..., None]
    wanted = np.array([[8.0, 6, 7, 9, -3]])[..., None]
    found = seasonal_naive(Tasks.join(x, 10 * x, wanted, wanted), 0 * wanted - 1, 4, 1)
    assert found.ravel().tolist() == [40, 20, -1, 50, 10]


@pytest.mark.parametrize(
    ("count", "factor", "least", "most"), [(8, 1, 0, 0.04), (40, 1, 0, 0.04), (40, 0.8, 0.9, 1)]
)
def test_chance_is_seldom_a_win_and_a_real_gain_is(count, factor, least, most):
    rng = np.random.default_rng(0)
    ours, theirs = rng.lognormal(0, 0.5, (1000, count)) * rng.lognormal(0, 0.15, (2, 1000, count))
    results = [
        paired_gap("crps", "rule", factor * a, b).result for a, b in zip(ours, theirs, strict=True)
    ]
    assert least <= results.count("win") / 1000 <= most


def test_a_verdict_in_words_survives_its_summary():
    gaps = [
        Gap("crps", "population GP", -0.1, -0.25, 0.05),
        Gap("rmse", "interpolation", 0.5, 0.25, 0.75),
    ]
    verdict = Verdict("y", "forecasting", "9 held-out series", gaps, gaps[1])
    assert Comparison.from_json({}, [verdict.to_json()]).sentences()[1] == (
        "y, forecasting, on 9 held-out series: on CRPS it ties with population GP (-10.0%; -25.0% "
        "to +5.0%); on RMSE it loses to interpolation (+50.0%; +25.0% to +75.0%)."
    )


def test_a_model_that_is_its_baseline_says_so_once():
    gaps = [Gap(metric, "population GP", 0.0, 0.0, 0.0) for metric in ("crps", "rmse")]
    verdict = Verdict("y", "forecasting", "9 series", gaps)
    assert str(verdict) == "y, forecasting, on 9 series: it equals population GP."


def test_a_summary_of_format_1_keeps_a_verdict():
    scores = dict.fromkeys(["nll", "mse", "coverage_90", "worst_10_nll"])
    rows = {
        f"y | mixed | {method}": scores | {"rmse": rmse, "crps": crps}
        for method, rmse, crps in [("model", 2.0, 1.0), ("interpolation", 1.0, 1.001)]
    }
    assert [gap.result for gap in Comparison.from_json(rows, None).verdicts[0].gaps] == [
        "tie",
        "loss",
    ]
