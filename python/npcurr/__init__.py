"""Neural Processes trained in JAX under curricula whose bookkeeping runs in Rust.

The functions load on first use, so that `npcurr.samplers` imports without JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from npcurr.errors import InputError, Interrupted, RunError

if TYPE_CHECKING:
    from npcurr.api import compare, evaluate, load, report, reproduce, resume, train

__all__ = [
    "InputError",
    "Interrupted",
    "RunError",
    "compare",
    "evaluate",
    "load",
    "report",
    "reproduce",
    "resume",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("npcurr")
    if name in __all__:
        return getattr(importlib.import_module("npcurr.api"), name)
    raise AttributeError(f"module 'npcurr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
