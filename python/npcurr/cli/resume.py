from pathlib import Path

import npcurr
from npcurr.cli.output import print_run
from npcurr.runs.folder import RunFolder


def resume(
    run: Path, /, *, data: Path | None = None, devices: int | None = None, report: bool = True
) -> None:
    """Continue a run from its last checkpoint.

    Args:
        run: The run's folder.
        data: The run's table, if it has moved.
        devices: How many devices to use, if not as many as the run began with.
        report: Write report.html at the end.
    """
    if RunFolder(run).is_finished():
        print(f"{run} is already finished.")
    else:
        print_run(npcurr.resume(run, data=data, devices=devices, report=report))
