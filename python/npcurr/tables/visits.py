"""From a table's series on the device to a batch of training tasks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from npcurr.tables.features import Layout, features
from npcurr.tables.model import routed
from npcurr.tables.pieces import SPLIT_NUMBERS, Pieces
from npcurr.tables.population import Population
from npcurr.tasks import Tasks


class Pool(NamedTuple):
    """In the model's units."""

    x: Any
    y: Any
    pieces: Pieces
    routes: Any
    """See `Table.routes`; None without folds."""
    knots: Any
    populations: Population
    """[outputs, ...], of all series."""


@dataclass(frozen=True)
class Visit:
    """Takes one of each series' pieces, and splits it at random."""

    layout: Layout
    points: int
    augment: float

    def __call__(self, pool: Pool, slots: jax.Array, key: jax.Array) -> Tasks:
        uniform = jax.random.uniform(key, (len(slots), 2 + SPLIT_NUMBERS + self.points))
        first, past_last = pool.pieces.first_piece[slots], pool.pieces.first_piece[slots + 1]
        which = jnp.minimum(
            first + (uniform[:, 0] * (past_last - first)).astype(int), past_last - 1
        )
        tasks = pool.pieces.tasks(pool.x, pool.y, which, uniform[:, 2:])
        if self.augment:
            # No two visits then show the same values, so the model cannot learn a series by heart.
            noise = jax.random.normal(jax.random.fold_in(key, 1), tasks.y.shape)

            def blend(x: jax.Array, y: jax.Array, share: jax.Array, noise: jax.Array) -> jax.Array:
                each_output = jax.vmap(Population.blend, (0, None, 1, None, 1), 1)
                return each_output(
                    pool.populations, features(self.layout, pool.knots, x), y, share, noise
                )

            tasks = tasks._replace(
                y=jax.vmap(blend)(tasks.x, tasks.y, self.augment * uniform[:, 1], noise)
            )
        return tasks if pool.routes is None else routed(tasks, *pool.routes[which].T)
