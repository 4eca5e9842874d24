from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import npcurr
from npcurr.cli.options import COMMON, TRUST, Flags, given
from npcurr.reports.terminal import print_run


def train(
    *,
    out: Annotated[Path | None, COMMON] = None,
    settings: Annotated[Flags | None, Parameter(name="*")] = None,
    config: Annotated[Path | None, COMMON] = None,
    report: Annotated[bool, COMMON] = True,
    trust: Annotated[tuple[str, ...], COMMON, TRUST] = (),
) -> None:
    """Train a model under a curriculum.

    Args:
        out: A new or empty folder for the run; by default a new one under runs/.
        config: A TOML file of these settings, such as another run's config.toml.
        report: Write report.html at the end.
    """
    print_run(npcurr.train(out=out, config=config, report=report, trust=trust, **given(settings)))
