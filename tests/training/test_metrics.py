import numpy as np
import pytest
from scipy import integrate, stats

from npcurr import InputError
from npcurr.evaluation.metrics import score
from npcurr.evaluation.prediction import Prediction
from npcurr.tasks import Tasks

MEANS, STDS = np.array([-1.0, 0.5, 3.0]), np.array([0.3, 1.0, 2.0])
MIXTURE = Prediction(MEANS[:, None], STDS[:, None])


def density(y):
    return stats.norm.pdf(y, MEANS, STDS).mean()


def test_the_mixture_agrees_with_numerical_integration():
    def integral(function, low=-30, high=30):
        return integrate.quad(function, low, high, limit=200)[0]

    mean = integral(lambda y: y * density(y))
    assert MIXTURE.mean == pytest.approx(mean)
    assert MIXTURE.std**2 == pytest.approx(integral(lambda y: (y - mean) ** 2 * density(y)))
    assert MIXTURE.log_prob([0.7]) == pytest.approx(np.log(density(0.7)))
    assert integral(density, high=MIXTURE.quantile(0.95).item()) == pytest.approx(0.95)
    below = integral(lambda y: MIXTURE.cdf(y).item() ** 2, high=0.7)
    above = integral(lambda y: (1 - MIXTURE.cdf(y).item()) ** 2, low=0.7)
    assert MIXTURE.crps([0.7]) == pytest.approx(below + above)


def test_y_of_another_shape_is_refused_rather_than_broadcast():
    prediction = Prediction(np.zeros((1, 4, 1)), np.ones((1, 4, 1)))
    assert prediction.log_prob(np.zeros(4)).shape == (4, 1)
    with pytest.raises(InputError, match="shape"):
        prediction.log_prob(np.zeros(3))
    with pytest.raises(InputError, match="between 0 and 1"):
        prediction.quantile(95)


def test_metrics_average_within_a_task_and_then_over_tasks():
    y = np.array([[1, -1], [3, np.nan], [np.nan, np.nan]])[..., None]
    tasks = Tasks.join(y[:, :0], y[:, :0], np.zeros_like(y), y)
    scores = score([(tasks, Prediction(np.zeros((1, 3, 2, 1)), np.ones((1, 3, 2, 1))))])
    constant = 0.5 * np.log(2 * np.pi)
    expected = {
        "nll": constant + 2.5,
        "rmse": 2,
        "mse": 5,
        "coverage_90": 0.5,
        "worst_10_nll": constant + 4.5,
    }
    assert scores == pytest.approx(expected | {"crps": (0.602441 + 2.436575) / 2})
