"""Neural Processes trained in JAX under curricula whose bookkeeping runs in Rust.

The functions load on first use, so that `npcurr.samplers` imports without JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from npcurr.errors import InputError, Interrupted, RunError

if TYPE_CHECKING:
    from npcurr.api import compare, evaluate, fit, load, report, reproduce, resume, train
    from npcurr.experiments.runs.folder import Run
    from npcurr.experiments.studies.folder import Study
    from npcurr.inference.prediction import Prediction
    from npcurr.trained_model import TrainedModel
    from npcurr.training.loop import Callback, TrainingState

__all__ = [
    "Callback",
    "InputError",
    "Interrupted",
    "Prediction",
    "Run",
    "RunError",
    "Study",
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
_HOMES = {"TrainedModel": "trained_model", "Prediction": "inference.prediction"}
_SUBPACKAGES = ("curricula", "genetic", "models", "samplers", "tasks")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("npcurr")
    if name in _SUBPACKAGES:
        return importlib.import_module(f"npcurr.{name}")
    if name in __all__:
        return getattr(importlib.import_module(f"npcurr.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'npcurr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
