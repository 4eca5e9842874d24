"""How one series strays from the population's mean, for NumPy and JAX arrays alike."""

from typing import Any, NamedTuple

import numpy as np

from npcurr.tables.features import Features

_ROOT_3 = 3**0.5
LOCAL = 2
"""The terms that are not seasonal: a rough one and a smooth one."""


class Kernel(NamedTuple):
    """A sum of terms, each with an amplitude that changes with x, the covariates and the mean.

    In order: Matérn 1/2, Matérn 3/2, a fading periodic term for each season, random curves, noise.
    """

    amplitudes: Any
    """[terms, traits + 1]: each term's log amplitude is linear in the traits and the mean."""
    loadings: Any
    """[shapes + 1, shapes + 1]: a root of the covariance of the shares of the shapes and mean."""
    log_speeds: Any
    """[x width, stretches]: how fast time runs."""
    log_rates: Any
    """[terms − 2]: how fast each term forgets."""
    log_sharpness: Any
    """[seasons]: how little of a period a season's term remembers."""


class Parts(NamedTuple):
    """What a kernel makes of some points. Each is [..., points, columns]."""

    amplitudes: Any
    curves: Any
    time: Any
    cosines: Any
    sines: Any


def with_mean(columns: Any, mean: Any) -> Any:
    """The mean as a further trait or shape, held back where it is far out."""
    xp = mean.__array_namespace__()
    return xp.concatenate([columns, 3 * xp.tanh(mean[..., None] / 3)], axis=-1)


def parts(kernel: Kernel, seen: Features, mean: Any) -> Parts:
    xp = mean.__array_namespace__()
    amplitudes = xp.exp(with_mean(seen.traits, mean) @ kernel.amplitudes.T)
    return Parts(
        amplitudes,
        amplitudes[..., -2, None] * (with_mean(seen.shapes, mean) @ kernel.loadings),
        (seen.stretches * xp.exp(kernel.log_speeds)).sum(-1),
        xp.cos(seen.angles),
        xp.sin(seen.angles),
    )


def gaps(left: Parts, right: Parts) -> tuple[Any, Any]:
    """Differences in time, [..., left, right, x width], and their lengths."""
    xp = left.time.__array_namespace__()
    apart = left.time[..., None, :] - right.time[..., None, :, :]
    if apart.shape[-1] == 1:
        return apart, xp.abs(apart[..., 0])
    return apart, xp.sqrt(xp.square(apart).sum(-1) + 1e-12)


def out_of_phase(left: Parts, right: Parts, season: int) -> Any:
    """0 for points a whole number of periods apart, and at most 2."""
    cosines = left.cosines[..., None, season] * right.cosines[..., None, :, season]
    return 1 - cosines - left.sines[..., None, season] * right.sines[..., None, :, season]


def stationary_terms(kernel: Kernel, left: Parts, right: Parts, distance: Any) -> list[Any]:
    """All but the random curves and the noise, each [..., left, right]."""
    xp, terms = distance.__array_namespace__(), []
    for place in range(len(kernel.log_rates)):
        r = distance * xp.exp(kernel.log_rates[place])
        if place == 0:
            alike = xp.exp(-r)
        elif place == 1:
            alike = (1 + _ROOT_3 * r) * xp.exp(-_ROOT_3 * r)
        else:
            sharpness = xp.exp(kernel.log_sharpness[place - LOCAL])
            alike = xp.exp(-r - sharpness * out_of_phase(left, right, place - LOCAL))
        terms.append(
            alike * left.amplitudes[..., None, place] * right.amplitudes[..., None, :, place]
        )
    return terms


def covariance(kernel: Kernel, left: Parts, right: Parts) -> Any:
    """Without the noise."""
    terms = stationary_terms(kernel, left, right, gaps(left, right)[1])
    return sum(terms, left.curves @ right.curves.mT)


def variances(ours: Parts) -> tuple[Any, Any]:
    """Of the signal and of the noise."""
    squares = ours.amplitudes**2
    return squares[..., :-2].sum(-1) + (ours.curves**2).sum(-1), squares[..., -1]


def rows(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1, array.shape[-1])


def gradient(
    kernel: Kernel, seen: Features, mean: np.ndarray, ours: Parts, terms: list, slope: np.ndarray
) -> Kernel:
    """From a function's `slope` in each entry of the covariances, [series, points, points], which
    is symmetric, to its gradient in the kernel. By hand, so that a fit compiles nothing."""
    apart, distance = gaps(ours, ours)
    by_amplitude, by_distance, log_rates, log_sharpness = [], 0.0, [], []
    for place, term in enumerate(terms):
        weighted, rate = slope * term, np.exp(kernel.log_rates[place])
        by_amplitude.append(2 * weighted.sum(-1))
        if place >= LOCAL:
            phase = out_of_phase(ours, ours, place - LOCAL)
            log_sharpness.append(
                -np.vdot(weighted, phase) * np.exp(kernel.log_sharpness[place - LOCAL])
            )
        r = _ROOT_3 * rate * distance if place == 1 else None
        weighted *= -rate if r is None else -_ROOT_3 * rate * r / (1 + r)
        log_rates.append(np.vdot(weighted, distance))
        by_distance = by_distance + weighted
    by_curves = 2 * slope @ ours.curves
    by_amplitude.append((by_curves * ours.curves).sum(-1))
    by_amplitude.append(2 * np.diagonal(slope, axis1=1, axis2=2) * variances(ours)[1])
    by_time = 2 * np.einsum("sij,sijd->sid", by_distance / distance.clip(1e-12), apart)

    shapes = with_mean(seen.shapes, mean) * ours.amplitudes[..., -2, None]
    return Kernel(
        rows(np.stack(by_amplitude, -1)).T @ rows(with_mean(seen.traits, mean)),
        rows(shapes).T @ rows(by_curves),
        np.einsum("sid,sidk->dk", by_time, seen.stretches) * np.exp(kernel.log_speeds),
        np.array(log_rates),
        np.array(log_sharpness),
    )
