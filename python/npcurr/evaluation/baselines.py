"""Was the model worth it? Its scores on a table's series, beside those of simpler methods."""

import numpy as np

from npcurr.evaluation import metrics
from npcurr.evaluation.prediction import Prediction
from npcurr.evaluation.predictor import Predictor, latent_noise
from npcurr.evaluation.verdict import MODEL, SEPARATOR
from npcurr.models.residual import Residual
from npcurr.tables.series import Series
from npcurr.tasks import Tasks

_NO_SPREAD = ("nll", "coverage_90", "worst_10_nll")
_CONTEXTS: dict[str, tuple[int | None, bool]] = {
    "1 point": (1, False),
    "3 points": (3, False),
    "10 points": (10, False),
    "first half": (None, True),
    "mixed": (None, False),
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


def _residual(model: Predictor) -> Residual:
    assert isinstance(model.model, Residual)
    return model.model


def population_gp(model: Predictor) -> Predictor:
    """The GP under a model of a table, on its own."""
    return Predictor(Residual(_residual(model).prior), {}, model.scaling, latent_noise(1, 0))


def compare(model: Predictor, series: Series, outputs: list[str]) -> dict[str, metrics.Scores]:
    """Rows named `output | context | method`."""
    gp, points = population_gp(model), _residual(model).trained_context + 1
    rows: list[tuple[int, str, metrics.Scores]] = []
    for context, (size, forecast) in _CONTEXTS.items():
        tasks = series.cases(points, size, forecast)
        if tasks is None:
            continue
        curve = gp.predict_tasks(tasks._replace(context_mask=np.zeros_like(tasks.context_mask)))
        dots = interpolate(tasks, curve.mean, model.scaling.x.scale)[None]
        methods = {
            MODEL: model.predict_tasks(tasks),
            "population GP": gp.predict_tasks(tasks),
            # As its spread goes to 0, a prediction's CRPS becomes its absolute error.
            "interpolation": Prediction(dots, 1e-9 * curve.stds),
            "mean curve": curve,
        }
        for place, output in enumerate(outputs):
            only = tasks._replace(
                target_mask=tasks.target_mask & (np.arange(len(outputs)) == place)
            )
            for method, prediction in methods.items() if only.target_mask.any() else ():
                scores = metrics.score([(only, prediction)])
                if method == "interpolation":
                    scores |= dict.fromkeys(_NO_SPREAD, np.nan)
                rows.append((place, SEPARATOR.join([output, context, method]), scores))
    return {name: scores for _, name, scores in sorted(rows, key=lambda row: row[0])}
