"""The optimiser, over packed parameters, and its schedule."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax

from npcurr.arithmetic import ceil_divide
from npcurr.training.packing import REST, Packed

AXIS = "batch"
"""The name of the axis along which devices share a step."""
_WARM_UP_STEPS = 50
_MUON_MOMENTUM = 0.95
_MUON_RMS = 0.2
"""The size of Muon's updates, which matches Adam's so that both share a learning rate."""


@dataclass(frozen=True)
class Optimiser:
    """How the weights move.

    Args:
        optimiser: "muon" updates the hidden matrices, and leaves the rest to Adam.
        learning_rate: Its peak.
        schedule: A short warm-up and linear decay to zero, or one rate throughout.
        weight_decay: Decoupled; with Muon, of the hidden matrices only.
        clip_value: A bound on each element of the gradient.
        clip_norm: A bound on the gradient's norm.
    """

    optimiser: Literal["muon", "adamw"] = "muon"
    learning_rate: float = 3e-3
    schedule: Literal["linear", "constant"] = "linear"
    weight_decay: float = 0.4
    clip_value: float = float("inf")
    clip_norm: float = 1.0

    def without_schedule(self) -> "Optimiser":
        """All that shapes the compiled step, of which the learning rate is an input."""
        return replace(self, learning_rate=1.0, schedule="constant")

    def learning_rates(self, steps: np.ndarray, total: int) -> np.ndarray:
        rates = np.full(len(steps), self.learning_rate)
        if self.schedule == "linear":
            warm_up = min(_WARM_UP_STEPS, total / 10)
            rates *= np.minimum((steps + 1) / warm_up, 1) * (1 - steps / total)
        return rates.astype(np.float32)

    def directions(self) -> optax.GradientTransformation:
        """From gradients to what is subtracted from the parameters, at a learning rate of 1."""
        clip = [optax.clip(self.clip_value), optax.clip_by_global_norm(self.clip_norm)]
        decay = optax.add_decayed_weights(self.weight_decay)
        if self.optimiser == "adamw":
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
    share = ceil_divide(len(stack), devices)
    ours = stack.take(jax.lax.axis_index(AXIS) * share + np.arange(share), axis=0, mode="clip")
    muon = optax.contrib.scale_by_muon(
        beta=0.0,
        nesterov=False,
        preconditioning="schatten",
        weight_dimension_numbers=optax.contrib.MuonDimensionNumbers(1, 2),
    )
    ours = muon.update(ours, muon.init(ours))[0]
    return jax.lax.all_gather(ours, AXIS, tiled=True)[: len(stack)]
