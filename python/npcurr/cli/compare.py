from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import npcurr
from npcurr.cli.options import given
from npcurr.cli.output import print_table
from npcurr.config.settings import Settings
from npcurr.errors import RunError
from npcurr.studies.folder import Study, StudyFolder
from npcurr.studies.options import Design, Workers


def compare(
    *,
    strategies: list[str],
    out: Path | None = None,
    config: Path | None = None,
    design: Annotated[Design | None, Parameter(name="*")] = None,
    workers: Annotated[Workers | None, Parameter(name="*")] = None,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    """Say whether a curriculum helps.

    Args:
        strategies: Two or more. Each is compared with the first.
        out: The study's folder; by default one under runs/ that these settings name.
        config: A TOML file of the settings that the runs share.
    """
    options = given(design) | given(workers) | given(settings)
    study = npcurr.compare(strategies, out=out, config=config, **options)

    from npcurr.reports.sections import cost_table
    from npcurr.studies.findings import Findings

    findings = Findings(StudyFolder.open(study.path))
    print(*findings.sentences(), sep="\n")
    print_table(findings.test_means())
    if findings.plan.budgets:
        print_table(findings.budget_table())
    print_table(cost_table(findings.groups))
    if findings.failures:
        print_table(findings.failure_table())
    conclude(study)


def conclude(study: Study) -> None:
    print(f"Saved in {study.path}; the report is {study.path / 'report.html'}")
    if count := len(study.summary["failures"]):
        raise RunError(f"{count} of the runs failed; the same command tries them again")
