"""Data for the supervised benchmarks, and ways to spoil its training half."""

import gzip
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from sklearn import datasets

FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")
"""Where Debian's dataset-fashion-mnist puts it."""


@dataclass(frozen=True)
class Data:
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    is_wrong: np.ndarray

    @property
    def classes(self) -> int:
        """0 for a regression."""
        return int(self.test_y.max()) + 1 if self.y.dtype.kind == "i" else 0

    def rows(self, kept: np.ndarray) -> "Data":
        return replace(self, x=self.x[kept], y=self.y[kept], is_wrong=self.is_wrong[kept])


@cache
def fashion(folder: Path) -> Data:
    """Fashion-MNIST, pooled to 14 × 14, with each pixel standardised."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8)[header:]

    def part(name: str) -> tuple[np.ndarray, np.ndarray]:
        pixels = read(f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 14, 2, 14, 2)
        x = pixels.mean((2, 4), np.float32).reshape(-1, 196)
        return x, read(f"{name}-labels-idx1-ubyte.gz", 8).astype(int)

    (x, y), (test_x, test_y) = part("train"), part("t10k")
    x, test_x = ((part - x.mean(0)) / x.std(0) for part in (x, test_x))
    return Data(x, y, test_x, test_y, np.zeros(len(y), bool))


def _split(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Data:
    """A third for testing. A regression's y is standardised."""
    x = x.astype(np.float32)
    y = ((y - y.mean()) / y.std()).astype(np.float32) if y.dtype.kind == "f" else y
    test, train = np.split(rng.permutation(len(y)), [len(y) // 3])
    return Data(x[train], y[train], x[test], y[test], np.zeros(len(train), bool))


def digits(rng: np.random.Generator) -> Data:
    x, y = datasets.load_digits(return_X_y=True)
    return _split(x / 16, y, rng)


def table(name: str, rng: np.random.Generator, **options: object) -> Data:
    """One of scikit-learn's `load_…` or `make_…` sets, standardised."""
    if name.startswith("make_"):
        x, y = getattr(datasets, name)(random_state=rng.integers(2**31), **options)
    else:
        x, y = getattr(datasets, name)(return_X_y=True)
    return _split((x - x.mean(0)) / x.std(0), y, rng)


def spoilt(data: Data, share: float, rng: np.random.Generator) -> Data:
    """Labels become another class at random; values get an error of 5 standard deviations."""
    size, classes = len(data.y), data.classes
    is_wrong = rng.random(size) < share
    if classes:
        wrong = (data.y + rng.integers(1, classes, size)) % classes
    else:
        wrong = data.y + 5 * rng.standard_normal(size, np.float32)
    return replace(data, y=np.where(is_wrong, wrong, data.y), is_wrong=is_wrong)


def with_rare_classes(data: Data, rng: np.random.Generator) -> Data:
    """The classes, in a random order, keep from all down to 1 in 50 of their rows."""
    kept = np.geomspace(1, 1 / 50, data.classes)[rng.permutation(data.classes)]
    return data.rows(rng.random(len(data.y)) < kept[data.y])


def with_copies(data: Data, rng: np.random.Generator) -> Data:
    """80% of the rows become copies of 200 of the others."""
    kept = rng.permutation(len(data.y))[: len(data.y) // 5]
    return data.rows(np.r_[kept, rng.choice(kept[:200], len(data.y) - len(kept))])
