"""For tables: any model as a correction to the population GP.

A few dozen series cannot teach a network to interpolate, but can teach it where the GP is wrong.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from npcurr.models import Gaussian
from npcurr.models.base import Model, Penalised, as_penalised, latent_width, visible_to
from npcurr.tables.population_gp import PopulationGP
from npcurr.tasks import Tasks

_MOST_SURPRISE = 6.0


class Residual(nn.Module):
    """With no `inner` model this is the GP itself, which is also where training starts."""

    most_context = 4096
    """The GP's time is cubic in the context, and its memory quadratic."""

    inner: Model | None = None
    trained_context: int = 0
    """Past the largest context of training, the correction fades and the GP takes over."""

    @property
    def latent_width(self) -> int:
        return latent_width(self.inner) if self.inner else 0

    @property
    def posterior(self) -> bool:
        return getattr(self.inner, "posterior", True)

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Penalised:
        prior = PopulationGP.from_constants(self.get_variable("constants", "prior"))
        mean, std = prior.posterior(tasks)
        target_mean, target_std = tasks.targets_of(mean)[None], tasks.targets_of(std)[None]
        if self.inner is None:
            return Penalised(Gaussian(target_mean, target_std))

        # The inner model sees what the GP expects at each point, and how wrong that was.
        curve = prior.mean_shape(tasks.x)
        errors = tasks._replace(
            x=jnp.concatenate([tasks.x, curve, mean, jnp.log(std) + 1], -1),
            y=((tasks.y - mean) / std).clip(-_MOST_SURPRISE, _MOST_SURPRISE),
        )
        answer = self.inner(visible_to(self.inner, errors, training), noise, training)  # type: ignore[operator]
        found, penalty = as_penalised(answer)
        count = tasks.context_mask.any(-1).sum(-1)[:, None, None]
        gates = self.param("gates", nn.initializers.zeros, (2,))
        mean_gate, std_gate = (
            4 * gate * jnp.minimum(self.trained_context / count.clip(1), 1) ** 2 for gate in gates
        )
        corrected = target_mean + target_std * mean_gate * found.mean
        return Penalised(Gaussian(corrected, target_std * found.std**std_gate), penalty)
