"""The studies that re-run each thesis."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from npcurr import files
from npcurr.errors import InputError
from npcurr.experiments.resolve import read_toml
from npcurr.experiments.studies.folder import StudyFolder
from npcurr.experiments.studies.options import Design
from npcurr.experiments.studies.plan import PASSES_IN_A_VISIT, Plan, make_plan
from npcurr.machine import core_count
from npcurr.tasks.catalogue import SUITES
from npcurr.text import duration

REPRODUCTION_FILE = "reproduction.toml"
VARIANTS = ("uniform", "screenernet", "active_bias", "screenernet+active_bias")
_CORE_SECONDS_FOR_A_VISIT = 0.5e-3
"""Of the theses' model, on the CPU of docs/benchmarks.md."""
_SUITE_TASK_SIZE = 8
"""In training tasks."""


class Part(NamedTuple):
    strategies: Sequence[str]
    options: Mapping[str, Any]
    design: Mapping[str, Any]


def _stall(init: str) -> Part:
    options = {"preset": "mihai2024", "tasks": "noisy", "init": init, "steps": 2000}
    return Part(
        ("uniform", "active_bias"), options | {"eval_every": 200}, {"seeds": 5, "suite_tasks": 0}
    )


_PARTS = {
    ("mihai2024", "published"): {
        "families": Part(VARIANTS, {"preset": "mihai2024"}, {"seeds": 5, "suite_tasks": 1280}),
        "noisy": Part(
            VARIANTS, {"preset": "mihai2024", "tasks": "noisy"}, {"seeds": 5, "suite_tasks": 0}
        ),
        "stall-published": _stall("published"),
        "stall-tuned": _stall("tuned"),
    },
    ("mihai2024", "default"): {
        "families": Part(VARIANTS, {}, {"suite_tasks": 128}),
        "noisy": Part(VARIANTS, {"tasks": "noisy"}, {"suite_tasks": 0}),
    },
    ("yoner2024", "published"): {
        "fourier": Part(("fresh", "genetic"), {"preset": "yoner2024"}, {"metric": "rmse"})
    },
    ("yoner2024", "default"): {
        "fourier": Part(
            ("fresh", "genetic"), {"tasks": "fourier"}, {"metric": "rmse", "charge_passes": True}
        )
    },
}


def parts_of(thesis: str, recipe: str) -> Mapping[str, Part]:
    if (thesis, recipe) not in _PARTS:
        raise InputError(
            "the thesis must be mihai2024 or yoner2024, and the recipe published or default; got "
            f"{thesis!r} and {recipe!r}"
        )
    return _PARTS[thesis, recipe]


def thesis_plans(
    thesis: str,
    recipe: str,
    wanted: Sequence[str],
    design: Design,
    options: Mapping[str, Any],
    path: Path | None = None,
) -> dict[str, Plan]:
    """Each wanted part's plan, or every part's. The caller's settings override the thesis's."""
    parts = parts_of(thesis, recipe)
    if unknown := set(wanted) - parts.keys():
        raise InputError(f"unknown part {min(unknown)!r}; choose from {', '.join(parts)}")
    if fixed := options.keys() & {"tasks", "data", "preset", "init"}:
        raise InputError(f"the thesis and the recipe fix {min(fixed)}; use `npcurr compare`")
    chosen = design.model_dump(exclude_unset=True)
    return {
        name: make_plan(
            part.strategies,
            Design(**{**part.design, **chosen}),
            {**part.options, **options},
            earlier=StudyFolder.earlier_plan(path and path / name),
        )
        for name, part in parts.items()
        if name in wanted or not wanted
    }


def claim_folder(path: Path, thesis: str, recipe: str) -> None:
    marker, ours = path / REPRODUCTION_FILE, {"thesis": thesis, "recipe": recipe}
    if not marker.exists():
        files.check_empty(path)
        with files.locked(path):
            files.write_text(marker, tomli_w.dumps(ours))
    elif read_toml(marker) != ours:
        raise InputError(f"{path} holds another thesis or recipe; choose another folder")


def expected_time(studies: Sequence[StudyFolder]) -> str:
    visits = 0.0
    for study in studies:
        suites = sum(map(len, SUITES.values())) * study.plan.suite_tasks * _SUITE_TASK_SIZE
        for arm, _ in study.missing():
            settings = study.plan.variants[arm.variant]
            steps = settings.steps * arm.budget
            points = steps / settings.eval_every if settings.eval_every else 10
            passes = points * settings.eval_tasks + suites
            visits += steps * settings.batch_size + passes / PASSES_IN_A_VISIT
    cores = core_count()
    expected = duration(visits * _CORE_SECONDS_FOR_A_VISIT / cores)
    return f"Expected time: about {expected} on {cores} of the CPU's cores; Ctrl-C saves and stops."
