"""How the benchmarks time things."""

import statistics
import time
from collections.abc import Callable, Mapping


def seconds_each(
    cases: Mapping[str, Callable[[], object]],
    least_calls: Mapping[str, int] | None = None,
    rounds: int = 7,
    least_seconds: float = 0.1,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The median, over rounds, of each case's mean time a call.

    The cases take turns, so a slow spell of the machine falls on all of them.
    """
    calls = {}
    for name, case in cases.items():
        case()
        once = _mean_seconds(case, 1, clock)
        once = _mean_seconds(case, 100, clock) if once < 1e-4 else once
        calls[name] = max(1, int(least_seconds / once), (least_calls or {}).get(name, 0))
    times = [
        {name: _mean_seconds(cases[name], calls[name], clock) for name in cases}
        for _ in range(rounds)
    ]
    return {name: statistics.median(row[name] for row in times) for name in cases}


def _mean_seconds(case: Callable[[], object], calls: int, clock: Callable[[], float]) -> float:
    start = clock()
    for _ in range(calls):
        case()
    return (clock() - start) / calls
