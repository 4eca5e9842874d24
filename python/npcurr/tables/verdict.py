"""Was the model worth it? Its scores on held-out series, paired with those of simpler methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import jax
import numpy as np
import scipy

from npcurr.evaluation import metrics
from npcurr.inference.predictor import Predictor
from npcurr.models.distributions import Distribution, Gaussian
from npcurr.tables import baselines
from npcurr.tables.cases import Cases, Table
from npcurr.tables.comparison import MIXED, MODEL, Comparison, Gap, Row, Verdict
from npcurr.tables.model import TableModel
from npcurr.tables.seasons import usual_step
from npcurr.tasks import Tasks

POPULATION, MEAN_CURVE = "population GP", "mean curve"
FORECASTING, FILLING_IN, ENDS = "forecasting", "filling in", "forecasting the ends"
_SIZES: dict[str, int | str] = {"1 point": 1, "3 points": 3, "10 points": 10, "first half": "half"}
_SHARE_FOR_A_SIZE = 0.3
_NO_SPREAD = dict.fromkeys(("nll", "coverage_90", "worst_10_nll"), np.nan)
_LEAST_UNITS = 4
_ROUNDING = 1e-3
"""Of y's spread. Errors below it are not told apart."""

Answers = Mapping[str, Distribution]


def compare(model: Predictor, table: Table, outputs: Sequence[str]) -> Comparison:
    """With folds, each series is scored by the network and the population that held it out."""
    rows, verdicts = [], []
    for context, cases, answers in _answered(model, table):
        for place, output in enumerate(outputs):
            only = cases.tasks.target_mask & (np.arange(len(outputs)) == place)
            if not only.any():
                continue
            tasks, scored = cases.tasks._replace(target_mask=only), only.any((1, 2))
            each = {method: metrics.per_task(tasks, answer) for method, answer in answers.items()}
            for method, values in each.items():
                scores = metrics.summarise(values)[0]
                has_spread = method in (MODEL, POPULATION, MEAN_CURVE)
                rows.append(
                    Row(
                        output,
                        context,
                        method,
                        scores if has_spread else replace(scores, **_NO_SPREAD),
                    )
                )
            if context in (FORECASTING, FILLING_IN, ENDS):
                floor = _ROUNDING * model.scaling.y.scale[place]
                evidence = _evidence(table, cases.take(scored), context)
                verdicts.append(
                    Verdict(output, context, evidence, *_gaps(each, cases.units[scored], floor))
                )
    return Comparison(
        sorted(rows, key=lambda row: outputs.index(row.output)),
        sorted(verdicts, key=lambda verdict: outputs.index(verdict.output)),
    )


def _answered(model: Predictor, table: Table) -> Iterator[tuple[str, Cases, Answers]]:
    assert isinstance(model.model, TableModel)
    # With no weights the networks change nothing, and the program is the one already compiled.
    population = replace(model, params=jax.tree.map(np.zeros_like, model.params))
    x_scale, step = model.scaling.x.scale[: model.model.layout.width], usual_step(table.series)

    def answers(tasks: Tasks) -> Answers:
        curve = population.predict_tasks(
            tasks._replace(context_mask=np.zeros_like(tasks.context_mask))
        )
        rules = {"interpolation": baselines.interpolate(tasks, curve.mean, x_scale)}
        names = ["seasonal naive", "seasonal naive, longer season"]
        for name, period in zip(
            names, table.periods if table.periods is not None and step else (), strict=False
        ):
            rules[name] = baselines.seasonal_naive(tasks, rules["interpolation"], period, step)
        # As its spread goes to 0, a prediction's CRPS becomes its absolute error.
        spread = np.broadcast_to(1e-9 * model.scaling.y.scale, tasks.target_mask.shape)
        return {
            MODEL: model.predict_tasks(tasks),
            POPULATION: population.predict_tasks(tasks),
            **{name: Gaussian(guess, spread) for name, guess in rules.items()},
            MEAN_CURVE: curve,
        }

    for context, size in _SIZES.items():
        if cases := table.cases(size, size == "half", _SHARE_FOR_A_SIZE):
            yield context, cases, answers(cases.tasks)
    if cases := table.cases():
        found = answers(cases.tasks)
        yield MIXED, cases, found
        given, asked = cases.tasks.context_mask.any(-1), cases.tasks.target_mask.any(-1)
        looks_back = (given & (asked.cumsum(1) > 0)).any(1)
        for context, own in [(FORECASTING, given.any(1) & ~looks_back), (FILLING_IN, looks_back)]:
            yield (
                context,
                cases.take(own),
                {name: answer.take(own) for name, answer in found.items()},
            )
    if cases := table.ends(model.model.neighbours):
        yield ENDS, cases, answers(cases.tasks)


def _evidence(table: Table, cases: Cases, context: str) -> str:
    series, units = (len(np.unique(part)) for part in (cases.series, cases.units))
    if table.folds and table.folds.by_time:
        return f"{units:,} held-out stretches of {series:,} series"
    held_out = "" if context == ENDS else "held-out "
    return f"{series:,} {held_out}series" + f" in {units:,} groups" * (units < series)


def _gaps(
    each: Mapping[str, np.ndarray], units: np.ndarray, floor: float
) -> tuple[list[Gap], Gap | None]:
    """To the best baseline by each metric, and to the best simple rule by RMSE."""
    _, unit, counts = np.unique(units, return_inverse=True, return_counts=True)
    if len(counts) < _LEAST_UNITS:
        return [], None
    found = []
    for metric in ("crps", "rmse"):
        by_unit = {
            method: np.bincount(unit, values[2] if metric == "crps" else np.sqrt(values[0]))
            / counts
            + floor
            for method, values in each.items()
        }
        ours = by_unit.pop(MODEL)
        gaps = [paired_gap(metric, method, ours, theirs) for method, theirs in by_unit.items()]
        gaps.sort(key=lambda gap: -gap.estimate)
        # A win has to hold against every baseline.
        found.append(next((gap for gap in gaps if gap.result != "win"), gaps[0]))
    return found, next(gap for gap in gaps if gap.baseline != POPULATION)


def paired_gap(metric: str, baseline: str, ours: np.ndarray, theirs: np.ndarray) -> Gap:
    """From each independent unit's score, with Student's interval."""
    differences, count = (ours - theirs) / theirs.mean(), len(ours)
    reach = scipy.special.stdtrit(count - 1, 0.975) * differences.std(ddof=1) / count**0.5
    estimate = float(differences.mean())
    return Gap(metric, baseline, estimate, estimate - float(reach), estimate + float(reach))
