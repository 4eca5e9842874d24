from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import npcurr
from npcurr.cli.options import given
from npcurr.cli.output import print_scores
from npcurr.config.settings import Reading
from npcurr.files import to_json


def evaluate(
    run: Path,
    /,
    *,
    suite: str | None = None,
    tasks: str | None = None,
    data: Path | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    reading: Annotated[Reading | None, Parameter(name="*")] = None,
) -> None:
    """Score a run's model, by default on its own test tasks.

    Args:
        run: The run's folder.
        suite: in-distribution, near or far.
        tasks: Any task set that `npcurr train` takes.
        data: A table with the columns of training.
        json: Print JSON in place of a table.
    """
    rows = npcurr.evaluate(run, suite=suite, tasks=tasks, data=data, **given(reading))
    if json:
        print(to_json(rows, indent=2))
    else:
        print_scores(rows)
