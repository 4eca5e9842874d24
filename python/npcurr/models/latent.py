"""`np`: the latent Neural Process of both theses."""

import flax.linen as nn
import jax

from npcurr.models.base import Penalised
from npcurr.models.encoder_decoder import EncoderDecoder, Encoding, Latent
from npcurr.tasks import Tasks


class NeuralProcess(EncoderDecoder):
    """`np`: the mean of the context's embeddings gives a latent, which a decoder reads at each x.

    Args:
        width: Of the embeddings, a multiple of 8.
        depth: The number of the decoder's blocks.
        distribution: The head, which decides the kind of distribution predicted.
        max_std: A cap on the predicted scale, and on the latent's.
        initialisation: The first weights. The "published" ones stall for thousands of steps.
        counts_context: Tells the model how many points its context has, which a mean hides.
            Without it, for one x and one y, this has the theses' 106,434 parameters.
        kl_weight: The weight of the latent's KL term.
        posterior: Trains on a latent drawn from context and targets, as the theses do. The
            targets then leak through it, which leaves predictions overconfident.
    """

    kl_weight: float = 1e-4
    posterior: bool = False

    @property
    def latent_width(self) -> int:
        return self.width // 2

    @nn.compact
    def __call__(self, tasks: Tasks, noise: jax.Array, training: bool) -> Penalised:
        encoding = self._encode(tasks, with_targets=training and self.posterior)
        latent = Latent(self._initialisation, self.max_std, name="latent")
        summary, kl = latent(encoding.means, noise)
        distribution = self._decode(summary, self._target_features(tasks, encoding), tasks)
        return Penalised(distribution, self.kl_weight * kl)

    def _target_features(self, tasks: Tasks, encoding: Encoding) -> jax.Array:
        return tasks.targets_of(encoding.x)
