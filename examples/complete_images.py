"""Completes pictures of rings from a few of their pixels, and draws completed.png.

For your own images, replace `rings` with an array of [images, rows, columns].
"""

import numpy as np

import npcurr
from npcurr.tasks import ArrayTasks

SIDE = 20
PIXELS = np.stack(np.indices((SIDE, SIDE)), -1)  # each pixel's row and column


def rings(rng, count):
    centres, radii = rng.uniform(7, 12, (count, 1, 1, 2)), rng.uniform(3, 7, (count, 1, 1))
    distances = np.linalg.norm(PIXELS - centres, axis=-1)
    return np.clip(2 - np.abs(distances - radii), 0, 1)


def main(picture="completed.png", **options):
    rng = np.random.default_rng(0)
    model = npcurr.fit(tasks=ArrayTasks(PIXELS, rings(rng, 1500)), **options)

    x, y = PIXELS.reshape(-1, 2), rings(rng, 1).ravel()
    known = rng.choice(len(x), 40, replace=False)
    prediction = model.predict(x[known], y[known], x)
    error = np.sqrt(np.mean((prediction.mean - y) ** 2))
    print(f"RMSE from 40 pixels: {error:.2f}, where the image's own mean gives {y.std():.2f}")
    print(f"The corner is black with a chance of {prediction.cdf(0)[0]:.0%}")
    model.plot(x[known], y[known]).savefig(picture)
    return error / y.std()


if __name__ == "__main__":
    main()
