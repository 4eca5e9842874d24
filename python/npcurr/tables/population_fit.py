"""Fits a population, and the warp of its y, by marginal likelihood.

The mean's weights are integrated out. Rounds of L-BFGS alternate with new weights for the series,
which is EM for their scales: a series that holds one wild value then sways the fit very little.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

from npcurr.tables import kernel as kernels
from npcurr.tables.features import Features, Layout, features
from npcurr.tables.kernel import Kernel
from npcurr.tables.population import Population
from npcurr.tables.population_prior import Numbers, belief, mean_blocks
from npcurr.tables.warp import BoxCox, WarpFamily
from npcurr.tasks.ragged import Ragged

_ROUNDS, _ITERATIONS = 3, 24
_PAIRS_FOR_THE_KERNEL, _ROWS_FOR_THE_KERNEL = 150_000, 5000
_TIMES_MORE_FOR_THE_MEAN = 8
_LEAST_NOISE, _JITTER = 1e-6, 1e-10
_WARP_STDS = np.array([0.7, 1.5])
_LOG_REACH = 9.0
_FREEDOMS = np.array([3, 4, 6, 9, 14, 22, 40, 100.0])[:, None]
_LENIENCY = 1 / 12**2


class _Batch(NamedTuple):
    """Series of about one length, padded."""

    seen: Features
    y: np.ndarray
    given: np.ndarray


class _Solved(NamedTuple):
    """A batch under one kernel."""

    parts: kernels.Parts
    terms: list[np.ndarray]
    precision: np.ndarray
    precise_design: np.ndarray
    z: np.ndarray
    log_determinant: float


class _Regression(NamedTuple):
    """The mean's weights under one kernel."""

    weights: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray
    """What the data alone tell of the weights, like `pull`."""
    pull: np.ndarray
    cost: float
    """What the weights' size and doubt add to the objective."""


def _batches(layout: Layout, knots: np.ndarray, series: Ragged, budget: int) -> list[_Batch]:
    """Of as many of the first series as the budget allows."""
    pairs, rows = np.cumsum(series.lengths**2), np.cumsum(series.lengths)
    within = (pairs <= budget * _PAIRS_FOR_THE_KERNEL) & (rows <= budget * _ROWS_FOR_THE_KERNEL)
    sizes, batches = np.ceil(np.log2(series.lengths[within].clip(8))), []
    for size in np.unique(sizes):
        which = np.flatnonzero(sizes == size)
        x, y = series.padded(which, series.lengths[which].max())
        given = ~np.isnan(y[..., 0])
        seen = features(layout, knots, np.nan_to_num(x))
        seen = seen._replace(design=seen.design * given[..., None])
        batches.append(_Batch(seen, np.where(given, y[..., 0], y[:, :1, 0]), given))
    return batches


def _scale_and_freedom(
    squares: np.ndarray, n: np.ndarray, freedoms: np.ndarray
) -> tuple[float, float]:
    """Of the Student-t process that best explains each series' sum of squares over `n` points."""
    typical = max(np.median(squares / n), 1e-3)
    scales = typical * np.exp(np.linspace(-1.5, 1.5, 61))[:, None, None]
    likelihoods = (
        scipy.special.gammaln((freedoms + n) / 2)
        - scipy.special.gammaln(freedoms / 2)
        - n / 2 * np.log(freedoms * scales)
        - (freedoms + n) / 2 * np.log1p(squares / (freedoms * scales))
    )
    # The series that fits worst has no say in how heavy the tails are.
    likelihoods[..., squares.argmax()] *= len(n) == 1
    best = np.unravel_index(likelihoods.sum(-1).argmax(), likelihoods.shape[:2])
    return scales[best[0]].item(), freedoms[best[1]].item()


class Fit:
    """One output's population.

    Args:
        layout: Of the series' x.
        knots: Of the mean, [x width, knots].
        series: In random order, each with a point or more: x in the model's units, y in the user's.
        warp: A curve, or the family to choose one from.
        start: Another fit's `numbers`, from which one round is enough.
        freedom: The degrees of freedom of the series' scales, if they are not to be learnt.
    """

    def __init__(
        self,
        layout: Layout,
        knots: np.ndarray,
        series: Ragged,
        warp: BoxCox | WarpFamily,
        start: Numbers | None = None,
        freedom: float | None = None,
    ) -> None:
        self._layout, self._knots, self._warp = layout, knots, warp
        self._freedoms = _FREEDOMS if freedom is None else np.array([[freedom]])
        self._blocks = mean_blocks(layout, knots, series.x[:1])
        self._guide = np.zeros(self._blocks[-1].columns.stop)
        self._use(_batches(layout, knots, series, 1))
        steps = np.diff(series.x[: 10 * _ROWS_FOR_THE_KERNEL, 0])
        step = np.quantile(steps[steps > 0], 0.25) if (steps > 0).any() else 1.0
        prior = belief(layout, knots, self._batches[0].seen, len(self._blocks), self._lengths, step)
        self._shapes = prior.mean
        self._mean, self._std, point, information = map(self._flat, prior)
        plain = self._numbers(point.copy())
        point = point if start is None else self._flat(start)
        least, most = self._mean - _LOG_REACH, self._mean + _LOG_REACH
        if isinstance(warp, WarpFamily):
            self._mean[-2:], self._std[-2:], point[-2:] = warp.usual, _WARP_STDS, warp.usual
            least[-2:], most[-2:] = warp.least, warp.most
        self._steps = self._std / np.sqrt(1 + information * self._std**2)
        free, steps = self._std > 0, self._steps[self._std > 0]

        def objective(moved: np.ndarray) -> tuple[float, np.ndarray]:
            point[free] = moved * steps
            try:
                with np.errstate(over="raise", invalid="raise"):
                    value, gradient = self.objective(point)
            except (np.linalg.LinAlgError, FloatingPointError):
                return 1e12, np.zeros_like(moved)
            return value, gradient[free] * steps

        for _ in range(_ROUNDS if start is None else 1):
            # Were the kernel to follow its own mean, the two could chase each other.
            self._guide = np.zeros_like(self._guide)
            self._guide = self._reweigh(plain._replace(warp=point[-2:]))
            self._reweigh(self._numbers(point))
            best = scipy.optimize.minimize(
                objective,
                point[free] / steps,
                jac=True,
                method="L-BFGS-B",
                bounds=scipy.optimize.Bounds(least[free] / steps, most[free] / steps),
                options={"maxiter": _ITERATIONS, "maxcor": 20, "ftol": 1e-9, "gtol": 0.05},
            )
            point[free] = steps * best.x
        if len(self._lengths) < len(series.lengths):
            self._use(_batches(layout, knots, series, _TIMES_MORE_FOR_THE_MEAN))
        self.point, self.numbers = point, self._numbers(point)
        self._mean_weights = self._reweigh(self.numbers)
        self.curve = self._curve(self.numbers.warp)

    def _use(self, batches: list[_Batch]) -> None:
        self._batches = batches
        self._lengths = np.concatenate([batch.given.sum(1) for batch in batches])
        self._series_weights = [np.ones(len(batch.y)) for batch in batches]

    def _flat(self, numbers: Numbers) -> np.ndarray:
        full = jax.tree.map(
            lambda like, part: np.broadcast_to(part, like.shape), self._shapes, numbers
        )
        return np.concatenate([part.ravel() for part in jax.tree.leaves(full)], dtype=float)

    def _numbers(self, point: np.ndarray) -> Numbers:
        likes, structure = jax.tree.flatten(self._shapes)
        parts = np.split(point, np.cumsum([like.size for like in likes])[:-1])
        return jax.tree.unflatten(
            structure, [part.reshape(like.shape) for part, like in zip(parts, likes, strict=True)]
        )

    def _curve(self, numbers: np.ndarray) -> BoxCox:
        return self._warp.curve(numbers) if isinstance(self._warp, WarpFamily) else self._warp

    def _kernel(self, numbers: Numbers) -> Kernel:
        amplitudes = numbers.kernel.amplitudes + numbers.common_amplitudes
        return numbers.kernel._replace(amplitudes=amplitudes)

    def _solve(self, numbers: Numbers) -> list[_Solved]:
        kernel, curve, solved = self._kernel(numbers), self._curve(numbers.warp), []
        for seen, y, given in self._batches:
            parts = kernels.parts(kernel, seen, seen.design @ self._guide)
            terms = kernels.stationary_terms(kernel, parts, parts, kernels.gaps(parts, parts)[1])
            among = sum(terms, parts.curves @ parts.curves.mT) * (given[..., None] & given[:, None])
            diagonal = np.arange(given.shape[1])
            among[:, diagonal, diagonal] += np.where(
                given, kernels.variances(parts)[1] + _LEAST_NOISE, 1
            )
            log_determinant = 2 * np.log(np.linalg.cholesky(among)[:, diagonal, diagonal]).sum()
            precision, z = np.linalg.inv(among), curve.forward(y) * given
            solved.append(
                _Solved(parts, terms, precision, precision @ seen.design, z, log_determinant)
            )
        return solved

    def _regress(self, numbers: Numbers, solved: list[_Solved]) -> _Regression:
        size = len(self._guide)
        prior, precision, pull = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size)
        for block, log_std in zip(self._blocks, numbers.log_effect_stds, strict=True):
            prior[block.columns, block.columns] += np.exp(2 * log_std) * block.covariance
        for batch, one, weights in zip(self._batches, solved, self._series_weights, strict=True):
            weighted = kernels.rows(one.precise_design * weights[:, None, None])
            precision += kernels.rows(batch.seen.design).T @ weighted
            pull += one.z.ravel() @ weighted
        # In the prior's own units no term of the cost can round to below 0. Where there is little
        # noise, the search would find such a place and take it for the best.
        root = np.linalg.cholesky(prior + _JITTER * np.diag(np.diag(prior)))
        factor = np.linalg.cholesky(np.eye(size) + root.T @ precision @ root)
        half = scipy.linalg.solve_triangular(factor, root.T, lower=True, check_finite=False)
        white = scipy.linalg.solve_triangular(factor.T, half @ pull, check_finite=False)
        cost = white @ white / 2 + np.log(np.diag(factor)).sum()
        return _Regression(root @ white, half.T @ half, precision, pull, cost)

    def _reweigh(self, numbers: Numbers) -> np.ndarray:
        """Finds the series' weights and returns the mean's. Each needs the other."""
        solved, n = self._solve(numbers), self._lengths
        for _ in range(3):
            weights, self._weight_covariance, *_ = self._regress(numbers, solved)
            errors = [
                one.z - batch.seen.design @ weights
                for batch, one in zip(self._batches, solved, strict=True)
            ]
            squares = np.concatenate(
                [
                    (error[:, None] @ one.precision @ error[..., None]).ravel().clip(0)
                    for error, one in zip(errors, solved, strict=True)
                ]
            )
            self._scale, self.freedom = _scale_and_freedom(squares, n, self._freedoms)
            shares = (self.freedom + n) / (self.freedom + squares / self._scale)
            self._series_weights = np.split(
                shares, np.cumsum([len(error) for error in errors])[:-1]
            )
        return weights

    def objective(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior at a point of the search, and its gradient."""
        numbers = self._numbers(point)
        kernel, solved = self._kernel(numbers), self._solve(numbers)
        weights, covariance, precision, pull, value = self._regress(numbers, solved)
        left = pull - precision @ weights
        by_kernel, by_z = [], []
        for (seen, _, given), one, shares in zip(
            self._batches, solved, self._series_weights, strict=True
        ):
            errors = one.z - seen.design @ weights
            pulls = one.precision @ errors[..., None]
            by_z.append(shares[:, None] * pulls[..., 0])
            value += (np.vdot(by_z[-1], errors) + one.log_determinant) / 2
            doubt = (kernels.rows(one.precise_design) @ covariance).reshape(
                one.precise_design.shape
            )
            explained = pulls * pulls.mT + doubt @ one.precise_design.mT
            slope = (one.precision - shares[:, None, None] * explained) / 2
            slope *= given[..., None] & given[:, None]
            mean = seen.design @ self._guide
            by_kernel.append(kernels.gradient(kernel, seen, mean, one.parts, one.terms, slope))
        in_kernel = jax.tree.map(lambda *parts: sum(parts), *by_kernel)
        curvature = precision - precision @ covariance @ precision - np.outer(left, left)
        in_effects = np.exp(2 * numbers.log_effect_stds) * [
            np.vdot(curvature[block.columns, block.columns], block.covariance)
            for block in self._blocks
        ]
        log_slopes, in_warp = self._warp_terms(numbers.warp, solved, by_z)
        gradient = self._flat(Numbers(in_kernel, in_kernel.amplitudes.sum(0), in_effects, in_warp))
        stds = np.where(self._std > 0, self._std, np.inf)
        off = (point - self._mean) / stds
        return value - log_slopes + off @ off / 2, gradient + off / stds

    def _warp_terms(
        self, numbers: np.ndarray, solved: list[_Solved], by_z: list
    ) -> tuple[float, Any]:
        """The warp's log Jacobian, and the gradient in its two numbers by finite differences."""
        if not isinstance(self._warp, WarpFamily):
            return 0.0, np.zeros(2)
        y, pulls = (
            np.concatenate(
                [part[batch.given] for part, batch in zip(parts, self._batches, strict=True)]
            )
            for parts in ([batch.y for batch in self._batches], by_z)
        )
        curves = [self._curve(numbers + move) for move in 1e-6 * np.eye(3, 2, -1)]
        log_slopes = np.array([np.log(curve.slope(y)).sum() for curve in curves])
        values = np.array([pulls @ curve.forward(y) for curve in curves]) - log_slopes
        return log_slopes[0], (values[1:] - values[0]) / 1e-6

    def population(self) -> Population:
        kernel, weights = self._kernel(self.numbers), self._mean_weights
        amplitudes = kernel.amplitudes.copy()
        amplitudes[:, 0] += np.log(self._scale) / 2
        amplitudes[-1, 0] = np.logaddexp(2 * amplitudes[-1, 0], np.log(_LEAST_NOISE)) / 2
        variances, axes = np.linalg.eigh((self._weight_covariance + self._weight_covariance.T) / 2)

        design = np.concatenate([batch.seen.design[batch.given] for batch in self._batches])
        effects = np.zeros((len(self._layout.levels), len(design)))
        for block in self._blocks:
            if block.covariate is not None:
                effects[block.covariate] += design[:, block.columns] @ weights[block.columns]
        varying = np.array(self._layout.varying, bool)

        rises = weights[self._blocks[2].columns]
        return Population(
            weights,
            axes * np.sqrt(variances.clip(0)),
            self._guide,
            kernel._replace(amplitudes=amplitudes),
            np.array([~varying, varying]) * effects.std(1),
            np.square(rises).sum() / max(np.ptp(self._knots[0]), 1),
            0.0,
            1 / self.freedom,
            _LENIENCY,
        )
