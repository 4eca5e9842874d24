from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import npcurr
from npcurr.cli.options import given
from npcurr.cli.output import print_run
from npcurr.config.settings import Settings


def train(
    *,
    out: Path | None = None,
    config: Path | None = None,
    report: bool = True,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    """Train a model under a curriculum.

    Args:
        out: A new or empty folder for the run; by default a new one under runs/.
        config: A TOML file of these settings, such as another run's config.toml.
        report: Write report.html at the end.
    """
    print_run(npcurr.train(out=out, config=config, report=report, **given(settings)))
