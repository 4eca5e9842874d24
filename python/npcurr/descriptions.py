"""Objects as plain data, so that a run can record them without pickle.

A dataclass whose fields are plain values, or such dataclasses, can be made again from its
description. Any other object is only identified, and the caller has to give it again.
"""

import dataclasses
import hashlib
import importlib
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from npcurr.errors import InputError

CLASS = "class"
_IDENTITY = "identified_by"
_FLAX_FIELDS = ("parent", "name")


def import_name(thing: Any) -> str:
    """Of a class or a function."""
    return f"{thing.__module__}:{thing.__qualname__}"


def is_description(value: Any) -> bool:
    return isinstance(value, Mapping) and CLASS in value


def describe(value: Any, keep_arrays: bool = False) -> Any:
    """Data that TOML and JSON can hold, or with `keep_arrays`, that a checkpoint can."""
    if value is None or isinstance(value, bool | int | float | str) or is_description(value):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, type):
        return import_name(value)
    if keep_arrays and isinstance(value, np.ndarray):
        return value
    kind = {CLASS: import_name(type(value))}
    if hasattr(value, "_asdict"):
        return kind | _options(value._asdict(), value._field_defaults, keep_arrays)
    if dataclasses.is_dataclass(value):
        skipped = _FLAX_FIELDS if hasattr(value, "apply") else ()
        fields = [f for f in dataclasses.fields(value) if f.init and f.name not in skipped]
        values = {field.name: getattr(value, field.name) for field in fields}
        return kind | _options(values, {f.name: f.default for f in fields}, keep_arrays)
    if isinstance(value, list | tuple) and not any(item is None for item in value):
        return [describe(item, keep_arrays) for item in value]
    return _identified(value)


def _options(values: Mapping[str, Any], defaults: Mapping[str, Any], keep_arrays: bool) -> Any:
    """A default that cannot be written down, such as None or a function, is left to the class."""
    options = {}
    for name, value in values.items():
        is_plain = value is not None and not isinstance(value, type)
        option = describe(value, keep_arrays) if is_plain else _identified(value)
        if is_rebuildable(option) or value is not defaults.get(name, dataclasses.MISSING):
            options[name] = option
    return options


def _identified(value: Any) -> dict[str, str]:
    return {CLASS: import_name(type(value)), _IDENTITY: _identity(value)}


def _identity(value: Any) -> str:
    if hasattr(value, "__qualname__"):
        return import_name(value)
    if hasattr(value, "__array_namespace__"):
        return hashlib.sha256(np.ascontiguousarray(value).tobytes()).hexdigest()[:32]
    # Asked of the class, since a DataFrame has an attribute for each of its columns.
    return str(value.fingerprint) if hasattr(type(value), "fingerprint") else ""


def label(value: Any) -> str:
    """A short name for a setting's value, for folders and reports."""
    found = describe(value)
    if isinstance(found, list):
        return "+".join(map(label, found))
    return (
        found[CLASS].rpartition(":")[2].rpartition(".")[2] if is_description(found) else str(found)
    )


def find(name: str, trust: Collection[str] | None) -> Any:
    """What `module:attribute` names.

    Importing a module runs it. So if the name comes from a run's files, `trust` lists the modules
    that may be imported for it; npcurr's own, and those already imported, need no listing.
    """
    module, _, attribute = name.partition(":")
    if not all(word.isidentifier() for word in [*module.split("."), *attribute.split(".")]):
        raise InputError(f"{name!r} is not of the form module:Name, such as my_module:MySampler")
    is_ours = module.partition(".")[0] == "npcurr" and "__main__" not in module
    if not (trust is None or is_ours or module in trust or module in sys.modules):
        raise InputError(
            f"this run needs {name}, and importing {module} would run its code. If you trust it, "
            f"say so with --trust {module}, or trust=[{module!r}] in Python"
        )
    try:
        found = importlib.import_module(module)
        for word in attribute.split("."):
            # In a stored name, a module's lazy attributes could import yet other modules.
            found = getattr(found, word) if trust is None else vars(found)[word]
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        raise InputError(f"cannot load {name!r}: {error}") from error
    return found


def is_rebuildable(description: Any) -> bool:
    if is_description(description):
        own = _IDENTITY not in description and "<" not in description[CLASS]
        return own and all(map(is_rebuildable, description.values()))
    return not isinstance(description, list) or all(map(is_rebuildable, description))


def rebuild(description: Any, trust: Collection[str] | None, at_hand: Any = None) -> Any:
    """The object that was described. Nothing is called but the constructors of dataclasses.

    Wherever the object `at_hand` is described, it is used as it is.
    """
    if isinstance(description, list):
        return tuple(rebuild(item, trust, at_hand) for item in description)
    if not is_description(description):
        return description
    if at_hand is not None and description == describe(at_hand):
        return at_hand
    if _IDENTITY in description:
        raise InputError(f"a {label(description)} cannot be made from a file; give the object")
    kind = find(description[CLASS], trust)
    if not (
        isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))
    ):
        raise InputError(
            f"{description[CLASS]} is not a dataclass, so it cannot be made from a file"
        )
    options = {
        key: rebuild(part, trust, at_hand) for key, part in description.items() if key != CLASS
    }
    try:
        return kind(**options)
    except TypeError as error:
        raise InputError(f"cannot make {description[CLASS]}: {error}") from error
