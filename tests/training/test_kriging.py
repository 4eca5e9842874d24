"""Kriging against the textbook's formulas, and the joint score against the chain rule."""

import jax
import numpy as np
import pytest
from scipy import integrate

from npcurr.evaluation import exact_gp, suites
from npcurr.inference.widening import _held_back
from npcurr.models import kriging
from npcurr.tasks import Tasks, catalogue, dynamics

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (2, 9, 1)).astype(np.float32)
Y = np.sin(3 * X[..., 0])


def test_with_room_for_the_whole_context_it_is_the_exact_posterior_without_the_point():
    given = np.ones((2, 6), bool)
    fits = jax.jit(lambda: kriging._in_blocks(X, Y[:, :6], given, 6))()
    squares = np.square(X[0] - X[0].T).astype(float)[..., None]
    covariances = np.moveaxis(np.asarray(kriging._correlations(squares))[..., 0], -1, 0)
    for kernel, covariance in enumerate(covariances + kriging._NOISES[..., None] ** 2 * np.eye(9)):
        for point in (2, 8):
            others = np.setdiff1d(np.arange(6), point)
            among, across, y = (
                covariance[np.ix_(others, others)],
                covariance[point, others],
                Y[0, others],
            )
            expected = [
                across @ np.linalg.solve(among, y),
                covariance[point, point] - across @ np.linalg.solve(among, across),
                y @ np.linalg.solve(among, y),
                np.linalg.slogdet(among)[1],
                len(others),
            ]
            found = [part[kernel, 0, point] for part in fits]
            np.testing.assert_allclose(found, expected, rtol=0.02, atol=2e-3)


def test_neither_blocks_nor_the_order_of_tied_neighbours_changes_it(monkeypatch):
    x = np.arange(-4, 5, dtype=np.float32)[None, :, None] / 8
    y, given = np.sin(3 * x[..., 0]), np.ones((1, 9), bool)
    whole = jax.jit(lambda: kriging.krige(x, y, given, 3))()
    monkeypatch.setattr(kriging, "_POINTS_IN_CACHE", 5)
    turned = jax.jit(lambda: kriging.krige(x[:, ::-1], y[:, ::-1], given, 3))()
    np.testing.assert_allclose(turned.mean[:, ::-1], whole.mean, atol=1e-4)
    np.testing.assert_allclose(turned.std[:, ::-1], whole.std, atol=1e-4)


def test_many_replicates_of_each_x_are_not_lost_in_any_order():
    x = np.repeat(np.float32([0.1, 0.4, 0.7, 0.9]), 20)[None, :, None]
    y = np.sin(4 * x[..., 0]) + rng.normal(0, 0.05, (1, 80)).astype(np.float32)
    given, order = np.arange(80)[None] % 20 > 1, rng.permutation(80)
    krige = jax.jit(lambda *parts: kriging.krige(*parts, 12).mean)
    np.testing.assert_allclose(krige(x, y, given), np.sin(4 * x[..., 0]), atol=0.1)
    shuffled = krige(x[:, order], y[:, order], given[:, order])
    np.testing.assert_allclose(shuffled, krige(x, y, given)[:, order], atol=1e-3)


def test_holding_back_parts_the_context_and_loses_none_of_it():
    _, tasks = next(catalogue.TASK_SETS["gp-rbf"].test_batches())
    tasks = tasks.take(slice(200))
    held = jax.device_get(jax.jit(lambda tasks: _held_back(tasks, 15))(tasks))

    def values(tasks, mask):
        return np.sort(np.where(mask, tasks.y, 9).astype(np.float32), 1)

    kept, asked = held.point_masks()
    np.testing.assert_array_equal(values(held, kept | asked), values(tasks, tasks.point_masks()[0]))
    np.testing.assert_array_equal(asked.sum(1), (tasks.context_mask.sum(1) + 1) // 3)
    assert not (kept & asked).any()


def test_the_joint_score_is_the_joint_density_of_a_gaussian_process():
    task_set = catalogue.TASK_SETS["gp-rbf"]
    genomes, x = np.tile([0.5, 1.0], (4000, 1)), rng.uniform(-1, 1, (4000, 6, 1))
    y = task_set.draw_y(genomes, x, rng)
    tasks = Tasks.join(x[:, :2], y[:, :2], x[:, 2:], y[:, 2:])
    scores = suites.score_batches([(tasks, lambda t: exact_gp.predict(task_set, genomes, t))])
    covariance = exact_gp.covariance(task_set.kernel, genomes, x)
    logs = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(covariance[:, :2, :2])[1]
    assert scores.joint_nll == pytest.approx(
        (logs.mean() / 4 + np.log(2 * np.pi) + 1) / 2, abs=0.05
    )
    assert scores.joint_nll < scores.nll - 0.5


def test_the_simulators_solve_their_equations():
    def solved(slopes, start, times):
        found = integrate.solve_ivp(
            slopes, (0, times.max()), start, dense_output=True, rtol=1e-9, atol=1e-12
        )
        return found.sol(times).T

    times = rng.uniform(0, 30, 20)
    x = np.tile(times[:, None], (2, 1, 1))
    genes = np.log10([[0.6, 0.1, 1e-3], [0.1, 0.2, 1e-3]])
    sir = solved(lambda _, s: [-0.6 * s[0] * s[1], (0.6 * s[0] - 0.1) * s[1]], [0.999, 1e-3], times)
    np.testing.assert_allclose(dynamics._epidemic(genes, x, rng)[0, :, 0], sir[:, 1], atol=2e-3)
    genes = np.log([[0.01, 0.5, 1, 0.01], [7, 0.01, 0.01, 7]])
    hunt = solved(lambda _, s: s * [0.01 * s[1] - 0.5, 1 - 0.01 * s[0]], [50, 100], times)
    found = dynamics._hunt(genes, x, rng)
    np.testing.assert_allclose(found[0], np.log10(hunt), atol=0.02)
    assert (found[1, :, 1] == 0).all()
