"""Active Bias's cycle as one would write it with other tools. None of them checks its input."""

import itertools
from collections.abc import Callable

import cpprb
import jax
import numba
import numpy as np
import torch
from flashbax.buffers import sum_tree
from torchrl.data import LazyTensorStorage, PrioritizedSampler

Cycle = Callable[[], object]
EPSILON = 0.05
rng = np.random.default_rng(0)


def _statistics(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts, means and sums of squares, as after a burn-in."""
    return np.full(size, 3.0), rng.random(size), rng.random(size) / 3


def _numpy_scorer(size: int, batch: int) -> Callable[[np.ndarray], np.ndarray]:
    """Vectorised Welford. It counts a task drawn twice only once, which is to its advantage."""
    counts, means, squares = _statistics(size)
    batches = itertools.cycle(rng.random((16, batch)))

    def rescore(indices: np.ndarray) -> np.ndarray:
        losses, count, before = next(batches), counts[indices] + 1, means[indices]
        mean = before + (losses - before) / count
        square = squares[indices] + (losses - before) * (losses - mean)
        counts[indices], means[indices], squares[indices] = count, mean, square
        variance = square / (count - 1)
        return np.sqrt(variance + variance**2 / (count - 1)) + EPSILON

    return rescore


def numpy_cumsum(size: int, batch: int) -> Cycle:
    weights, rescore = rng.random(size), _numpy_scorer(size, batch)

    def cycle() -> None:
        ends = np.cumsum(weights)
        indices = ends.searchsorted(rng.random(batch) * ends[-1])
        weights[indices] = rescore(indices)

    return cycle


def cpprb_buffer(size: int, batch: int) -> Cycle:
    buffer = cpprb.PrioritizedReplayBuffer(size, {"task": {"dtype": np.int8}}, alpha=1.0)
    buffer.add(task=np.zeros(size, np.int8), priorities=rng.random(size))
    rescore = _numpy_scorer(size, batch)

    def cycle() -> None:
        indices = buffer.sample(batch)["indexes"]
        buffer.update_priorities(indices, rescore(indices))

    return cycle


def torchrl_sampler(size: int, batch: int) -> Cycle:
    """The sampler alone: no item is read from the storage."""
    torch.set_num_threads(1)
    storage, sampler = LazyTensorStorage(size), PrioritizedSampler(size, alpha=1.0, beta=1.0)
    storage.set(range(size), torch.zeros(size, dtype=torch.int8))
    sampler.update_priority(torch.arange(size), torch.rand(size))
    rescore = _numpy_scorer(size, batch)

    def cycle() -> None:
        indices, _ = sampler.sample(storage, batch)
        sampler.update_priority(indices, torch.from_numpy(rescore(indices.numpy())).float())

    return cycle


def flashbax_tree(size: int, batch: int) -> Cycle:
    """The tree alone, with no variances, as one jitted call that updates in place."""
    weights = jax.numpy.asarray(rng.random(batch), "float32")
    tree = sum_tree.set_batch_bincount(sum_tree.init(size), np.arange(size), rng.random(size))
    carried = [(tree, jax.random.key(0))]

    @jax.jit(donate_argnums=0)
    def advance(state: tuple) -> tuple:
        tree, (key, draw_key) = state[0], jax.random.split(state[1])
        indices = sum_tree.stratified_sample(tree, batch, draw_key)
        return (sum_tree.set_batch_scan(tree, indices, weights), key), indices

    def cycle() -> None:
        carried[0], indices = advance(carried[0])
        indices.block_until_ready()

    return cycle


@numba.njit
def _draw(tree: np.ndarray, batch: int) -> np.ndarray:
    leaves, indices = len(tree) // 2, np.empty(batch, np.int64)
    for place in range(batch):
        mass, node = np.random.random() * tree[1], 1  # noqa: NPY002 (Numba's own generator)
        while node < leaves:
            node *= 2
            if mass >= tree[node]:
                mass -= tree[node]
                node += 1
        indices[place] = node - leaves
    return indices


@numba.njit(error_model="numpy")
def _update(tree, counts, means, squares, indices, losses) -> None:
    for place in range(len(indices)):
        task, loss = indices[place], losses[place]
        before = loss - means[task]
        counts[task] += 1
        means[task] += before / counts[task]
        squares[task] += before * (loss - means[task])
        variance = squares[task] / (counts[task] - 1)
        node = task + len(tree) // 2
        tree[node] = np.sqrt(variance + variance**2 / (counts[task] - 1)) + EPSILON
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


def numba_tree(size: int, batch: int) -> Cycle:
    tree, statistics = np.zeros(2 << (size - 1).bit_length()), _statistics(size)
    _update(tree, *statistics, np.arange(size), rng.random(size))
    batches = itertools.cycle(rng.random((16, batch)))
    return lambda: _update(tree, *statistics, _draw(tree, batch), next(batches))


PEERS = {
    "NumPy cumsum": numpy_cumsum,
    "cpprb": cpprb_buffer,
    "TorchRL": torchrl_sampler,
    "flashbax (tree only)": flashbax_tree,
    "Numba binary tree": numba_tree,
}
