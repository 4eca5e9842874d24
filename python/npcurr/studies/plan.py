"""Which runs a study consists of."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from npcurr import files
from npcurr.config import names
from npcurr.config.resolve import resolve, round_steps
from npcurr.config.settings import Settings
from npcurr.errors import InputError
from npcurr.studies.options import Design
from npcurr.tasks.catalogue import SUITED_TASK_SETS

PASSES_IN_A_VISIT = 3
_SUITE_TASKS = 64


class Arm(NamedTuple):
    """A strategy, run for a multiple of the study's steps."""

    strategy: str
    budget: float = 1.0

    @property
    def label(self) -> str:
        return self.strategy if self.budget == 1 else f"{self.strategy}, {self.budget:g}x the steps"

    @property
    def folder(self) -> str:
        return files.safe_name(self.strategy) + ("" if self.budget == 1 else f"@{self.budget:g}x")

    def run_name(self, seed: int) -> str:
        return f"{self.folder}/seed-{seed}"


@dataclass(frozen=True)
class Plan:
    settings: Settings
    """What all runs share. Its strategy and seed are replaced in each."""
    strategies: list[str]
    """The first is the baseline."""
    seeds: list[int]
    budgets: list[float]
    metric: str
    charge_passes: bool
    suite_tasks: int
    table: str = ""
    """The fingerprint of the table, if there is one."""

    @property
    def arms(self) -> list[Arm]:
        baseline = self.strategies[0]
        return [*map(Arm, self.strategies), *(Arm(baseline, budget) for budget in self.budgets)]

    def runs(self) -> Iterator[tuple[Arm, int]]:
        """Seed by seed, so that an unfinished study is still paired."""
        return ((arm, seed) for seed in self.seeds for arm in self.arms)

    def shared(self) -> dict[str, Any]:
        return self.settings.model_dump(exclude={"strategy", "seed"}, exclude_none=True)

    def settings_of(self, arm: Arm, seed: int) -> Settings:
        steps = max(1, round(self.settings.steps * arm.budget))
        if self.charge_passes and names.strategy(arm.strategy).pool == "genetic":
            steps = _steps_beside_rounds(self.settings, steps)
        return resolve(self.shared() | {"strategy": arm.strategy, "seed": seed, "steps": steps})


def _steps_beside_rounds(settings: Settings, budget: int) -> int:
    """The most steps that, with the genetic rounds that begin in them, cost `budget` steps."""
    passes = settings.population * (settings.generations + 1)
    cost, interval = passes / PASSES_IN_A_VISIT / settings.batch_size, round_steps(settings)
    rounds, left = divmod(budget, interval + cost)
    steps = int(rounds) * interval + max(0, math.floor(left - cost))
    if not steps:
        raise InputError(f"one genetic round costs as much as all {budget} steps; give more steps")
    return steps


def make_plan(
    strategies: Sequence[str],
    design: Design,
    options: Mapping[str, Any],
    config: str | Path | None = None,
) -> Plan:
    if "strategy" in options:
        raise InputError("a study takes --strategies, with two or more, in place of --strategy")
    if options.get("devices", 1) != 1:
        raise InputError("a study gives each run one device, and runs several at once")
    if isinstance(strategies, str) or len(strategies) < 2:
        raise InputError("give at least two strategies; the first is the baseline")
    strategies = ["".join(name.split()) for name in strategies]
    parts = [names.strategy(name) for name in strategies]
    for place, name in enumerate(strategies):
        if parts[place] in parts[:place]:
            raise InputError(f"{name} is among the strategies twice")
    each = [resolve({**options, "strategy": name, "devices": 1}, config) for name in strategies]
    # If one strategy needs a pool, all get it, or the comparison would be of pool against stream.
    settings = min(each, key=lambda settings: settings.stream)
    if "__main__:" in " ".join([*strategies, settings.model, settings.tasks]):
        raise InputError("a study's workers cannot import __main__; move your class to a module")

    suite_tasks = design.suite_tasks
    if suite_tasks is None:
        suite_tasks = _SUITE_TASKS if settings.tasks in SUITED_TASK_SETS else 0
    elif suite_tasks and (settings.data or names.task_set(settings.tasks).widths != (1, 1)):
        raise InputError("the suites are for task sets with one x and one y")
    plan = Plan(
        settings,
        strategies,
        list(range(settings.seed, settings.seed + design.seeds)),
        sorted(set(design.budgets) - {1}),
        design.metric,
        design.charge_passes,
        suite_tasks,
    )
    for arm in plan.arms:
        plan.settings_of(arm, plan.seeds[-1])
    return plan
