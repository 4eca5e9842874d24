from pathlib import Path

import npcurr


def report(folder: Path, /) -> None:
    """Write the HTML report of a run or a study.

    Args:
        folder: A finished run, or a study in any state.
    """
    print(npcurr.report(folder))
