"""A model's scores beside those of baselines, and the verdict in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from npcurr.evaluation.scores import Scores

MODEL = "model"
MIXED = "mixed"
_SEPARATOR = " | "
_TIE = 0.01


class Row(NamedTuple):
    output: str
    context: str
    method: str
    scores: Scores


@dataclass(frozen=True)
class Comparison:
    rows: Sequence[Row]

    def to_json(self) -> dict[str, dict[str, float]]:
        """As `evaluate` returns it and summary.json holds it: by "output | context | method"."""
        return {_SEPARATOR.join(row[:3]): row.scores.to_json() for row in self.rows}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        rows = []
        for name, scores in stored.items():
            output, context, method = name.rsplit(_SEPARATOR, 2)
            rows.append(Row(output, context, method, Scores.from_json(scores)))
        return cls(rows)

    def model_scores(self) -> dict[str, Scores]:
        """By output and context."""
        return {_SEPARATOR.join(row[:2]): row.scores for row in self.rows if row.method == MODEL}

    def verdicts(self) -> list[str]:
        """For each output, the model against the best baseline over mixed contexts."""
        outputs: dict[str, dict[str, Scores]] = {}
        for row in self.rows:
            if row.context == MIXED:
                outputs.setdefault(row.output, {})[row.method] = row.scores
        return [
            f"{output}: {_by('rmse', methods)}; {_by('crps', methods)}."
            for output, methods in outputs.items()
        ]


def _by(metric: str, methods: Mapping[str, Scores]) -> str:
    scores = {method: getattr(row, metric) for method, row in methods.items()}
    ours = scores.pop(MODEL)
    rival = min(scores, key=scores.__getitem__)
    gap = (ours - scores[rival]) / max(ours, scores[rival], 1e-300)
    if abs(gap) < _TIE:
        return f"on {metric.upper()} the model ties with {rival}"
    if gap > 0:
        return f"on {metric.upper()} {rival} beats the model by {gap:.0%}"
    return f"on {metric.upper()} the model beats the best baseline, {rival}, by {-gap:.0%}"
