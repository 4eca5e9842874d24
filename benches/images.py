"""Completing images, against a Gaussian with the training pixels' covariance; and a large field.

python benches/images.py fashion [--folder /usr/share/datasets/fashion-mnist] [--out RUN]
python benches/images.py digits
python benches/images.py field
"""

import argparse
import gzip
import resource
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

import npcurr
from npcurr.models import Gaussian
from npcurr.tasks import ArrayTasks

TARGETS = 100


def fashion(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The training images, and the first 1,000 test images."""
    parts = (
        gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes())
        for name in ("train", "t10k")
    )
    train, test = (np.frombuffer(part, np.uint8, offset=16).reshape(-1, 28, 28) for part in parts)
    return train / np.float32(255), test[:1000] / np.float32(255)


def digits() -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_digits

    images = np.random.default_rng(1).permutation(load_digits().images / 16)
    return images[400:], images[:400]


def pixels(images: np.ndarray) -> np.ndarray:
    return np.stack(np.indices(images.shape[1:]), -1)


def gaussian(train: np.ndarray, known: np.ndarray, y: np.ndarray, wanted: np.ndarray) -> Gaussian:
    mean, covariance = train.mean(0), np.cov(train.T) + 1e-4 * np.eye(train.shape[1])
    across = covariance[wanted[:, :, None], known[:, None]]
    weights = np.linalg.solve(covariance[known[:, :, None], known[:, None]], across.mT).mT
    variance = covariance[wanted, wanted] - (weights * across).sum(-1)
    return Gaussian(
        mean[wanted, None] + weights @ (y - mean[known, None]), variance[..., None] ** 0.5
    )


def complete(train: np.ndarray, test: np.ndarray, sizes: list[int], out: str | None) -> None:
    began = time.perf_counter()
    model = npcurr.fit(tasks=ArrayTasks(pixels(train), train))
    print(f"{model.step:,} steps in {time.perf_counter() - began:.0f} s")
    if out:
        model.save(out)
    x, rng = pixels(train).reshape(-1, 2), np.random.default_rng(0)
    train, test = (part.reshape(len(part), -1).astype(float) for part in (train, test))
    for size in sizes:
        order = rng.random(test.shape).argsort(1)
        known, wanted = order[:, :size], order[:, size : size + TARGETS]
        y_known, y = (np.take_along_axis(test, part, 1)[..., None] for part in (known, wanted))
        for name, found in [
            ("npcurr", model.predict(x[known], y_known, x[wanted])),
            ("Gaussian", gaussian(train, known, y_known, wanted)),
        ]:
            errors = (found.mean - y) ** 2
            print(
                f"{size} pixels, {name}: RMSE {np.sqrt(errors.mean()):.4f} over all and "
                f"{np.sqrt(errors.mean(1)).mean():.4f} by image, CRPS {found.crps(y).mean():.4f}"
            )


def field(steps: int | None) -> None:
    rng = np.random.default_rng(0)
    fields = ndimage.gaussian_filter(rng.standard_normal((201, 256, 256), np.float32), (0, 8, 8))
    fields /= fields.std()
    model = npcurr.fit(tasks=ArrayTasks(pixels(fields), fields[1:]), steps=steps)
    x, y = pixels(fields).reshape(-1, 2), fields[0].ravel()
    known = rng.choice(len(x), 2000, replace=False)
    for call in ("first", "second"):
        before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
        found = model.predict(x[known], y[known], x)
        mean, _ = found.mean, found.std
        seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
        print(
            f"{call} call: {seconds:.2f} s, RMSE {np.sqrt(np.mean((mean - y) ** 2)):.3f}; the peak "
            f"memory of {before / 1e3:.0f} MB rose by {(peak.ru_maxrss - before) / 1e3:.0f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["fashion", "digits", "field"])
    parser.add_argument("--folder", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--out")
    parser.add_argument("--steps", type=int, help="for the field")
    given = parser.parse_args()
    if given.data == "field":
        field(given.steps)
    elif given.data == "digits":
        complete(*digits(), [8, 20, 40], given.out)
    else:
        complete(*fashion(given.folder), [20, 100], given.out)
