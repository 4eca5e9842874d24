"""The optimiser, over packed parameters, and its schedule."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from npcurr.config.settings import Settings
from npcurr.training.packing import REST, Packed

AXIS = "batch"
"""The name of the axis along which devices share a step."""
_WARM_UP_STEPS = 50
_MUON_MOMENTUM = 0.95
_MUON_RMS = 0.2
"""The size of Muon's updates, which matches Adam's so that both share a learning rate."""


class Optimiser(NamedTuple):
    """The settings that shape the optimiser. The learning rate is an input of the step."""

    name: str
    weight_decay: float
    clip_value: float
    clip_norm: float

    @classmethod
    def of(cls, settings: Settings) -> "Optimiser":
        return cls(
            settings.optimiser, settings.weight_decay, settings.clip_value, settings.clip_norm
        )

    def directions(self) -> optax.GradientTransformation:
        """From gradients to what is subtracted from the parameters, at a learning rate of 1."""
        clip = [optax.clip(self.clip_value), optax.clip_by_global_norm(self.clip_norm)]
        decay = optax.add_decayed_weights(self.weight_decay)
        if self.name == "adamw":
            return optax.chain(*clip, optax.scale_by_adam(), decay)
        muon = optax.chain(
            optax.trace(_MUON_MOMENTUM, nesterov=True),
            optax.stateless(lambda stacks, _: _orthogonalise_all(stacks)),
            decay,
        )
        return optax.chain(
            *clip, optax.partition({"matrices": muon, REST: optax.scale_by_adam(b2=0.99)}, _labels)
        )


def _labels(packed: Packed) -> Any:
    return {group: REST if group == REST else "matrices" for group in packed}


def _orthogonalise_all(tree: Any) -> Any:
    """Stacks with the same short side go together, padded with zeros, which change nothing."""
    stacks, structure = jax.tree.flatten(tree)
    wide = [stack.mT if stack.shape[1] > stack.shape[2] else stack for stack in stacks]
    for short in sorted({stack.shape[1] for stack in wide}):
        members = [place for place, stack in enumerate(wide) if stack.shape[1] == short]
        longest = max(wide[place].shape[2] for place in members)
        padded = [
            jnp.pad(wide[place], ((0, 0), (0, 0), (0, longest - wide[place].shape[2])))
            for place in members
        ]
        done = _orthogonalise(jnp.concatenate(padded))
        for place in members:
            count, _, long = wide[place].shape
            ours, done = done[:count, :, :long] * (_MUON_RMS * long**0.5), done[count:]
            stacks[place] = ours if ours.shape == stacks[place].shape else ours.mT
    return jax.tree.unflatten(structure, stacks)


def _orthogonalise(stack: jax.Array) -> jax.Array:
    """Muon's Newton-Schulz iteration, with each device taking its share of the matrices."""
    devices = jax.lax.axis_size(AXIS)
    share = -(-len(stack) // devices)
    ours = stack.take(jax.lax.axis_index(AXIS) * share + np.arange(share), axis=0, mode="clip")
    muon = optax.contrib.scale_by_muon(
        beta=0.0,
        nesterov=False,
        preconditioning="schatten",
        weight_dimension_numbers=optax.contrib.MuonDimensionNumbers(1, 2),
    )
    ours = muon.update(ours, muon.init(ours))[0]
    return jax.lax.all_gather(ours, AXIS, tiled=True)[: len(stack)]


def learning_rates(settings: Settings, steps: np.ndarray) -> np.ndarray:
    rates = np.full(len(steps), settings.learning_rate)
    if settings.schedule == "linear":
        warm_up = min(_WARM_UP_STEPS, settings.steps / 10)
        rates *= np.minimum((steps + 1) / warm_up, 1) * (1 - steps / settings.steps)
    return rates.astype(np.float32)
