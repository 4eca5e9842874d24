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


class Gap(NamedTuple):
    """The model's score less a baseline's, as a share of the baseline's. Below 0 is better."""

    metric: str
    baseline: str
    estimate: float
    low: float | None = None
    high: float | None = None
    """The paired 95% interval, if there is one."""

    @property
    def result(self) -> str:
        """A difference within its interval, or of under 1%, is a tie."""
        is_unsure = self.low is not None and self.high is not None and self.low <= 0 <= self.high
        if is_unsure or not abs(self.estimate) >= _TIE:
            return "tie"
        return "win" if self.estimate < 0 else "loss"

    def figures(self) -> str:
        interval = "" if self.low is None else f"; {self.low:+.1%} to {self.high:+.1%}"
        return f"({self.estimate:+.1%}{interval})"

    def __str__(self) -> str:
        verb = {"tie": "ties with", "win": "beats", "loss": "loses to"}[self.result]
        return f"on {self.metric.upper()} it {verb} {self.baseline} {self.figures()}"


class Verdict(NamedTuple):
    """For one output and one use of the model."""

    output: str
    context: str
    evidence: str
    """What was scored, such as "36 held-out series"."""
    gaps: Sequence[Gap]
    """To the best baseline, by metric. There are none if the evidence is too little."""
    to_simple_rule: Gap | None = None

    def __str__(self) -> str:
        found = "; ".join(map(str, self.gaps)) or "too few for a verdict"
        if self.gaps and all(gap.estimate == gap.low == gap.high == 0 for gap in self.gaps):
            found = f"it equals {self.gaps[0].baseline}"
        sentence = f"{self.output}, {self.context}, on {self.evidence}: {found}."
        if (gap := self.to_simple_rule) and gap not in self.gaps:
            sentence += f" Among the simple rules, {gap}."
        return sentence

    def to_json(self) -> dict[str, Any]:
        gaps = [gap._asdict() | {"result": gap.result} for gap in self.gaps]
        simple = self.to_simple_rule and self.to_simple_rule._asdict()
        return self._asdict() | {"gaps": gaps, "to_simple_rule": simple}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Verdict":
        def gap(fields: Mapping[str, Any]) -> Gap:
            return Gap(*(fields[name] for name in Gap._fields))

        simple = stored["to_simple_rule"] and gap(stored["to_simple_rule"])
        gaps = [gap(fields) for fields in stored["gaps"]]
        return cls(stored["output"], stored["context"], stored["evidence"], gaps, simple)


@dataclass(frozen=True)
class Comparison:
    rows: Sequence[Row]
    verdicts: Sequence[Verdict]

    def to_json(self) -> dict[str, dict[str, float]]:
        """As `evaluate` returns it and summary.json holds it: by "output | context | method"."""
        return {_SEPARATOR.join(row[:3]): row.scores.to_json() for row in self.rows}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], verdicts: Sequence[Mapping] | None) -> Self:
        """A summary of format 1 has no verdicts. Its rows give them, without intervals."""
        rows = []
        for name, scores in stored.items():
            output, context, method = name.rsplit(_SEPARATOR, 2)
            rows.append(Row(output, context, method, Scores.from_json(scores)))
        if verdicts is not None:
            return cls(rows, [Verdict.from_json(verdict) for verdict in verdicts])
        own = [row for row in rows if row[1:3] == (MIXED, MODEL)]
        return cls(rows, [_without_intervals(row, rows) for row in own])

    def model_scores(self) -> dict[str, Scores]:
        """By output and context."""
        return {_SEPARATOR.join(row[:2]): row.scores for row in self.rows if row.method == MODEL}

    def sentences(self) -> list[str]:
        key = (
            "The model against the best baseline; in brackets, its error less the baseline's, with "
            "the paired 95% interval."
        )
        return [key, *map(str, self.verdicts)] if self.verdicts else []


def _without_intervals(own: Row, rows: Sequence[Row]) -> Verdict:
    gaps = []
    for metric in ("crps", "rmse"):
        others = [row for row in rows if row[:2] == own[:2] and row.method != MODEL]
        score, baseline = min((getattr(row.scores, metric), row.method) for row in others)
        gaps.append(Gap(metric, baseline, getattr(own.scores, metric) / max(score, 1e-300) - 1))
    return Verdict(own.output, own.context, "the test series", gaps)
