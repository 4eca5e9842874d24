"""Parameters as a few large arrays, so that the optimiser runs few operations."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from npcurr.models.base import Params

Packed = dict[str, jax.Array]
REST = "rest"
_SMALLEST_HIDDEN_SIDE = 16


def _group_of(shape: tuple[int, ...]) -> str:
    is_hidden = len(shape) == 2 and min(shape) >= _SMALLEST_HIDDEN_SIDE
    return "x".join(map(str, shape)) if is_hidden else REST


class Packing:
    """Hidden matrices are stacked by shape; all other parameters share one vector."""

    def __init__(self, template: Params) -> None:
        leaves, self._structure = jax.tree.flatten(template)
        self._leaves = [(_group_of(leaf.shape), leaf.shape) for leaf in leaves]

    def pack(self, params: Params) -> Packed:
        members: dict[str, list[jax.Array]] = {group: [] for group, _ in self._leaves}
        for (group, _), leaf in zip(self._leaves, jax.tree.leaves(params), strict=True):
            members[group].append(leaf.ravel() if group == REST else leaf[None])
        return {group: jnp.concatenate(leaves) for group, leaves in members.items()}

    def unpack(self, packed: Packed) -> Params:
        """The named parameters, from JAX or NumPy arrays."""
        pieces = {group: iter(self._pieces(group, whole)) for group, whole in packed.items()}
        leaves = [next(pieces[group]).reshape(shape) for group, shape in self._leaves]
        return jax.tree.unflatten(self._structure, leaves)

    def _pieces(self, group: str, whole: jax.Array) -> list[jax.Array]:
        """By one split, whose gradient is one concatenation; slices would each need padding."""
        sizes = [math.prod(shape) for own, shape in self._leaves if own == group]
        return whole.__array_namespace__().split(whole.ravel(), np.cumsum(sizes[:-1], dtype=int))
