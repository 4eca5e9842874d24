"""The public functions. Each checks what it can before JAX, which is slow to load, starts."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from npcurr.errors import InputError
from npcurr.experiments import assembly, names
from npcurr.experiments.keywords import Options, StudyOptions
from npcurr.experiments.resolve import resolve, validate
from npcurr.experiments.runs.folder import Run, RunFolder
from npcurr.experiments.studies import theses
from npcurr.experiments.studies.folder import PLAN_FILE, Study, StudyFolder
from npcurr.experiments.studies.options import split_options
from npcurr.experiments.studies.plan import Variants, make_plan
from npcurr.training.loop import Callback, TrainingState, check_callbacks

if TYPE_CHECKING:
    from npcurr.evaluation.scores import Scores
    from npcurr.experiments.runs.driver import Observers
    from npcurr.experiments.settings import Settings
    from npcurr.tables.comparison import Comparison
    from npcurr.trained_model import TrainedModel

Callbacks = Sequence[Callback | Callable[[TrainingState], Any]]
Trust = str | Collection[str]


def fit(
    *,
    tasks: Any = None,
    model: Any = None,
    strategy: Any = None,
    init: Any = None,
    callbacks: Callbacks = (),
    config: str | Path | None = None,
    progress: bool = True,
    trust: Trust = (),
    **options: Unpack[Options],
) -> TrainedModel:
    """Train a model in memory, and return it. Nothing is written.

    Args:
        tasks: `ArrayTasks`, a `Simulator`, a `Family`, a `TaskSet`, a task set's name, or an .npz
            file. For a table, give `data=` and its columns instead.
        model: A Flax module such as `TransformerProcess(depth=4)`, or a name such as "tnp".
        strategy: The curriculum: a name such as "regret", an object such as `Regret(focus=0.2)`,
            or a list that joins a sampler, a weighter and a pool.
        init: A trained model to go on from, or its folder.
        callbacks: Functions that get the `TrainingState` after each block of steps, or `Callback`s.
        config: A TOML file of settings, such as a run's `config.toml`.
        progress: Whether to show progress on standard error.
        trust: As in `load`, for an `init` that is a folder.
        **options: Any of `npcurr train`'s options, such as `steps=500` or `seed=1`.
    """
    check_callbacks(callbacks)
    parts = {"tasks": tasks, "model": model, "strategy": strategy, "init": init}
    settings = resolve({**options, **parts}, config, _modules(trust))
    loaded = assembly.tasks(settings)
    from npcurr.experiments.runs import driver

    return driver.fit(*driver.prepare(settings, loaded), _observers(callbacks, progress))  # type: ignore[return-value]


def train(
    *,
    tasks: Any = None,
    model: Any = None,
    strategy: Any = None,
    init: Any = None,
    callbacks: Callbacks = (),
    config: str | Path | None = None,
    progress: bool = True,
    trust: Trust = (),
    out: str | PathLike | None = None,
    report: bool = True,
    **options: Unpack[Options],
) -> Run:
    """As `fit`, with a run folder: checkpoints, a learning curve, test scores and a report.

    Args:
        tasks: As in `fit`, like `model`, `strategy`, `init`, `callbacks`, `config`, `progress`,
            `trust` and the other `options`.
        out: A new or empty folder for the run; by default a new one under `runs/`.
        report: Whether to write `report.html` at the end.
    """
    check_callbacks(callbacks)
    parts = {"tasks": tasks, "model": model, "strategy": strategy, "init": init}
    settings = resolve({**options, **parts}, config, _modules(trust))
    if out is not None:
        RunFolder(out).check_unused()
    loaded = assembly.tasks(settings)
    from npcurr.experiments.runs import driver

    run = driver.start(settings, loaded, out, _observers(callbacks, progress))
    return _reported(run) if report else run


def _modules(trust: Trust) -> set[str]:
    """A whole name, module:Class, stands for its module."""
    return {name.partition(":")[0] for name in ([trust] if isinstance(trust, str) else trust)}


def _observers(callbacks: Callbacks, progress: bool) -> Observers:
    from npcurr.experiments.runs.driver import Observers
    from npcurr.trained_model import TrainedModel

    return Observers(callbacks, progress, TrainedModel, _illustrate)


def _illustrate(folder: Path, trainer: Any) -> None:
    from npcurr.reports.hard_tasks import write_weaknesses
    from npcurr.reports.predictions import write_fits

    write_fits(folder, trainer.best_predictor(), trainer.source)
    write_weaknesses(folder, trainer)


def _reported(run: Run) -> Run:
    report(run)
    return run


def resume(
    run: str | PathLike,
    *,
    data: Any = None,
    tasks: Any = None,
    model: Any = None,
    strategy: Any = None,
    callbacks: Callbacks = (),
    trust: Trust = (),
    devices: int | None = None,
    progress: bool = True,
    report: bool = True,
) -> Run:
    """Continue a run from its last checkpoint. A finished run is returned as it is.

    Args:
        run: The run's folder.
        data: The run's table, if it has moved or was in memory.
        tasks: The run's tasks, if they have moved or were objects.
        model: The run's model, if it was an object with options that a file cannot hold.
        strategy: Likewise.
        callbacks: As in `fit`.
        trust: As in `load`.
        devices: How many devices to use, if not as many as the run began with.
        progress: Whether to show progress on standard error.
        report: Whether to write `report.html` at the end.
    """
    validate({"devices": devices})
    check_callbacks(callbacks)
    folder, modules = RunFolder(run), _modules(trust)
    given = {"data": data, "tasks": tasks, "model": model, "strategy": strategy}

    def objects(stored: Settings, metadata: Any) -> tuple[Settings, Any]:
        settings = assembly.with_objects(stored, modules, given)
        return settings, assembly.tasks(settings, metadata)

    if folder.is_finished():
        if data is not None or tasks is not None:
            stored, saved = folder.read_model()
            own = assembly.with_objects(stored, modules, {"data": data, "tasks": tasks})
            metadata = saved["model"]["metadata"]
            assembly.check_same_tasks(assembly.tasks(own, metadata), metadata)
        return Run(folder.path)
    from npcurr.experiments.runs import driver

    finished = driver.resume(folder, objects, modules, devices, _observers(callbacks, progress))
    return _reported(finished) if report else finished


def load(run: str | PathLike, *, trust: Trust = (), model: Any = None) -> TrainedModel:
    """The model of a run, finished or not, or one that `TrainedModel.save` wrote.

    Args:
        run: Its folder.
        trust: The modules that may be imported, if its files name any of a user's. Importing runs
            their code. Modules that your program has already imported need no listing.
        model: Its Flax module, if that has options which a file cannot hold.
    """
    stored, saved = RunFolder(run).read_model()
    settings = assembly.with_objects(stored, _modules(trust), {"model": model})
    from npcurr.trained_model import TrainedModel

    return TrainedModel.from_state(settings, saved, _modules(trust))


def evaluate(
    run: str | PathLike | TrainedModel,
    *,
    suite: str | None = None,
    tasks: Any = None,
    data: Any = None,
    trust: Trust = (),
    **reading: Any,
) -> dict[str, dict[str, float]]:
    """Every metric, the joint NLL too, by default on the model's own test tasks.

    A GP task set has a further row for the exact GP, and a table has rows for the baselines.

    Args:
        run: A trained model, or its folder.
        suite: Score each row of this suite: "in-distribution", "near" or "far".
        tasks: Score these tasks, in any form that `fit` takes.
        data: Score this table.
        trust: As in `load`.
        **reading: How the table's file is written, as in `train`.
    """
    found = scores(run, suite=suite, tasks=tasks, data=data, trust=trust, **reading)
    return (
        {name: row.to_json() for name, row in found.items()}
        if isinstance(found, dict)
        else found.to_json()
    )


def scores(
    run: str | PathLike | TrainedModel,
    *,
    suite: str | None,
    tasks: Any,
    data: Any,
    trust: Trust,
    **reading: Any,
) -> dict[str, Scores] | Comparison:
    """What `evaluate` finds, as records."""
    if sum(choice is not None for choice in (suite, tasks, data)) > 1:
        raise InputError("give only one of a suite, a task set and a table")
    rows = names.suite(suite) if suite else None
    model = load(run, trust=trust) if isinstance(run, str | PathLike) else run
    from npcurr.evaluation.suites import score_task_sets

    if data is not None or (model.settings.is_table and not rows and tasks is None):
        return model.score_table(data, **reading)
    if reading:
        raise InputError(f"{min(reading)} is not an option for scoring tasks")
    return (
        score_task_sets(model.predictor, rows)
        if rows
        else model.score_tasks(tasks, _modules(trust))
    )


def compare(
    strategies: Sequence[Any] | Variants,
    *,
    out: str | PathLike | None = None,
    config: str | Path | None = None,
    progress: bool = True,
    trust: Trust = (),
    **options: Unpack[StudyOptions],
) -> Study:
    """Compare each variant with the first, over runs paired by seed.

    The same call finishes what is missing. Runs that fail are in the summary's `failures`.

    Args:
        strategies: Two or more strategies; or by their names, variants that differ in any options,
            as in `{"np": {"model": "np"}, "tnp": {"model": "tnp"}}`.
        out: The study's folder; by default one under `runs/` that the settings name.
        config: A TOML file of the settings that the runs share.
        progress: Whether to show progress on standard error.
        trust: As in `load`, for variants that the study has and this call does not name.
        **options: What the runs share, as in `fit`, and the study's own, such as `seeds=5`.
    """
    design, workers, shared = split_options(dict(options))
    path = None if out is None else Path(out).expanduser()
    earlier = StudyFolder.earlier_plan(path)
    plan = make_plan(strategies, design, shared, config, _modules(trust), earlier)
    from npcurr.experiments.studies import runner

    inputs = runner.Inputs(_modules(trust), set(earlier.fingerprints.values()) if earlier else ())
    plan = inputs.read(plan)
    path = path or StudyFolder.default_path(plan)
    with runner.opened({path: plan}) as studies:
        runner.complete(studies, inputs, workers, progress, _illustrate)
        report(path)
    return Study(path)


def reproduce(
    thesis: str,
    *,
    recipe: str = "published",
    parts: Sequence[str] = (),
    out: str | PathLike | None = None,
    progress: bool = True,
    **options: Unpack[StudyOptions],
) -> Study:
    """Re-run a thesis. The summary has its `claims`, and each part is a study.

    Args:
        thesis: "mihai2024" or "yoner2024".
        recipe: The thesis's settings, "published", or ours, "default".
        parts: Which of the thesis's studies to run, if not all.
        out: The folder; by default `runs/THESIS-RECIPE`.
        progress: Whether to show progress on standard error.
        **options: Any of `compare`'s options, such as `seeds=3`.
    """
    design, workers, shared = split_options(dict(options))
    path = Path("runs", f"{thesis}-{recipe}") if out is None else Path(out).expanduser()
    plans = theses.thesis_plans(thesis, recipe, parts, design, shared, path)
    theses.claim_folder(path, thesis, recipe)
    from npcurr.experiments.studies import runner

    inputs = runner.Inputs(trust=())
    with runner.opened({path / name: inputs.read(plan) for name, plan in plans.items()}) as studies:
        runner.say(theses.expected_time(studies), progress)
        runner.complete(studies, inputs, workers, progress, _illustrate)
        report(path)
    return Study(path)


def report(folder: str | PathLike) -> Path:
    """Write the report of the run, study or re-run thesis in `folder`, and return its path."""
    path = Path(folder).expanduser()
    if (path / theses.REPRODUCTION_FILE).exists():
        from npcurr.reports.reproduction import Reproduction

        return Reproduction(path).write_report()
    if (path / PLAN_FILE).exists():
        from npcurr.experiments.studies.findings import Findings
        from npcurr.reports.study import write_study_report

        return write_study_report(Findings(StudyFolder.open(path)))
    if not RunFolder(path).has_settings():
        raise InputError(f"{path} is neither a run nor a study")
    from npcurr.reports.run import write_run_report

    return write_run_report(RunFolder(path))
