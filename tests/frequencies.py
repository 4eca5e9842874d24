import numpy as np
from scipy import stats

FALSE_ALARM_RATE = 1e-4


def follows(draws, probabilities):
    """A chi-square test that a correct sampler fails once in 10,000 seeds."""
    counts = np.bincount(draws, minlength=len(probabilities))
    expected = np.asarray(probabilities) * len(draws)
    possible = expected > 0
    assert expected[possible].min() >= 5, "too few draws for a chi-square test"
    if len(counts) > len(expected) or counts[~possible].any():
        return False
    if possible.sum() == 1:
        return True
    return stats.chisquare(counts[possible], expected[possible]).pvalue > FALSE_ALARM_RATE
