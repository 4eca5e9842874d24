from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import npcurr
from npcurr.cli.options import COMMON, STUDY, TRUST, Flags, given
from npcurr.errors import InputError, RunError
from npcurr.experiments.studies.folder import Study
from npcurr.experiments.studies.options import Design, Workers
from npcurr.experiments.studies.plan import as_variants
from npcurr.reports.terminal import print_study

_SELF_EXPLAINING = ("strategy", "model", "tasks", "distribution", "optimiser", "preset")


def compare(
    *,
    strategies: Annotated[list[str] | None, COMMON] = None,
    vary: Annotated[list[str] | None, COMMON] = None,
    out: Annotated[Path | None, COMMON] = None,
    design: Annotated[Design | None, STUDY] = None,
    workers: Annotated[Workers | None, STUDY] = None,
    settings: Annotated[Flags | None, Parameter(name="*")] = None,
    config: Annotated[Path | None, COMMON] = None,
    trust: Annotated[tuple[str, ...], COMMON, TRUST] = (),
) -> None:
    """Say whether a curriculum, or any other choice, helps.

    Args:
        strategies: Two or more. Each is compared with the first.
        vary: A setting and two or more values for it, as in --vary model np tnp. Each is compared
            with the first. With --strategies, every combination is.
        out: The study's folder; by default one under runs/ that these settings name.
        config: A TOML file of the settings that the runs share.
    """
    options = given(design) | given(workers) | given(settings)
    variants = _varied(vary, strategies, options) if vary else strategies or []
    study = npcurr.compare(variants, out=out, config=config, trust=trust, **options)
    print_study(study)
    conclude(study)


def _varied(vary: list[str], strategies: list[str] | None, shared: dict[str, Any]) -> Any:
    name, values = vary[0].replace("-", "_"), vary[1:]
    if len(set(values)) < max(2, len(values)):
        raise InputError("--vary takes a setting and two or more values, as in --vary model np tnp")
    if name in shared or (strategies and name == "strategy"):
        raise InputError(f"{name} is both varied and given")
    prefix = "" if name in _SELF_EXPLAINING else f"{name}="
    return {
        f"{prefix}{value} {label}".strip(): {name: value, **options}
        for value in values
        for label, options in (as_variants(strategies) if strategies else {"": {}}).items()
    }


def conclude(study: Study) -> None:
    print(f"Saved in {study.path}; the report is {study.path / 'report.html'}")
    if count := len(study.summary["failures"]):
        raise RunError(f"{count} of the runs failed; the same command tries them again")
