"""`cnp`: the Conditional Neural Process (Garnelo and others, 2018), which has no latent."""

import flax.linen as nn
import jax

from npcurr.models.base import Output
from npcurr.models.layers import Dense, Unit
from npcurr.models.parts import Decoder, Encoder, Start
from npcurr.tasks import Tasks


class ConditionalProcess(nn.Module):
    width: int
    depth: int
    start: Start
    max_std: float
    latent_width = 0

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Output:
        encoding = Encoder(self.width, self.start, name="encoder")(tasks, False)
        hidden = Unit(2 * self.width, name="hidden")(encoding.means)
        summary = Dense(self.width, name="summary")(hidden)[None]
        decoder = Decoder(self.depth, self.start, self.max_std, name="decoder")
        return Output(*decoder(summary, tasks.targets_of(encoding.x), tasks.y.shape[-1]))
