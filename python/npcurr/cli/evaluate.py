from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from npcurr import api
from npcurr.cli.options import READING, TRUST, given
from npcurr.experiments.settings import Reading
from npcurr.files import to_json
from npcurr.reports.terminal import print_scores


def evaluate(
    run: Path,
    /,
    *,
    suite: str | None = None,
    tasks: str | None = None,
    data: Path | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    trust: Annotated[tuple[str, ...], TRUST] = (),
    reading: Annotated[Reading | None, READING] = None,
) -> None:
    """Score a run's model, by default on its own test tasks.

    Args:
        run: The run's folder.
        suite: in-distribution, near or far.
        tasks: Any task set or .npz file that `npcurr train` takes.
        data: A table with the columns of training.
        json: Print JSON in place of a table.
    """
    options: dict[str, Any] = {
        "suite": suite,
        "tasks": tasks,
        "data": data,
        "trust": trust,
    } | given(reading)
    if json:
        print(to_json(api.evaluate(run, **options), indent=2))
    else:
        print_scores(api.scores(run, **options))
