"""Neural Processes trained in JAX under curricula whose bookkeeping runs in Rust.

The functions load on first use, so that `npcurr.samplers` imports without JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from npcurr.errors import InputError, Interrupted, RunError

if TYPE_CHECKING:
    from npcurr.api import compare, evaluate, fit, load, report, reproduce, resume, train
    from npcurr.trained_model import TrainedModel
    from npcurr.training.loop import Callback, TrainingState

__all__ = [
    "Callback",
    "InputError",
    "Interrupted",
    "RunError",
    "TrainedModel",
    "TrainingState",
    "compare",
    "evaluate",
    "fit",
    "load",
    "report",
    "reproduce",
    "resume",
    "train",
]
_SUBPACKAGES = ("curricula", "genetic", "models", "samplers", "tasks")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("npcurr")
    if name in _SUBPACKAGES:
        return importlib.import_module(f"npcurr.{name}")
    if name in __all__:
        module = "trained_model" if name == "TrainedModel" else "api"
        return getattr(importlib.import_module(f"npcurr.{module}"), name)
    raise AttributeError(f"module 'npcurr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
