"""The shape of the population model's errors on held-out series, as a mixture of Gaussians."""

import numpy as np
import scipy

_USUAL = np.array([[0.4, 0.5, 0.1], [0, 0, 0], [0.6, 1, 2]])
"""Weights, means and standard deviations."""
_PRIOR_COUNTS = np.array([[10, 10, 3], [40, 40, 1], [15, 15, 2]])
"""How many errors each of those is worth. The last component is free to find rare spikes."""
_ITERATIONS = 30
_WITNESSES = 3
_SPIKE = 2.5
_ROOT_TWO_PI = np.sqrt(2 * np.pi)


def error_shape(
    errors: np.ndarray, sides: np.ndarray, weights: np.ndarray, witnesses: np.ndarray
) -> tuple[float, np.ndarray]:
    """The log-likelihood, and [3, components]: log weights, means and log standard deviations.

    Args:
        errors: In the population model's standard deviations.
        sides: −1 or 1 where y is at its lower or upper bound, so the error may be larger; else 0.
        weights: They sum to the number of independent errors that these are worth.
        witnesses: A number for each error's series. Errors count as no larger than a few series
            have shown, so one wild value makes no tail.
    """
    largest = np.zeros(witnesses.max(initial=0) + 1)
    np.maximum.at(largest, witnesses, abs(errors))
    limit = max(5, np.sort(largest)[-_WITNESSES:][0])
    errors, starts = errors.clip(-limit, limit), [_USUAL]
    for spikes in (errors[errors > _SPIKE], errors[errors < -_SPIKE]):
        if len(spikes) > 0.01 * len(errors):
            starts.append(np.column_stack([_USUAL[:, :2], [0.02, spikes.mean(), 1]]))
    fits = [_improved(start, errors[:, None], sides[:, None], weights) for start in starts]
    return max(fits, key=lambda fit: fit[0])


def _improved(
    start: np.ndarray, errors: np.ndarray, sides: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """After some steps of EM."""
    (shares, means, stds), at_bound = start, sides[:, 0] != 0
    for _ in range(_ITERATIONS):
        z = (errors - means) / stds
        likelihoods, first, second = -(z**2) / 2 - np.log(stds * _ROOT_TWO_PI), z.copy(), z**2
        # Past a bound, the moments are those of a truncated Gaussian.
        edge, side = z[at_bound], sides[at_bound]
        likelihoods[at_bound] = scipy.special.log_ndtr(-side * edge)
        density = np.exp(-(edge**2) / 2 - likelihoods[at_bound]) / _ROOT_TWO_PI
        first[at_bound], second[at_bound] = side * density, 1 + edge * side * density

        likelihoods += np.log(shares)
        parts = scipy.special.softmax(likelihoods, 1) * weights[:, None]
        counts = parts.sum(0)
        first, second = stds * (parts * first).sum(0), stds**2 * (parts * second).sum(0)
        moved = (counts * means + first) / (counts + _PRIOR_COUNTS[1]) - means
        squares = second - 2 * moved * first + counts * moved**2
        shares = (counts + _PRIOR_COUNTS[0]) / (counts + _PRIOR_COUNTS[0]).sum()
        means = means + moved
        stds = np.sqrt((squares + _PRIOR_COUNTS[2] * _USUAL[2] ** 2) / (counts + _PRIOR_COUNTS[2]))
    total = weights @ scipy.special.logsumexp(likelihoods, 1)
    return total, np.array([np.log(shares), means, np.log(stds)])
