"""Each thesis's claims, as tests on the studies that re-run it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from npcurr.evaluation.intervals import Interval, mean_interval
from npcurr.experiments.runs.results import Result
from npcurr.experiments.studies import statistics
from npcurr.experiments.studies.findings import Findings, Value, score
from npcurr.experiments.studies.theses import VARIANTS
from npcurr.tasks.catalogue import SUITES
from npcurr.text import interval

STALLED_NLL = 0.8
"""On `noisy`, a model that ignores its context scores 0.88."""
PLATEAU_LOSS = -0.3
"""On `families`, the training loss stays near 0.1 until the sinusoids are learnt."""
_CLAIMED_RMSE_CHANGE = -0.1
_UNIFORM, _SCREENER, _BIAS, _BOTH = VARIANTS


class Assessment(NamedTuple):
    measured: str
    verdict: str


class Claim(NamedTuple):
    statement: str
    in_thesis: str
    measure: str
    parts: tuple[str, ...]
    test: Callable[..., Assessment]
    """From the number of claims and the findings of `parts`."""


def _assessment(shown: str, found: Interval, claimed_sign: int = -1) -> Assessment:
    verdict = statistics.judge(found)
    if verdict in (statistics.BETTER, statistics.WORSE):
        verdict = "supported" if found.estimate * claimed_sign > 0 else "contradicted"
    return Assessment(shown, verdict)


def _differs(label: str, baseline: str, value: Value, sign: int = -1) -> Callable[..., Assessment]:
    def test(claims: int, findings: Findings) -> Assessment:
        found = findings.difference(label, baseline, value, claims)
        return _assessment(interval(found), found, sign)

    return test


def _suite_nll(*suites: str) -> Value:
    def rows(run: Result) -> np.ndarray:
        if not run.scored_suites:
            return np.full(1, np.nan)
        return np.concatenate([run.scores("nll", suite) for suite in suites])

    return rows


def _mean_nll(suite: str) -> Value:
    return lambda run: _suite_nll(suite)(run).mean()


def _early_nll(run: Result) -> float:
    curve = run.curve("nll")
    return curve[: max(1, len(curve) // 3)].mean()


def _narrower(claims: int, findings: Findings) -> Assessment:
    groups = [findings.groups[_BOTH], findings.groups[_BIAS]]
    ours, theirs = statistics.paired(groups, _suite_nll(*SUITES))
    ratio = statistics.spread_ratio(ours, theirs, claims)
    return _assessment(interval(ratio, ".3g"), Interval(*np.log(ratio)))


def _stall_effect(contrast: list[float]) -> Callable[..., Assessment]:
    """`contrast` weighs uniform and Active Bias under the published start, then the tuned."""

    def test(claims: int, *starts: Findings) -> Assessment:
        groups = [start.groups[name] for start in starts for name in (_UNIFORM, _BIAS)]
        found = mean_interval(contrast @ statistics.paired(groups, score("nll")), claims)
        return _assessment(interval(found), found, +1)

    return test


def _lower_rmse(claims: int, findings: Findings) -> Assessment:
    logs = findings.difference("genetic", "fresh", lambda run: np.log(score("rmse")(run)), claims)
    change = Interval(*np.expm1(logs))
    assessment = _assessment(interval(change, "+.1%"), change)
    if change.low > _CLAIMED_RMSE_CHANGE:
        return assessment._replace(
            verdict="lower, but by less" if change.high < 0 else "contradicted"
        )
    return assessment


def _same_nll(claims: int, findings: Findings) -> Assessment:
    found = findings.difference("genetic", "fresh", score("nll"), claims)
    verdict = statistics.judge(found)
    changed = verdict in (statistics.BETTER, statistics.WORSE)
    return Assessment(interval(found), f"contradicted: it is {verdict}" if changed else verdict)


_STALLS = ("stall-published", "stall-tuned")
CLAIMS = {
    "mihai2024": [
        Claim(
            "1. ScreenerNet lowers the loss in distribution",
            "confirmed",
            "in-distribution NLL, screenernet minus uniform",
            ("families",),
            _differs(_SCREENER, _UNIFORM, _mean_nll("in-distribution")),
        ),
        Claim(
            "2. Active Bias lowers the loss far out of distribution",
            "undecided",
            "far NLL, active_bias minus uniform",
            ("families",),
            _differs(_BIAS, _UNIFORM, _mean_nll("far")),
        ),
        Claim(
            "3. The combination generalises better than ScreenerNet",
            "undecided",
            "far NLL, both minus screenernet",
            ("families",),
            _differs(_BOTH, _SCREENER, _mean_nll("far")),
        ),
        Claim(
            "4. The combination varies less than Active Bias",
            "confirmed",
            "spread of NLL over seeds, both over active_bias, across all suites",
            ("families",),
            _narrower,
        ),
        Claim(
            "ScreenerNet converges faster",
            "confirmed",
            "NLL over the first third of training, screenernet minus uniform",
            ("families",),
            _differs(_SCREENER, _UNIFORM, _early_nll),
        ),
        Claim(
            "Active Bias does worse on noisy tasks",
            "3 of 5 runs stalled",
            "NLL on noisy, active_bias minus uniform",
            ("noisy",),
            _differs(_BIAS, _UNIFORM, score("nll"), +1),
        ),
        Claim(
            "The stall follows the strategy",
            "suggested",
            "NLL on noisy in short runs, active_bias minus uniform",
            _STALLS,
            _stall_effect([-0.5, 0.5, -0.5, 0.5]),
        ),
        Claim(
            "The stall follows the initialisation",
            "not considered",
            "NLL on noisy in short runs, published minus tuned",
            _STALLS,
            _stall_effect([0.5, 0.5, -0.5, -0.5]),
        ),
    ],
    "yoner2024": [
        Claim(
            "Evolved tasks lower the RMSE by 10%",
            "found",
            "change in RMSE, genetic against fresh",
            ("fourier",),
            _lower_rmse,
        ),
        Claim(
            "They leave the NLL unchanged",
            "found",
            "NLL, genetic minus fresh",
            ("fourier",),
            _same_nll,
        ),
    ],
}
