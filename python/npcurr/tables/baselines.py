"""Was the model worth it? Its scores on a table's series, beside those of simpler methods."""

from dataclasses import replace

import numpy as np

from npcurr.evaluation import metrics
from npcurr.inference.predictor import Predictor, latent_noise
from npcurr.models import Gaussian
from npcurr.tables.comparison import MIXED, MODEL, Comparison, Row
from npcurr.tables.residual import Residual
from npcurr.tables.schema import Schema
from npcurr.tables.series import Series
from npcurr.tasks import Tasks

_CONTEXTS: dict[str, tuple[int | None, bool]] = {
    "1 point": (1, False),
    "3 points": (3, False),
    "10 points": (10, False),
    "first half": (None, True),
    MIXED: (None, False),
}


def interpolate(tasks: Tasks, fallback: np.ndarray, x_scale: np.ndarray) -> np.ndarray:
    """Joins the dots and stays level past the ends; with several x, takes the nearest dot.

    Repeated x count by their mean, and `fallback` serves where there is no context.
    """
    guess, x = fallback.copy(), tasks.x / x_scale
    for task, output in zip(*np.nonzero(tasks.context_mask.any(1)), strict=True):
        given = np.flatnonzero(tasks.context_mask[task, :, output])
        known_x, known_y, asked = (
            x[task, given],
            tasks.y[task, given, output],
            tasks.targets_of(x)[task],
        )
        if x.shape[-1] == 1:
            places, which = np.unique(known_x[:, 0], return_inverse=True)
            guess[task, :, output] = np.interp(
                asked[:, 0], places, np.bincount(which, known_y) / np.bincount(which)
            )
        else:
            guess[task, :, output] = known_y[np.square(asked[:, None] - known_x).sum(-1).argmin(1)]
    return guess


def population_gp(model: Predictor) -> Predictor:
    """The GP under a model of a table, on its own."""
    return replace(model, model=Residual(), params={}, noise=latent_noise(1, Residual()))


def compare(model: Predictor, series: Series, schema: Schema) -> Comparison:
    assert isinstance(model.model, Residual)
    gp, points = population_gp(model), model.model.trained_context + 1
    outputs = [f"log {name}" if schema.log_y else name for name in schema.y]
    rows = []
    for context, (size, forecast) in _CONTEXTS.items():
        tasks = series.cases(points, size, forecast)
        if tasks is None:
            continue
        curve = gp.predict_tasks(tasks._replace(context_mask=np.zeros_like(tasks.context_mask)))
        methods = {
            MODEL: model.predict_tasks(tasks),
            "population GP": gp.predict_tasks(tasks),
            # As its std goes to 0, a prediction's CRPS becomes its absolute error.
            "interpolation": Gaussian(
                interpolate(tasks, curve.mean, model.scaling.x.scale), 1e-9 * curve.std
            ),
            "mean curve": curve,
        }
        for place, output in enumerate(outputs):
            only = tasks.one_output(place)
            for method, prediction in methods.items() if only.target_mask.any() else ():
                scores = metrics.score([(only, prediction)])
                if method == "interpolation":
                    scores = replace(scores, nll=np.nan, coverage_90=np.nan, worst_10_nll=np.nan)
                rows.append(Row(output, context, method, scores))
    return Comparison(sorted(rows, key=lambda row: outputs.index(row.output)))
