"""The theses' model against the outputs of its author's code."""

import re

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict

from npcurr.curricula import screener
from npcurr.experiments import assembly
from npcurr.experiments.resolve import resolve
from npcurr.models.base import task_losses
from npcurr.tasks import Tasks

OUR_NAMES = [
    (r"(norm\d?)/bias", r"\1/shift"),
    (r"latent/dense1", "latent/out"),
    (r"latent/(dense|norm)0", "latent/hidden"),
    (r"block(\d)/out_norm", r"decoder/norm\1"),
    (r"(embed_\w+|block\d)/(dense|norm)", r"\1/unit"),
    (r"^embed", "encoder/embed"),
    (r"^(block|head)", r"decoder/\1"),
]


def our_name(name):
    for pattern, replacement in OUR_NAMES:
        name = re.sub(pattern, replacement, name)
    return name


@pytest.fixture(scope="module")
def reference(shared_file):
    return dict(np.load(shared_file("reference/mihai_np.npz")))


@pytest.mark.parametrize("training", [False, True])
def test_the_published_weights_give_the_published_outputs(reference, training):
    named = {
        our_name(k.removeprefix("weights/")): v
        for k, v in reference.items()
        if k.startswith("weights/")
    }
    assert sum(value.size for value in named.values()) == 106_434
    tasks = Tasks.join(
        *(reference[f"input/{name}"] for name in ("x_context", "y_context", "x_target", "y_target"))
    )
    model = assembly.model(resolve({"preset": "mihai2024"}))

    @jax.jit
    def outputs(params, tasks, noise):
        output, seen = model.apply(
            {"params": params}, tasks, noise[None], training, mutable="intermediates"
        )
        mean, std = output.distribution.mean[0], output.distribution.std[0]
        if training:
            return {
                "loss": task_losses(tasks, output),
                "screener_error": screener.errors(tasks, mean, std),
            }
        latent_mean, latent_std = seen["intermediates"]["latent"]["gaussian"][0]
        return {"latent_mean": latent_mean, "latent_std": latent_std, "mean": mean, "std": std}

    with jax.default_matmul_precision("highest"):
        found = outputs(unflatten_dict(named, sep="/"), tasks, reference["input/noise"])
    for name, values in found.items():
        error = np.abs(values - reference[f"expected/{name}"]).max()
        print(f"{name}: largest error {error:.1e}")
        assert error < 1e-4
