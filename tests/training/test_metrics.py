import numpy as np
import pytest

from npcurr.evaluation.metrics import score
from npcurr.models import Gaussian
from npcurr.tasks import Tasks


def test_metrics_average_within_a_task_and_then_over_tasks():
    y = np.array([[1, -1], [3, np.nan], [np.nan, np.nan]])[..., None]
    tasks = Tasks.join(y[:, :0], y[:, :0], np.zeros_like(y), y)
    scores = score([(tasks, Gaussian(np.zeros((3, 2, 1)), np.ones((3, 2, 1))))]).to_json()
    constant = 0.5 * np.log(2 * np.pi)
    expected = {
        "nll": constant + 2.5,
        "rmse": 2,
        "mse": 5,
        "coverage_90": 0.5,
        "worst_10_nll": constant + 4.5,
    }
    assert scores == pytest.approx(expected | {"crps": (0.602441 + 2.436575) / 2})
