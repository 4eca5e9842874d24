"""`np`: the latent Neural Process of both theses."""

import flax.linen as nn
import jax

from npcurr.models.base import Output
from npcurr.models.parts import Decoder, Encoder, Latent, Start
from npcurr.tasks import Tasks


class NeuralProcess(nn.Module):
    """At width 64 and depth 2, with scalar x and y, this has the theses' 106,434 parameters."""

    width: int
    depth: int
    start: Start
    max_std: float
    kl_weight: float
    posterior: bool

    @property
    def latent_width(self) -> int:
        return self.width // 2

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Output:
        encoding = Encoder(self.width, self.start, name="encoder")(
            tasks, training and self.posterior
        )
        summary, kl = Latent(self.start, self.max_std, name="latent")(encoding.means, noise)
        decoder = Decoder(self.depth, self.start, self.max_std, name="decoder")
        mean, std = decoder(summary, tasks.targets_of(encoding.x), tasks.y.shape[-1])
        return Output(mean, std, self.kl_weight * kl)
