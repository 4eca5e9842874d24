"""Kriging: what a few fixed Gaussian processes make of each point's nearest context.

Attention takes weighted means, and needs many layers to learn that two close points give a slope.
Kriging solves for that directly, so a network only has to judge it and correct it.

The long axis of every array here is the last, along which XLA's loops are vectorised.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from npcurr.arithmetic import ceil_divide
from npcurr.models.layers import least, squared_distances

_SMOOTH = [(0.1, 0.03), (0.2, 0.025), (0.4, 0.02), (1, 0.01), (0.4, 0.2), (1, 2)]
_ROUGH = [(0.15, 0.03), (0.5, 0.02)]
"""The length and the noise of RBF kernels, and of Matérn 3/2 kernels, for x and y of variance 1."""
_LENGTHS, _NOISES = np.array(_SMOOTH + _ROUGH, np.float32).T[..., None]
_IS_ROUGH = np.array([[0]] * len(_SMOOTH) + [[1]] * len(_ROUGH), np.float32)
KERNELS = len(_LENGTHS)
_POINTS_IN_CACHE = 64
_PAIRS_ON_A_GPU = 2**24
_ROWS_IN_A_LOOP = 4
_FAR = 1e18
_MOST_REPLICATES = 4
_TAPER = 8
"""A neighbour fades out over the last part in so many of the squared distance that is reached."""


class Kriged(NamedTuple):
    """For each point, from the context without that point. The last axes are [tasks, points]."""

    mean: jax.Array
    """Over the kernels, weighted by how well each explains the context."""
    std: jax.Array
    disagreements: jax.Array
    """[kernels, ...]: each one's mean less `mean`, in units of `std`."""
    features: jax.Array
    """[features, ...], of a size near 1."""


class _Fits(NamedTuple):
    """For a process of variance 1. Each is [kernels, tasks, points]."""

    mean: jax.Array
    variance: jax.Array
    squares: jax.Array
    """The neighbours' squared Mahalanobis length."""
    log_determinant: jax.Array
    neighbours: jax.Array
    """How many count, in effect."""


def krige(x: jax.Array, y: jax.Array, given: jax.Array, neighbours: int) -> Kriged:
    """From x of [tasks, points, width], y of [tasks, points] and the context's mask, [tasks, C]."""
    known_x, known_y = x[:, : given.shape[1]], y[:, : given.shape[1]]
    fits = _in_blocks(x, known_y, _with_few_replicates(known_x, known_y, given), neighbours)
    given = jnp.pad(given, ((0, 0), (0, x.shape[1] - given.shape[1])))
    size = given.sum(-1, keepdims=True).astype(jnp.float32)

    # The likelihood of a typical point with its neighbours, at the variance that suits them best.
    terms = jnp.stack(
        [
            fits.neighbours + 1,
            fits.squares + (y - fits.mean) ** 2 / fits.variance,
            fits.log_determinant + jnp.log(fits.variance),
        ]
    )
    count, squares, log_determinant = (terms * (given / size.clip(1))).sum(-1, keepdims=True)
    amplitude = (squares + 1) / (count + 1)
    evidence = -((count + 1) * jnp.log(amplitude) + log_determinant) / 2
    evidence += least(-jnp.moveaxis(evidence, 0, -1))
    weights = jax.nn.softmax(evidence * jnp.sqrt((size / (neighbours + 1)).clip(1)), 0)

    mean, variances = (weights * fits.mean).sum(0), amplitude * fits.variance
    variance = (weights * (variances + (fits.mean - mean) ** 2)).sum(0)
    std = jnp.sqrt(variance)
    disagreements = _levelled((fits.mean - mean) / std)
    surprise = _levelled(jnp.where(given, y - mean, 0) / std)
    features = [
        disagreements,
        jnp.log(variances / variance) / 3,
        jnp.log((fits.squares + 1) / (fits.neighbours + 1) / amplitude),
        jnp.broadcast_to(jnp.log1p(-evidence) - 1, variances.shape),
        jnp.stack([_levelled(mean), jnp.log(variance) / 4 + 1, surprise, abs(surprise)]),
    ]
    return Kriged(mean, std, disagreements, jnp.concatenate(features))


def _with_few_replicates(x: jax.Array, y: jax.Array, given: jax.Array) -> jax.Array:
    """The context's mask, in which many points of one x are left to a few at evenly spread ranks
    of y. They would otherwise crowd out all other neighbours, and then fade out as a tie."""
    task, place = np.arange(len(y))[:, None], np.arange(y.shape[1])
    order = jnp.lexsort([y, *jnp.moveaxis(x, -1, 0), ~given])
    keys = jnp.concatenate([x, given[..., None]], -1)[task, order]
    is_first = (keys != jnp.roll(keys, 1, 1)).any(-1) | (place == 0)
    start = jax.lax.cummax(jnp.where(is_first, place, 0), 1)
    count = jnp.zeros_like(start).at[task, start].add(1)[task, start]
    before, after = (
        (rank * _MOST_REPLICATES + count // 2) // count
        for rank in (place - start, place - start + 1)
    )
    return given & jnp.zeros_like(given).at[task, order].set(after > before)


def _levelled(values: jax.Array) -> jax.Array:
    return values * jax.lax.rsqrt(1 + values**2 / 16)


def _in_blocks(x: jax.Array, y: jax.Array, given: jax.Array, neighbours: int) -> _Fits:
    """A few points at a time: their matrices stay in cache, and memory is not quadratic."""
    points = x.shape[1]
    at_once = _POINTS_IN_CACHE if jax.default_backend() == "cpu" else _PAIRS_ON_A_GPU // y.shape[1]
    size = ceil_divide(points, min(ceil_divide(len(x) * points, at_once), points))
    if points <= size:
        return _local_fits(x, y, given, jnp.arange(points), neighbours)
    blocks = np.arange(points + -points % size).clip(max=points - 1).reshape(-1, size)
    found = jax.lax.map(lambda places: _local_fits(x, y, given, places, neighbours), blocks)
    return _Fits(
        *(jnp.moveaxis(part, 0, 2).reshape(KERNELS, len(x), -1)[..., :points] for part in found)
    )


def _local_fits(
    x: jax.Array, y: jax.Array, given: jax.Array, places: jax.Array, neighbours: int
) -> _Fits:
    """Of the points at these places in each task."""
    x, y, (tasks, span) = jnp.asarray(x), jnp.asarray(y), y.shape
    own_x = x[:, places]
    usable = given[:, None] & (places[:, None] != jnp.arange(span))
    squares = jnp.where(usable, squared_distances(own_x, x[:, :span]), _FAR)
    spare = (0, max(0, neighbours + 1 - span))
    squares = jnp.pad(squares.reshape(-1, span), ((0, 0), spare), constant_values=_FAR)
    closeness, nearest = (part.T for part in jax.lax.top_k(-squares, neighbours + 1))
    # Fading makes a prediction continuous in x, and keeps ties from depending on the order.
    weights = (_TAPER * (1 - (closeness[:-1] - 1e-12) / (closeness[-1] - 1e-12))).clip(0, 1)
    weights *= 2 - weights

    # Rows and columns: the neighbours, the point itself, and y.
    task, nearest = jnp.repeat(jnp.arange(tasks), len(places)), nearest[:-1].clip(max=span - 1)
    offsets = x[task, nearest] - own_x.reshape(len(task), -1)
    offsets = jnp.pad(jnp.moveaxis(offsets, -1, 0), ((0, 0), (0, 2), (0, 0)))
    values = jnp.pad(y[task, nearest] * weights, ((0, 2), (0, 0)))[:, None]
    padded = jnp.pad(weights, ((0, 2), (0, 0)), constant_values=1)
    distances = jnp.square(offsets[:, None] - offsets[:, :, None]).mean(0)
    matrix = _correlations(distances) * (padded * padded[:, None])[:, :, None]
    row, column = np.indices((neighbours + 2, neighbours + 2, 1, 1))[:2]
    matrix = jnp.where(row == column, 1 + (_NOISES * padded[:, None]) ** 2, matrix)
    matrix = jnp.where(np.maximum(row, column) > neighbours, values + values[:, None], matrix)

    ((variance, mean), (_, squares)), log_determinant = _eliminated(matrix, neighbours)
    count = jnp.broadcast_to(jnp.square(weights).sum(0), mean.shape)
    found = (-mean, jnp.maximum(variance, _NOISES**2), -squares, log_determinant, count)
    return _Fits(*(part.reshape(KERNELS, tasks, -1) for part in found))


def _eliminated(matrix: jax.Array, rows: int) -> tuple[jax.Array, jax.Array]:
    """The Schur complement of the first rows, and their log determinant, for all the small
    matrices along the later axes at once. LAPACK would take them one by one."""

    def eliminate(_: int, carried: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        matrix, log_determinant = carried
        first, pivot = matrix[0, 1:], matrix[0, 0]
        rest = matrix[1:, 1:] - first[:, None] * (first / pivot)
        return jnp.pad(rest, ((0, 1), (0, 1), (0, 0), (0, 0))), log_determinant + jnp.log(pivot)

    # A loop compiles fast but keeps its shapes, so the matrices shrink between a few loops.
    log_determinant = jnp.zeros(matrix.shape[2:])
    for done in range(0, rows, _ROWS_IN_A_LOOP):
        count = min(_ROWS_IN_A_LOOP, rows - done)
        matrix, log_determinant = jax.lax.fori_loop(0, count, eliminate, (matrix, log_determinant))
        matrix = matrix[:-count, :-count]
    return matrix, log_determinant


def _correlations(squared_distances: jax.Array) -> jax.Array:
    """From [..., points] to [..., kernels, points]."""
    squares = squared_distances.clip(1e-12, 1e4)[..., None, :]
    rough = jnp.sqrt(squares) * (_IS_ROUGH * 3**0.5 / _LENGTHS)
    return (1 + rough) * jnp.exp(
        -(rough + squares * ((1 - _IS_ROUGH) / 2 / _LENGTHS**2)).clip(max=30)
    )
