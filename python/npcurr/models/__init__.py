"""Neural Processes. `npcurr.models.base` states what a model must do."""

from npcurr.config import names
from npcurr.config.settings import Settings
from npcurr.models.attentive import AttentiveProcess
from npcurr.models.base import Model, Output
from npcurr.models.conditional import ConditionalProcess
from npcurr.models.latent import NeuralProcess
from npcurr.models.parts import STARTS
from npcurr.models.transformer import TransformerProcess

__all__ = ["Model", "Output", "build_model"]


def build_model(settings: Settings) -> Model:
    shared = (settings.width, settings.depth, STARTS[settings.init], settings.max_std)
    match settings.model:
        case "np":
            return NeuralProcess(*shared, settings.kl_weight, settings.posterior)
        case "anp":
            return AttentiveProcess(*shared, settings.kl_weight, settings.posterior)
        case "cnp":
            return ConditionalProcess(*shared)
        case "tnp":
            return TransformerProcess(settings.width, settings.depth, settings.max_std)
    return names.load_plugin(settings.model)()
