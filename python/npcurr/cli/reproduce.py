from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import npcurr
from npcurr.cli.compare import conclude
from npcurr.cli.options import Flags, given
from npcurr.experiments.studies.options import Workers
from npcurr.reports.terminal import print_table


def reproduce(
    thesis: Literal["mihai2024", "yoner2024"],
    /,
    *,
    recipe: Literal["published", "default"] = "published",
    parts: tuple[str, ...] = (),
    seeds: int | None = None,
    suite_tasks: int | None = None,
    out: Path | None = None,
    workers: Annotated[Workers | None, Parameter(name="*")] = None,
    settings: Annotated[Flags | None, Parameter(name="*", show=False)] = None,
) -> None:
    """Re-run a thesis, and test its claims.

    Args:
        thesis: Which one.
        recipe: The thesis's settings, or ours.
        parts: Only these of mihai2024's studies: families, noisy, stall-published, stall-tuned.
        seeds: By default 5 for mihai2024 as published, and otherwise 10.
        suite_tasks: Tasks in each row of the suites; by default 1,280 as published, else 128.
        out: The folder; by default runs/THESIS-RECIPE.
    """
    options: dict[str, Any] = (
        given(workers) | given(settings) | {"seeds": seeds, "suite_tasks": suite_tasks}
    )
    study = npcurr.reproduce(thesis, recipe=recipe, parts=parts, out=out, **options)

    from npcurr.reports.reproduction import Reproduction

    found = Reproduction(study.path)
    for table in [found.claims_table(), *found.tables()]:
        print_table(table)
    for departure in found.departures():
        print(departure)
    conclude(study)
