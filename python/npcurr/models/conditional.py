"""`cnp`: the Conditional Neural Process (Garnelo and others, 2018), which has no latent."""

import flax.linen as nn
import jax

from npcurr.models.distributions import Distribution
from npcurr.models.encoder_decoder import EncoderDecoder
from npcurr.models.layers import Dense, Unit
from npcurr.tasks import Tasks


class ConditionalProcess(EncoderDecoder):
    """`cnp`: `NeuralProcess` without its latent, and so without `kl_weight` and `posterior`."""

    posterior = False

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Distribution:
        encoding = self._encode(tasks, with_targets=False)
        hidden = Unit(2 * self.width, name="hidden")(encoding.means)
        summary = Dense(self.width, name="summary")(hidden)[None]
        return self._decode(summary, tasks.targets_of(encoding.x), tasks)
