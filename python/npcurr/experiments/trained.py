"""A trained model with what it remembers of its run, and how that is stored."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import jax

from npcurr.experiments import assembly
from npcurr.experiments.runs.folder import RunFolder
from npcurr.experiments.settings import Settings
from npcurr.inference.predictor import Predictor
from npcurr.models import Model
from npcurr.tasks.transforms import Ranges
from npcurr.training.trainer import Trainer


class Trained:
    def __init__(
        self,
        settings: Settings,
        predictor: Predictor,
        step: int,
        ranges: Ranges,
        metadata: Mapping[str, Any],
    ) -> None:
        self.settings, self.predictor, self.step = settings, predictor, step
        self.ranges, self.metadata = ranges, metadata

    @classmethod
    def of(cls, settings: Settings, predictor: Predictor, trainer: Trainer) -> Self:
        source, predictor = trainer.source, replace(predictor, compile_quickly=False)
        return cls(settings, predictor, trainer.step, source.ranges, source.metadata)

    @property
    def network(self) -> Model:
        """The Flax module that the user chose."""
        return assembly.model(self.settings)

    @cached_property
    def fingerprint(self) -> str:
        weights = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(self.predictor.params))
        return hashlib.sha256(weights).hexdigest()[:32]

    def state_dict(self) -> dict[str, Any]:
        """The part of a checkpoint that prediction needs."""
        memory = {"ranges": self.ranges._asdict(), "metadata": self.metadata}
        return {
            "settings": self.settings.stored(),
            "step": self.step,
            "model": self.predictor.state_dict() | memory,
        }

    @classmethod
    def from_state(
        cls, settings: Settings, saved: Mapping[str, Any], trust: Collection[str]
    ) -> Self:
        """`settings` has its model ready: see `assembly.with_objects`."""
        state = saved["model"]
        predictor = Predictor.from_state(state, trust, assembly.model(settings))
        return cls(settings, predictor, saved["step"], Ranges(**state["ranges"]), state["metadata"])

    @classmethod
    def load(cls, folder: str | PathLike, trust: Collection[str], model: Any = None) -> Self:
        settings, saved = RunFolder(folder).read_model()
        return cls.from_state(
            assembly.with_objects(settings, trust, {"model": model}), saved, trust
        )
