"""`anp`: the Attentive Neural Process (Kim and others, 2019)."""

import jax

from npcurr.models.attention import ContextAttention
from npcurr.models.encoder_decoder import Encoding
from npcurr.models.latent import NeuralProcess
from npcurr.tasks import Tasks


class AttentiveProcess(NeuralProcess):
    """`anp`: a `NeuralProcess`, with its arguments, whose targets also attend to the context."""

    def _target_features(self, tasks: Tasks, encoding: Encoding) -> jax.Array:
        targets = tasks.targets_of(encoding.x)
        return targets + ContextAttention(name="attention")(
            targets,
            tasks.targets_of(tasks.x),
            tasks.context_of(encoding.pairs),
            tasks.context_of(tasks.x),
            tasks.context_mask.any(-1),
        )
