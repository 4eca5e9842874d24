"""Parameters as a few large arrays, so that the optimiser runs few operations."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from npcurr.models.base import Params

Packed = dict[str, jax.Array]
REST = "rest"
_SMALLEST_HIDDEN_SIDE = 16


class Packing:
    """Hidden matrices are stacked by shape; all other parameters share one vector."""

    def __init__(self, template: Params) -> None:
        leaves, self._structure = jax.tree.flatten(template)
        self._shapes = [leaf.shape for leaf in leaves]
        self._groups = [
            "x".join(map(str, shape))
            if len(shape) == 2 and min(shape) >= _SMALLEST_HIDDEN_SIDE
            else REST
            for shape in self._shapes
        ]

    def pack(self, params: Params) -> Packed:
        members: dict[str, list[jax.Array]] = {group: [] for group in self._groups}
        for group, leaf in zip(self._groups, jax.tree.leaves(params), strict=True):
            members[group].append(leaf.ravel() if group == REST else leaf[None])
        return {group: jnp.concatenate(leaves) for group, leaves in members.items()}

    def unpack(self, packed: Packed) -> Params:
        """The named parameters, from JAX or NumPy arrays."""
        pieces = {group: iter(self._pieces(group, whole)) for group, whole in packed.items()}
        leaves = zip(self._groups, self._shapes, strict=True)
        return self._structure.unflatten(next(pieces[group]).reshape(to) for group, to in leaves)

    def _pieces(self, group: str, whole: jax.Array) -> list[jax.Array]:
        """By one split, whose gradient is one concatenation; slices would each need padding."""
        sizes = [
            math.prod(to) for of, to in zip(self._groups, self._shapes, strict=True) if of == group
        ]
        return whole.__array_namespace__().split(whole.ravel(), np.cumsum(sizes[:-1], dtype=int))
