"""Neural Processes, and the distributions that they predict.

`npcurr.models.base` states what a model of your own must do.
"""

from npcurr.models.attentive import AttentiveProcess
from npcurr.models.base import Model, Output, Penalised
from npcurr.models.censored import Censored
from npcurr.models.conditional import ConditionalProcess
from npcurr.models.convolutional import ConvolutionalProcess
from npcurr.models.distributions import Distribution, Gaussian, Mixture, StudentT
from npcurr.models.heads import GaussianHead, Head, MixtureHead, StudentHead
from npcurr.models.latent import NeuralProcess
from npcurr.models.transformer import TransformerProcess

__all__ = [
    "AttentiveProcess",
    "Censored",
    "ConditionalProcess",
    "ConvolutionalProcess",
    "Distribution",
    "Gaussian",
    "GaussianHead",
    "Head",
    "Mixture",
    "MixtureHead",
    "Model",
    "NeuralProcess",
    "Output",
    "Penalised",
    "StudentHead",
    "StudentT",
    "TransformerProcess",
]
