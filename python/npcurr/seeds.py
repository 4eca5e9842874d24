"""Every random stream derives from (seed, purpose, step), so no stream disturbs another."""

import zlib

import numpy as np


def _sequence(seed: int, purpose: str, step: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), step))


def generator(seed: int, purpose: str, step: int = 0) -> np.random.Generator:
    """A NumPy generator for one purpose."""
    return np.random.Generator(np.random.PCG64(_sequence(seed, purpose, step)))


def integer(seed: int, purpose: str, step: int = 0) -> int:
    """A 64-bit seed, for the Rust generators."""
    return int(_sequence(seed, purpose, step).generate_state(1, np.uint64)[0])


def key_data(seed: int, purpose: str, step: int = 0) -> np.ndarray:
    """The two words of a JAX Threefry key."""
    return _sequence(seed, purpose, step).generate_state(2, np.uint32)
