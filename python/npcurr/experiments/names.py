"""What the names of models, task sets, suites and strategies stand for."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from npcurr import curricula, descriptions, files
from npcurr.errors import InputError
from npcurr.tasks import ArrayTasks, Component, Family, TaskSet, catalogue

MODELS = {
    "np": "NeuralProcess",
    "cnp": "ConditionalProcess",
    "anp": "AttentiveProcess",
    "tnp": "TransformerProcess",
    "convcnp": "ConvolutionalProcess",
}
HEADS = {"gaussian": "GaussianHead", "student": "StudentHead", "mixture": "MixtureHead"}
"""Like `MODELS` and `PARTS`, by their classes' names, so that checking a name loads no JAX."""
PARTS = {
    "uniform": "Uniform",
    "active_bias": "ActiveBias",
    "replay": "Replay",
    "regret": "Regret",
    "learnable": "Learnable",
    "screenernet": "ScreenerNet",
    "fresh": "Fresh",
    "genetic": "Genetic",
}


def is_plugin(name: Any) -> bool:
    """Whether it is of the form module:Name. A path on Windows has a colon too."""
    return isinstance(name, str) and ":" in name and not is_arrays_file(name)


def is_arrays_file(name: Any) -> bool:
    return isinstance(name, str) and name.lower().endswith(".npz")


def _unknown(what: str, name: str, choices: Any, own: str = "") -> InputError:
    hint = f", or your own as {own}" if own else ""
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(choices)}{hint}")


def own_model(model: Any) -> Any:
    """The Flax module that the user gave or named, or None for the name of a built-in one."""
    if isinstance(model, str) and not is_plugin(model):
        if model not in MODELS:
            raise _unknown("model", model, MODELS, "module:Class")
        return None
    found = descriptions.find(model, None) if is_plugin(model) else model
    if not (hasattr(found, "apply") and hasattr(found, "init")):
        raise InputError(f"{descriptions.label(model)!r} is not a model: it must be a Flax module")
    try:
        return found() if isinstance(found, type) else found
    except TypeError as error:
        raise InputError(f"cannot make {descriptions.label(model)}: {error}") from error


def model_name(model: Any) -> str | None:
    """Of a built-in model, given as a name, a class or an object."""
    by_class = {kind: name for name, kind in MODELS.items()}
    return model if isinstance(model, str) else by_class.get(descriptions.label(own_model(model)))


@lru_cache(maxsize=1)
def _arrays(path: str, version: Any) -> ArrayTasks:
    """The recipe depends on the arrays' shape, and the run should not read them again."""
    return ArrayTasks.load(path)


def tasks(given: Any) -> Any:
    """An object with a `source` method, from whatever `tasks=` takes."""
    if is_arrays_file(given):
        return _arrays(given, files.version(given))
    found = given
    if is_plugin(given):
        found = descriptions.find(given, None)
    elif isinstance(given, str):
        if given not in catalogue.TASK_SETS:
            raise _unknown("task set", given, catalogue.TASK_SETS, "module:NAME or FILE.npz")
        found = catalogue.TASK_SETS[given]
    if isinstance(found, Family):
        return TaskSet([Component(found)])
    if isinstance(found, type) or not callable(getattr(found, "source", None)):
        raise InputError(
            f"{descriptions.label(given)[:60]!r} is none of ArrayTasks(x, y), Simulator(draw), "
            "Family and TaskSet, from npcurr.tasks"
        )
    return found


def suite(name: str) -> Mapping[str, TaskSet]:
    if name not in catalogue.SUITES:
        raise _unknown("suite", name, catalogue.SUITES)
    return catalogue.SUITES[name]


def parts(strategy: Any) -> list[Any]:
    """The names and objects that a strategy joins, with + or as a list."""
    if isinstance(strategy, str):
        return [name.strip() for name in strategy.split("+")]
    if isinstance(strategy, list | tuple) and not hasattr(strategy, "_fields"):
        return [part for item in strategy for part in parts(item)]
    return [strategy]


def built_in_part(name: str) -> Any:
    """Its class."""
    if name not in PARTS:
        raise _unknown("strategy", name, PARTS, "module:Class")
    return getattr(curricula, PARTS[name])
