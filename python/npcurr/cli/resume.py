from pathlib import Path

import npcurr
from npcurr.cli.output import print_run
from npcurr.runs.folder import RunFolder


def resume(run: Path, /, *, devices: int | None = None) -> None:
    """Continue a run from its last checkpoint.

    Args:
        run: The run's folder.
        devices: How many devices to use, if not as many as the run began with.
    """
    if RunFolder(run).is_finished():
        print(f"{run} is already finished.")
    else:
        print_run(npcurr.resume(run, devices=devices))
