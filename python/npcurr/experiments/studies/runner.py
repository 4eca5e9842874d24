"""Takes studies to their end: sends out the missing runs and records how each went."""

import contextlib
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from npcurr import descriptions, files
from npcurr.errors import InputError, Interrupted, RunError
from npcurr.experiments import assembly
from npcurr.experiments.settings import Reading, Settings, Table
from npcurr.experiments.studies import job
from npcurr.experiments.studies.executors import open_executor
from npcurr.experiments.studies.folder import StudyFolder
from npcurr.experiments.studies.options import Workers
from npcurr.experiments.studies.plan import Plan
from npcurr.text import duration
from npcurr.training import signals

_TABLE_SETTINGS = [*Table.model_fields, *Reading.model_fields, "y_range"]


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


class Inputs:
    """What the variants that the caller named need in order to run. Each file is read once."""

    def __init__(self, trust: Collection[str], fingerprints: Collection[str] = ()) -> None:
        self._trust, self._fingerprints = trust, fingerprints
        self._named: list[Settings] = []
        self._tasks: dict[str, Any] = {}

    def read(self, plan: Plan) -> Plan:
        """The plan with its variants' fingerprints."""
        self._named += plan.variants.values()
        found = {label: self.tasks(settings) for label, settings in plan.variants.items()}
        return replace(
            plan, fingerprints={k: getattr(t, "fingerprint", "") for k, t in found.items()}
        )

    def tasks(self, settings: Settings) -> Any:
        given = settings.data if settings.is_table else settings.tasks
        name = given if isinstance(given, str) else id(given)
        key = repr([name, *(getattr(settings, field) for field in _TABLE_SETTINGS)])
        if key not in self._tasks:
            self._tasks[key] = assembly.tasks(settings)
            for fingerprint in self._fingerprints if settings.is_table else ():
                self._tasks[key] = self._tasks[key].as_stored(fingerprint)
        return self._tasks[key]

    def usable(self, settings: Settings) -> Settings:
        """A variant that only the study's file names borrows the caller's objects where it can."""
        if any(settings is named for named in self._named):
            return settings
        wanted = ["model", "strategy", "init", "data" if settings.is_table else "tasks"]
        given: dict[str, Any] = dict.fromkeys(wanted)
        for name in wanted:
            for own in (getattr(named, name) for named in self._named):
                may_have_moved = name == "data" and given[name] is None
                if may_have_moved or descriptions.describe(own) == getattr(settings, name):
                    given[name] = own
        return assembly.with_objects(settings, self._trust, given)


def _jobs(study: StudyFolder, inputs: Inputs, illustrate: Any) -> Iterator[job.Job]:
    for arm, seed in study.missing():
        name, plan = arm.run_name(seed), study.plan
        try:
            usable = inputs.usable(plan.variants[arm.variant])
            tasks = inputs.tasks(usable)
            if getattr(tasks, "fingerprint", "") != plan.fingerprints.get(arm.variant, ""):
                raise InputError("its data has changed; name this variant again, with the original")
        except InputError as error:
            study.failures[name] = str(error)
            continue
        settings = plan.settings_of(arm, seed, usable)
        # The tasks travel as they were read, so the table itself need not.
        settings = settings.model_copy(update={"data": descriptions.describe(settings.data)})
        yield job.Job(study.path.resolve(), name, settings, tasks, plan.suite_tasks, illustrate)


def complete(
    studies: Sequence[StudyFolder],
    inputs: Inputs,
    workers: Workers,
    progress: bool,
    illustrate: Callable[..., None],
) -> None:
    """A run that fails is recorded, and the others go on."""
    jobs = [(study, one) for study in studies for one in _jobs(study, inputs, illustrate)]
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
