from pathlib import Path
from typing import Annotated

import npcurr
from npcurr.cli.options import TRUST
from npcurr.experiments.runs.folder import RunFolder
from npcurr.reports.terminal import print_run


def resume(
    run: Path,
    /,
    *,
    data: str | None = None,
    tasks: str | None = None,
    trust: Annotated[tuple[str, ...], TRUST] = (),
    devices: int | None = None,
    report: bool = True,
) -> None:
    """Continue a run from its last checkpoint.

    Args:
        run: The run's folder.
        data: The run's table, if it has moved.
        tasks: The run's .npz file, if it has moved.
        devices: How many devices to use, if not as many as the run began with.
        report: Write report.html at the end.
    """
    was_finished = RunFolder(run).is_finished()
    found = npcurr.resume(run, data=data, tasks=tasks, trust=trust, devices=devices, report=report)
    if was_finished:
        print(f"{run} is already finished.")
    else:
        print_run(found)
