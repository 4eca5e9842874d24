"""Takes studies to their end: sends out the missing runs and records how each went."""

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import TYPE_CHECKING

from npcurr import files
from npcurr.errors import InputError, Interrupted, RunError
from npcurr.reports.tables import duration
from npcurr.runs import signals
from npcurr.studies import job
from npcurr.studies.executors import open_executor
from npcurr.studies.folder import StudyFolder
from npcurr.studies.options import Workers
from npcurr.studies.plan import Plan

if TYPE_CHECKING:
    from npcurr.tables.dataset import Dataset


def say(message: str, progress: bool) -> None:
    if progress:
        print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def opened(plans: Mapping[Path, Plan]) -> Iterator[list[StudyFolder]]:
    """The studies' folders, locked. If one is refused, none is changed."""
    for path, plan in plans.items():
        StudyFolder.extended(path, plan)
    with contextlib.ExitStack() as locks:
        for path in plans:
            locks.enter_context(files.locked(path))
        yield [StudyFolder.extended(path, plan) for path, plan in plans.items()]


def complete(
    studies: Sequence[StudyFolder], dataset: "Dataset | None", workers: Workers, progress: bool
) -> None:
    """A run that fails is recorded, and the others go on."""
    jobs = [
        (
            study,
            job.Job(
                study.path.resolve(),
                arm.run_name(seed),
                study.plan.settings_of(arm, seed),
                study.plan.suite_tasks,
                dataset,
            ),
        )
        for study in studies
        for arm, seed in study.missing()
    ]
    for study in studies:
        study.save()
    if not jobs:
        return
    with open_executor(workers, len(jobs)) as (executor, where), signals.deferred() as received:
        say(f"{len(jobs)} runs to do, on {where}", progress)
        began = time.monotonic()
        pending = {executor.submit(job.do, one): (study, one) for study, one in jobs}
        steps_done = 0
        while pending:
            done, _ = wait(pending, timeout=0.2, return_when=FIRST_COMPLETED)
            if received:
                raise Interrupted("Stopped. The same command continues the study.", received[0])
            for future in done:
                study, one = pending.pop(future)
                if reason := _failure(future):
                    study.failures[one.name] = reason
                    study.save()
                steps_done += one.settings.steps
                steps_left = sum(other.settings.steps for _, other in pending.values())
                left = duration((time.monotonic() - began) * steps_left / steps_done)
                say(
                    f"[{len(jobs) - len(pending)}/{len(jobs)}] {study.path / one.name} "
                    + (f"failed: {reason}" if reason else "is done")
                    + (f"; about {left} left" if pending else ""),
                    progress,
                )


def _failure(future: Future) -> str | None:
    if future.cancelled():
        return "the scheduler cancelled it"
    error = future.exception()
    if error is None:
        return None
    is_ours = isinstance(error, InputError | RunError | Interrupted)
    return " ".join((str(error) if is_ours else f"{type(error).__name__}: {error}").split())
