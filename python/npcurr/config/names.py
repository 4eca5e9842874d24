"""What the names of models, task sets, suites and strategies stand for."""

import importlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from npcurr.errors import InputError
from npcurr.tasks import Component, Family, TaskSet, catalogue

MODELS = ("np", "cnp", "anp", "tnp")
_PART_KINDS = {
    "uniform": "sampler",
    "active_bias": "sampler",
    "replay": "sampler",
    "regret": "sampler",
    "screenernet": "weighter",
    "fresh": "pool",
    "genetic": "pool",
}
_KIND_BY_METHOD = {"sample": "sampler", "weigh": "weighter", "renew": "pool"}


class Strategy(NamedTuple):
    """The name of each part of a curriculum."""

    sampler: str = "uniform"
    weighter: str | None = None
    pool: str | None = None


def is_plugin(name: str) -> bool:
    return ":" in name


def load_plugin(name: str) -> Any:
    """The object that `module:attribute` names."""
    module, _, attribute = name.partition(":")
    if not all(word.isidentifier() for word in [*module.split("."), attribute]):
        raise InputError(f"{name!r} is not of the form module:Name, such as my_module:MySampler")
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load {name!r}: {error}") from error


def _unknown(what: str, name: str, choices: Any, plugin: str = "") -> InputError:
    own = f", or your own as {plugin}" if plugin else ""
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(choices)}{own}")


def check_model(name: str) -> None:
    if is_plugin(name):
        if not hasattr(load_plugin(name), "apply"):
            raise InputError(f"{name!r} is not a model: it must be a Flax module")
    elif name not in MODELS:
        raise _unknown("model", name, MODELS, "module:Class")


@cache
def task_set(name: str, context: int | None = None, targets: int | None = None) -> TaskSet:
    found = load_plugin(name) if is_plugin(name) else catalogue.TASK_SETS.get(name)
    if found is None:
        raise _unknown("task set", name, catalogue.TASK_SETS, "module:NAME")
    if isinstance(found, Family):
        found = TaskSet([Component(found)])
    if not isinstance(found, TaskSet):
        raise InputError(f"{name!r} is neither a Family nor a TaskSet of npcurr.tasks")
    if context is None and targets is None:
        return found
    return replace(found, context=context or found.context, targets=targets or found.targets)


def suite(name: str) -> Mapping[str, TaskSet]:
    if name not in catalogue.SUITES:
        raise _unknown("suite", name, catalogue.SUITES)
    return catalogue.SUITES[name]


def _kind(name: str) -> str:
    if not is_plugin(name):
        if name not in _PART_KINDS:
            raise _unknown("strategy", name, _PART_KINDS, "module:Class")
        return _PART_KINDS[name]
    part = load_plugin(name)
    for method, kind in _KIND_BY_METHOD.items():
        if hasattr(part, method):
            return kind
    raise InputError(
        f"{name!r} is not a part of a curriculum: a sampler has a `sample` method, a weighter "
        "`weigh` and a pool `renew`"
    )


def strategy(text: str) -> Strategy:
    """The parts that a name such as `genetic+active_bias` joins."""
    parts: dict[str, str] = {}
    for name in map(str.strip, text.split("+")):
        kind = _kind(name)
        if kind in parts:
            raise InputError(
                f"{parts[kind]} and {name} are both {kind}s; a strategy joins at most one sampler, "
                "one weighter and one pool"
            )
        parts[kind] = name
    return Strategy(**parts)
