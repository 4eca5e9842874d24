"""An MLP trained by AdamW. On one core this takes half the time that JAX does."""

from itertools import pairwise

import numba
import numpy as np

F = np.float32


@numba.njit(fastmath=True, error_model="numpy")
def _adamw(values, gradient, mean, square, rate, unbias_mean, unbias_square) -> None:
    for i in range(len(values)):
        # The two tiny constants keep dead units out of the subnormal numbers, which are slow.
        mean[i] = F(0.9) * mean[i] + F(0.1) * gradient[i] + F(1e-25)
        square[i] = F(0.999) * square[i] + F(0.001) * gradient[i] * gradient[i] + F(1e-30)
        move = mean[i] * unbias_mean / (np.sqrt(square[i] * unbias_square) + F(1e-8))
        values[i] -= rate * (move + F(0.05) * values[i])


def _losses_and_slopes(outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared error for real y, and otherwise cross-entropy."""
    if y.dtype.kind == "f":
        errors = outputs - y[:, None]
        return errors[:, 0] ** 2, 2 * errors
    logits, labelled = outputs - outputs.max(1, keepdims=True), (np.arange(len(y)), y)
    slopes = np.exp(np.maximum(logits, -30))
    totals = slopes.sum(1)
    slopes /= totals[:, None]
    slopes[labelled] -= 1
    return np.log(totals) - logits[labelled], slopes


class MLP:
    def __init__(self, widths: list[int], rng: np.random.Generator) -> None:
        shapes = list(pairwise(widths))
        ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in shapes])
        self.state, self.steps = np.zeros((4, ends[-1]), F), 0
        # A layer's last row is its bias.
        self.layers, self.gradients = (
            [part.reshape(-1, n) for part, n in zip(np.split(flat, ends), widths[1:], strict=False)]
            for flat in self.state[:2]
        )
        for layer, shape in zip(self.layers, shapes, strict=True):
            layer[:-1] = rng.normal(size=shape) / shape[0] ** 0.5

    def activations(self, x: np.ndarray) -> list[np.ndarray]:
        """From the input to the output."""
        values = [x]
        for layer in self.layers:
            value = values[-1] @ layer[:-1]
            value += layer[-1]
            values.append(value if layer is self.layers[-1] else np.maximum(value, 0, out=value))
        return values

    def losses(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _losses_and_slopes(self.activations(x)[-1], y)[0]

    def step(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, rate: float) -> np.ndarray:
        """Returns the unweighted losses."""
        values = self.activations(x)
        losses, slopes = _losses_and_slopes(values.pop(), y)
        slopes *= (weights / len(y)).astype(F)[:, None]
        for depth in reversed(range(len(self.layers))):
            np.matmul(values[depth].T, slopes, out=self.gradients[depth][:-1])
            slopes.sum(0, out=self.gradients[depth][-1])
            if depth:
                slopes = slopes @ self.layers[depth][:-1].T
                slopes *= values[depth] > 0
        self.steps += 1
        _adamw(*self.state, F(rate), *(F(1 / (1 - beta**self.steps)) for beta in (0.9, 0.999)))
        return losses
