"""Which runs a study consists of."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from npcurr import descriptions, files
from npcurr.curricula import Genetic
from npcurr.errors import InputError
from npcurr.experiments import assembly, names
from npcurr.experiments.recipes import SHORT_LIVED
from npcurr.experiments.resolve import resolve, validate
from npcurr.experiments.settings import Settings
from npcurr.experiments.studies.options import Design
from npcurr.tasks.catalogue import SUITED_TASK_SETS

Variants = Mapping[str, Mapping[str, Any]]
"""By their labels, the options in which a study's runs differ."""
PASSES_IN_A_VISIT = 3
_SUITE_TASKS = 64


class Arm(NamedTuple):
    """A variant, run for a multiple of its steps."""

    variant: str
    budget: float = 1.0

    @property
    def label(self) -> str:
        return self.variant if self.budget == 1 else f"{self.variant}, {self.budget:g}x the steps"

    @property
    def folder(self) -> str:
        return files.safe_name(self.variant) + ("" if self.budget == 1 else f"@{self.budget:g}x")

    def run_name(self, seed: int) -> str:
        return f"{self.folder}/seed-{seed}"


@dataclass(frozen=True)
class Plan:
    variants: dict[str, Settings]
    """By their labels. The first is the baseline. Each run replaces the seed."""
    seeds: list[int]
    budgets: list[float]
    metric: str
    charge_passes: bool
    suite_tasks: int
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Of each variant's table or arrays, if it has any."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """What an earlier version's recipe gave the study, which stays."""

    @property
    def baseline(self) -> str:
        return next(iter(self.variants))

    @property
    def settings(self) -> Settings:
        """The baseline's."""
        return self.variants[self.baseline]

    @property
    def arms(self) -> list[Arm]:
        return [*map(Arm, self.variants), *(Arm(self.baseline, budget) for budget in self.budgets)]

    def runs(self) -> Iterator[tuple[Arm, int]]:
        """Seed by seed, so that an unfinished study is still paired."""
        return ((arm, seed) for seed in self.seeds for arm in self.arms)

    def stored(self, variant: str) -> dict[str, Any]:
        stored = self.variants[variant].stored()
        return {name: value for name, value in stored.items() if name != "seed"}

    def varied(self) -> list[str]:
        """The settings in which the variants differ."""
        first, *others = map(self.stored, self.variants)
        return [n for n in Settings.model_fields if any(o.get(n) != first.get(n) for o in others)]

    def shared(self) -> dict[str, Any]:
        varied = self.varied()
        return {k: value for k, value in self.stored(self.baseline).items() if k not in varied}

    def with_usual_pools(self) -> "Plan":
        """Without the smaller pool that `fresh` and `genetic` bring along, which nobody chose."""

        def as_chosen(one: Settings) -> Settings:
            renews = {"fresh", "genetic"} & set(descriptions.label(one.strategy).lower().split("+"))
            is_implied = renews and one.pool_size == SHORT_LIVED["pool_size"]
            return one.model_copy(update={"pool_size": Settings().pool_size}) if is_implied else one

        return replace(self, variants={k: as_chosen(one) for k, one in self.variants.items()})

    def settings_of(self, arm: Arm, seed: int, usable: Settings | None = None) -> Settings:
        """`usable` is the arm's variant, with objects in place of their descriptions."""
        settings = usable or self.variants[arm.variant]
        steps = max(1, round(settings.steps * arm.budget))
        if self.charge_passes and isinstance(pool := assembly.curriculum(settings).pool, Genetic):
            steps = _steps_beside_rounds(settings, pool, steps)
        return validate(dict(settings) | {"seed": seed, "steps": steps})


def _steps_beside_rounds(settings: Settings, pool: Genetic, budget: int) -> int:
    """The most steps that, with the genetic rounds that begin in them, cost `budget` steps."""
    cost = pool.passes_in_a_round / PASSES_IN_A_VISIT / settings.batch_size
    interval = pool.round_steps(assembly.budget(settings))
    rounds, left = divmod(budget, interval + cost)
    steps = int(rounds) * interval + max(0, math.floor(left - cost))
    if not steps:
        raise InputError(f"one genetic round costs as much as all {budget} steps; give more steps")
    return steps


def as_variants(given: Sequence[Any] | Variants) -> Variants:
    """A list of strategies is short for variants that differ in that alone."""
    if not isinstance(given, Mapping | list | tuple) or len(given) < 2:
        raise InputError("give at least two strategies or variants; the first is the baseline")
    if isinstance(given, Mapping):
        for label, options in given.items():
            if not (label and isinstance(label, str) and isinstance(options, Mapping)):
                raise InputError(
                    'each variant needs a name and options, as in "a": {"model": "np"}'
                )
        return given
    strategies = ["".join(one.split()) if isinstance(one, str) else one for one in given]
    labels = [descriptions.label(one) for one in strategies]
    return {
        f"{label} {place + 1}" if labels.count(label) > 1 else label: {"strategy": strategy}
        for place, (label, strategy) in enumerate(zip(labels, strategies, strict=True))
    }


def make_plan(
    variants: Sequence[Any] | Variants,
    design: Design,
    options: Mapping[str, Any],
    config: str | Path | None = None,
    trust: Collection[str] = (),
    earlier: Plan | None = None,
) -> Plan:
    """`earlier` is the plan of the study that this one continues."""
    variants, defaults = as_variants(variants), earlier.defaults if earlier else {}
    _check_options(variants, options)
    each = {
        label: resolve({**options, **own, "devices": 1}, config, trust, defaults)
        for label, own in variants.items()
    }
    if not any("stream" in own for own in variants.values()):
        # If one variant needs a pool, all get it, or the comparison would be of pool and stream.
        stream = all(settings.stream for settings in each.values())
        each = {label: one.model_copy(update={"stream": stream}) for label, one in each.items()}
    _check_variants(each)
    first_seed = next(iter(each.values())).seed
    plan = Plan(
        each,
        list(range(first_seed, first_seed + design.seeds)),
        sorted(set(design.budgets) - {1}),
        design.metric,
        design.charge_passes,
        _suite_tasks(design.suite_tasks, list(each.values())),
        defaults=dict(defaults),
    )
    for arm in plan.arms:
        plan.settings_of(arm, plan.seeds[-1])
    return plan


def _check_options(variants: Variants, options: Mapping[str, Any]) -> None:
    if "strategy" in options and all("strategy" in own for own in variants.values()):
        raise InputError("give either --strategies, with two or more, or one --strategy for all")
    if any(own.get("devices", 1) != 1 for own in [options, *variants.values()]):
        raise InputError("a study gives each run one device, and runs several at once")
    if any("seed" in own for own in variants.values()):
        raise InputError("all variants run on the same seeds; set those with --seed and --seeds")
    if len({files.safe_name(label).casefold() for label in variants}) < len(variants):
        raise InputError(f"the names {list(variants)} are too alike to give each its own folder")


def _check_variants(each: Mapping[str, Settings]) -> None:
    seen = []
    for label, settings in each.items():
        parts = [*names.parts(settings.strategy), settings.model, settings.tasks]
        if any(isinstance(part, str) and part.startswith("__main__:") for part in parts):
            raise InputError("a study's workers cannot import __main__; give the object itself")
        stored = settings.stored() | {
            "strategy": descriptions.describe(assembly.curriculum(settings))
        }
        # Objects that cannot be described may differ unseen.
        if stored in seen and descriptions.is_rebuildable(list(settings.stored().values())):
            raise InputError(f"{label} has the settings of an earlier one, so it would run twice")
        seen.append(stored)


def _suite_tasks(wanted: int | None, each: Sequence[Settings]) -> int:
    if wanted is None:
        suited = all(isinstance(one.tasks, str) and one.tasks in SUITED_TASK_SETS for one in each)
        return _SUITE_TASKS if suited else 0
    if wanted and any(one.is_table or names.tasks(one.tasks).widths != (1, 1) for one in each):
        raise InputError("the suites are for tasks with one x and one y")
    return wanted
