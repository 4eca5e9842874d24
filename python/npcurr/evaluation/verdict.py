"""A comparison with baselines, in words."""

from collections.abc import Mapping

MODEL = "model"
SEPARATOR = " | "
_TIE = 0.01


def is_comparison(rows: Mapping[str, object]) -> bool:
    """Its rows are named by output, context and method."""
    return all(name.count(SEPARATOR) >= 2 for name in rows)


def verdicts(rows: Mapping[str, Mapping[str, float | None]]) -> list[str]:
    """For each output, the model against the best baseline over mixed contexts."""
    outputs: dict[str, dict[str, Mapping]] = {}
    for name, scores in rows.items():
        output, context, method = name.rsplit(SEPARATOR, 2)
        if context == "mixed":
            outputs.setdefault(output, {})[method] = scores
    return [
        f"{output}: {_by('rmse', methods)}; {_by('crps', methods)}."
        for output, methods in outputs.items()
    ]


def _by(metric: str, methods: Mapping[str, Mapping]) -> str:
    scores = {method: row[metric] for method, row in methods.items()}
    ours = scores.pop(MODEL)
    rival = min(scores, key=scores.__getitem__)
    gap = (ours - scores[rival]) / max(ours, scores[rival], 1e-300)
    if abs(gap) < _TIE:
        return f"on {metric.upper()} the model ties with {rival}"
    if gap > 0:
        return f"on {metric.upper()} {rival} beats the model by {gap:.0%}"
    return f"on {metric.upper()} the model beats the best baseline, {rival}, by {-gap:.0%}"
