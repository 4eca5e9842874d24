"""What every sampler promises."""

import copy
import io
import itertools
import multiprocessing
import operator
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from frequencies import follows
from npcurr.samplers import (
    ActiveBiasSampler,
    LearnableSampler,
    RegretSampler,
    ReplaySampler,
    UniformSampler,
    WeightedSampler,
)

MAKERS = {
    "uniform": lambda size, seed: UniformSampler(size, seed=seed),
    "weighted": lambda size, seed: WeightedSampler(np.ones(size), seed=seed),
    "active_bias": lambda size, seed: ActiveBiasSampler(size, seed=seed),
    "learnable": lambda size, seed: LearnableSampler(size, seed=seed),
    "replay": lambda size, seed: ReplaySampler(size, seed=seed),
    "regret": lambda size, seed: RegretSampler(
        np.zeros(size), np.arange(size) % 3, hedge=0.25, seed=seed
    ),
}


def trained(name, size=50, seed=0):
    sampler, rng = MAKERS[name](size, seed), np.random.default_rng(0)
    for _ in range(3):
        sampler.update(rng.permutation(size), rng.uniform(0.2, 2, size))
    sampler.update(np.arange(size // 10), rng.uniform(0.2, 2, size // 10))
    return sampler


def assert_same_state(first, second):
    np.testing.assert_equal(first.state_dict(), second.state_dict())


@pytest.fixture(params=MAKERS)
def name(request):
    return request.param


@pytest.mark.parametrize("size", [1, 3, 7, 8, 9, 63, 64, 65, 511, 513, 12_800])
def test_draws_follow_the_probabilities(name, size):
    sampler = trained(name, size)
    probabilities = sampler.probabilities()
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities.min() > 0
    assert follows(sampler.sample(max(50_000, 150 * size)), probabilities)


@pytest.mark.parametrize(("size", "bias"), [(9, 1.01), (12_800, 1.06)])
def test_a_slightly_biased_sampler_fails_that_test(size, bias):
    weights = trained("weighted", size).probabilities()
    biased = WeightedSampler(weights * np.where(np.arange(size) % 2, bias, 1), seed=0)
    assert not follows(biased.sample(150 * 12_800), weights)


@pytest.mark.parametrize("name", ["weighted", "active_bias", "replay", "regret"])
def test_draws_without_replacement_are_successive_draws(name):
    sampler = trained(name, 4)
    p = sampler.probabilities()
    orders = list(itertools.permutations(range(4)))
    expected = [p[a] * p[b] / (1 - p[a]) * p[c] / (1 - p[a] - p[b]) for a, b, c, _ in orders]
    draws = [orders.index(tuple(sampler.sample(4, replace=False))) for _ in range(20_000)]
    assert follows(draws, expected)


def test_draws_without_replacement_are_distinct_or_refused(name):
    sampler = trained(name)
    sampler.sample(33)
    assert sorted(sampler.sample(50, replace=False)) == list(range(50))
    with pytest.raises(ValueError, match="51 distinct tasks: only 50"):
        sampler.sample(51, replace=False)


def test_probabilities_of_chosen_tasks(name):
    sampler = trained(name)
    drawn = sampler.sample(12).reshape(3, 4)
    np.testing.assert_array_equal(sampler.probabilities(drawn), sampler.probabilities()[drawn])


def test_seeds_pin_the_stream(name):
    pinned = {
        "uniform": [2, 9, 36, 23, 48, 25],
        "weighted": [37, 16, 48, 3, 5, 8],
        "active_bias": [36, 15, 5, 49, 8, 3],
        "learnable": [4, 26, 11, 42, 48, 35],
        "replay": [39, 19, 48, 5, 5, 7],
        "regret": [33, 40, 14, 45, 26, 7],
    }
    assert trained(name, seed=7).sample(6).tolist() == pinned[name]
    assert trained(name, seed=8).sample(6).tolist() != pinned[name]


@pytest.mark.parametrize(
    ("indices", "values", "message"),
    [
        ([0, 1, 2], [1, 1, np.nan], "position 2"),
        ([0, 1, 2], [1, np.inf, 1], "position 1"),
        ([0, 1, 2], [1, 1, -np.inf], "position 2"),
        ([0, 1], [1.7e308, 1.7e308], "position"),
        ([0, 50], [1, 1], "index 50 at position 1"),
        ([0, -1], [1, 1], "index -1 at position 1"),
        ([0, 1], [1], "each index needs one value"),
        ([0, 1], 1.0, "each index needs one value"),
        (np.zeros((2, 3), int), np.ones((3, 2)), "each index needs one value"),
        ([0.5], [1], "must be integers"),
        ([True], [1], "must be integers"),
        ([0], ["1"], "must be real numbers"),
    ],
)
def test_a_bad_update_changes_nothing(name, indices, values, message):
    sampler = trained(name)
    with pytest.raises((ValueError, TypeError), match=message):
        sampler.update(indices, values)
    assert_same_state(sampler, trained(name))


def test_other_bad_calls_change_nothing(name):
    sampler = trained(name)
    for call in (
        lambda: sampler.sample(-1),
        lambda: sampler.sample(10**12),
        lambda: sampler.reset([3, 50]),
        lambda: sampler.probabilities([-1]),
        lambda: MAKERS[name](0, 0),
        lambda: MAKERS[name](5, -1),
    ):
        with pytest.raises(ValueError):
            call()
    sampler.update([], [])
    assert sampler.sample(0).shape == (0,)
    assert_same_state(sampler, trained(name))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def on_jax(array):
    import jax.numpy as jnp

    return jnp.asarray(array, jnp.bfloat16 if array.dtype.kind == "f" else None)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        unaligned,
        on_jax,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: a.astype(np.int32),
        lambda a: a.astype(np.float16 if a.dtype.kind == "f" else np.uint8),
        lambda a: a.astype(np.float32 if a.dtype.kind == "f" else np.uint64),
    ],
)
def test_any_array_gives_the_same_result(name, convert):
    indices, values = np.array([[3, 1, 3], [1, 3, 4]]), np.array([[1.0, 2, 3], [4, 5, 9]])
    expected = trained(name)
    expected.update(indices.ravel(), values.ravel())
    for arguments in ((convert(indices), values), (indices, convert(values))):
        sampler = trained(name)
        sampler.update(*arguments)
        assert_same_state(sampler, expected)


@pytest.mark.parametrize(
    "convert",
    [
        np.copy,
        read_only,
        unaligned,
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: a.astype(np.float32 if a.dtype.kind == "f" else np.int32),
    ],
)
def test_flat_arrays_give_what_lists_do(name, convert):
    """Rust takes plain ones as they are."""
    indices, values = np.array([3, 1, 3, 4]), np.array([1.0, 2, 3, 9])
    expected = trained(name)
    expected.update(indices.tolist(), values.tolist())
    for arguments in ((convert(indices), values), (indices, convert(values))):
        sampler = trained(name)
        sampler.update(*arguments)
        assert_same_state(sampler, expected)


def test_arrays_are_never_shared(name):
    sampler, other = trained(name), MAKERS[name](50, 9)
    first = sampler.sample(10)
    kept = first.copy()
    sampler.sample(10)
    np.testing.assert_array_equal(first, kept)
    state = sampler.state_dict()
    other.load_state_dict(state)
    for array in [*state.values(), sampler.probabilities()]:
        array[...] = 0
    assert_same_state(sampler, other)


def through_npz(sampler):
    file, other = io.BytesIO(), copy.copy(sampler)
    np.savez(file, **sampler.state_dict())
    other.sample(5)
    other.load_state_dict(np.load(io.BytesIO(file.getvalue())))
    return other


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s)), through_npz]
)
def test_a_copy_continues_the_stream(name, clone):
    sampler = trained(name)
    twin = clone(sampler)
    for _ in range(5):
        drawn = sampler.sample(30)
        np.testing.assert_array_equal(twin.sample(30), drawn)
        sampler.update(drawn, drawn + 1.0)
        twin.update(drawn, drawn + 1.0)


def test_a_spawned_worker_continues_the_stream():
    samplers, draw = [trained(name) for name in MAKERS], operator.methodcaller("sample", 20)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        np.testing.assert_equal(list(worker.map(draw, samplers)), list(map(draw, samplers)))


def test_a_damaged_or_foreign_state_is_refused(name):
    sampler = trained(name)
    state = sampler.state_dict()
    wrong = [{k: v for k, v in state.items() if k != lost} for lost in state if lost != "hedge"]
    wrong += [state | {k: v[:-1]} for k, v in state.items() if v.ndim and v.size]
    wrong += [
        state | {k: -1 - np.abs(v)}
        for k, v in state.items()
        if k in ("order", "weights", "squares", "size")
    ]
    wrong += [trained(name, 51).state_dict(), state | {"format": 2}, state | {"kind": "Other"}]
    for bad in wrong:
        with pytest.raises(ValueError):
            sampler.load_state_dict(bad)
    assert_same_state(sampler, trained(name))


def test_threads_share_a_sampler():
    sampler = ActiveBiasSampler(100, seed=0)

    def work(_):
        for _ in range(2000):
            sampler.update(sampler.sample(16), np.arange(16))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert sampler.statistics().counts().sum() == 4 * 2000 * 16


def test_the_samplers_load_without_jax():
    code = (
        "import sys, npcurr.samplers, npcurr.genetic; "
        "print({'jax', 'torch', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
