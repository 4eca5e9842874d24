"""`anp`: the Attentive Neural Process (Kim and others, 2019), which is `np` with attention."""

import flax.linen as nn
import jax

from npcurr.models.attention import ContextAttention
from npcurr.models.base import Output
from npcurr.models.latent import NeuralProcess
from npcurr.models.parts import Decoder, Encoder, Latent
from npcurr.tasks import Tasks


class AttentiveProcess(NeuralProcess):
    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Output:
        encoding = Encoder(self.width, self.start, name="encoder")(
            tasks, training and self.posterior
        )
        summary, kl = Latent(self.start, self.max_std, name="latent")(encoding.means, noise)
        targets = tasks.targets_of(encoding.x)
        targets += ContextAttention(name="attention")(
            targets,
            tasks.targets_of(tasks.x),
            tasks.context_of(encoding.pairs),
            tasks.context_of(tasks.x),
            tasks.context_mask.any(-1),
        )
        decoder = Decoder(self.depth, self.start, self.max_std, name="decoder")
        return Output(*decoder(summary, targets, tasks.y.shape[-1]), self.kl_weight * kl)
