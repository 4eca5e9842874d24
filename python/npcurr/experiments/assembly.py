"""From settings to parts. Nothing that this makes knows `Settings`."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, TypeVar

from npcurr import descriptions
from npcurr.curricula import Fresh
from npcurr.curricula.curriculum import Curriculum
from npcurr.curricula.protocols import Budget, Setup
from npcurr.errors import InputError
from npcurr.experiments import names
from npcurr.experiments.settings import Settings
from npcurr.tables.options import is_standard_input
from npcurr.tasks import SourceOptions
from npcurr.training.clock import Clock

if TYPE_CHECKING:
    from npcurr.inference.predictor import Predictor
    from npcurr.models import Model
    from npcurr.training.trainer import Trainer

Part = TypeVar("Part")


def _from_settings(kind: type[Part], settings: Settings, **others: Any) -> Part:
    """A part's options have the names of its settings."""
    values = dict(settings) | others
    own = (field.name for field in dataclasses.fields(kind))  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in own if name in values})


def budget(settings: Settings) -> Budget:
    return _from_settings(Budget, settings)


def pool_size(settings: Settings) -> int:
    return settings.block_steps * settings.batch_size if settings.stream else settings.pool_size


def curriculum(settings: Settings) -> Curriculum:
    def made(part: Any) -> Any:
        if names.is_plugin(part):
            return descriptions.find(part, None)
        return (
            _from_settings(names.built_in_part(part), settings) if isinstance(part, str) else part
        )

    return Curriculum.of(map(made, names.parts(settings.strategy)))


def model(settings: Settings) -> Model:
    from npcurr import models

    if (own := names.own_model(settings.model)) is not None:
        return own
    return _from_settings(
        getattr(models, names.MODELS[settings.model]),
        settings,
        distribution=getattr(models, names.HEADS[settings.distribution])(),
        initialisation="tuned" if settings.goes_on else settings.init,
        # With one size of context, its count has nothing to tell.
        counts_context=settings.vary_context,
        **({} if settings.vary_context else {"largest_count": float("inf")}),
    )


def tasks(settings: Settings, metadata: Mapping[str, Any] | None = None) -> Any:
    """An object with a `source` method. Files are read here, as the run of `metadata` read them."""
    if not settings.is_table:
        return names.tasks(settings.tasks)
    from npcurr.tables.dataset import read_by_schema, read_dataset
    from npcurr.tables.schema import Schema

    table = settings.data, settings.columns(), settings.reading()
    if metadata:
        dataset = read_by_schema(*table, Schema.from_state(metadata["schema"]))
    else:
        dataset = read_dataset(*table)
    from npcurr.tables.source import TableTasks

    found = _from_settings(TableTasks, settings, dataset=dataset)
    return found.as_stored(metadata["fingerprint"]) if metadata else found


def check_same_tasks(tasks: Any, metadata: Mapping[str, Any]) -> None:
    """Tables and arrays have fingerprints of their values."""
    if "fingerprint" in metadata and not (
        hasattr(tasks, "has_fingerprint") and tasks.has_fingerprint(metadata["fingerprint"])
    ):
        raise InputError(
            "the data has changed since the run began; give the original with --data or --tasks"
        )


def source_options(settings: Settings, **others: Any) -> SourceOptions:
    return _from_settings(SourceOptions, settings, size=pool_size(settings), **others)


def trainer(
    settings: Settings,
    tasks: Any,
    device_count: int,
    earlier: Predictor | None = None,
    resuming: bool = False,
) -> Trainer:
    """`earlier` is the model to go on from, or if `resuming`, this run's own."""
    from threadpoolctl import threadpool_limits

    from npcurr.models.compilation import float32_only
    from npcurr.training.optimiser import Optimiser
    from npcurr.training.trainer import Predicting, Trainer

    clock = Clock()
    options = source_options(
        settings,
        scaling=earlier and earlier.scaling,
        constants=earlier.constants if earlier and (resuming or not settings.is_table) else {},
        resuming=resuming,
    )
    with threadpool_limits(1), float32_only():
        source = tasks.source(options)
    parts = curriculum(settings)
    if settings.stream:
        parts = dataclasses.replace(parts, pool=Fresh(round_every=1, round_share=1))
    return Trainer(
        Setup(source, budget(settings), settings.seed),
        source.model_around(model(settings)),
        parts,
        _from_settings(Optimiser, settings),
        device_count,
        Predicting(
            settings.latent_samples,
            settings.widen and not settings.is_table,
            settings.keep != "last",
        ),
        earlier.params if earlier and not resuming else None,
        clock,
    )


def _is_same(own: Any, stored: Any) -> bool:
    """Arrays that differ get their own message, from `check_same_tasks`."""
    return hasattr(own, "has_fingerprint") or descriptions.describe(own) == descriptions.describe(
        stored
    )


def with_objects(settings: Settings, trust: Collection[str], given: Mapping[str, Any]) -> Settings:
    """A run's stored settings, with those that `given` names ready to be used.

    Each is the caller's, or where that is None, is made from what the run stored.
    """
    found = {}
    for name, own in given.items():
        stored, own = getattr(settings, name), fspath(own) if isinstance(own, PathLike) else own
        # Files may move, and are known by their fingerprints.
        may_move = name == "data" or names.is_arrays_file(stored) or names.is_arrays_file(own)
        if own is None and name == "data" and is_standard_input(stored):
            raise InputError("this run's table came on standard input; give it again, with --data")
        if own is None and not descriptions.is_rebuildable(stored):
            raise InputError(
                f"this run's {name} was an object ({descriptions.label(stored)}) that its files "
                f"do not hold; give it again, as `{name}=` in Python"
            )
        if own is None:
            for plugin in filter(names.is_plugin, [] if may_move else names.parts(stored)):
                descriptions.find(plugin, trust)
            found[name] = descriptions.rebuild(stored, trust)
        elif stored is None or not (may_move or _is_same(own, stored)):
            raise InputError(
                f"this run's {name} was {stored!r}, not {descriptions.describe(own)!r}"
            )
        else:
            found[name] = own
    return settings.model_copy(update=found)
