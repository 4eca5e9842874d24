"""The theses' model against the outputs of its author's code, and against plain Flax."""

import re
from unittest import mock

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.traverse_util import unflatten_dict

from npcurr.curricula import screener
from npcurr.experiments import assembly
from npcurr.experiments.resolve import resolve
from npcurr.experiments.runs import driver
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


def plain_loss(params, x, y, noise):
    """Of one task, with none of the shortcuts that make npcurr's step fast."""
    encoder, latent, decoder = (params[name] for name in ("encoder", "latent", "decoder"))

    def dense(layer, h):
        return h @ layer["kernel"] + layer["bias"]

    def normalised(layer, h):
        return nn.LayerNorm().apply(
            {"params": {"scale": layer["scale"], "bias": layer["shift"]}}, h
        )

    def units(layers, h):
        for layer in layers.values():
            h = nn.leaky_relu(normalised(layer, dense(layer, h)))
        return h

    def gaussian(raw):
        mean, raw_std = jnp.split(raw, 2, -1)
        return mean, jnp.minimum(nn.softplus(1 + raw_std) + 1e-4, 5)

    def summary(points):
        pairs = jnp.hstack([embedded_x, units(encoder["embed_y"], y)])[:points]
        pooled = units(encoder["embed_pair"], pairs).mean(0)
        return gaussian(dense(latent["out"], units({0: latent["hidden"]}, pooled)))

    embedded_x = units(encoder["embed_x"], x)
    (mean, std), (prior_mean, prior_std) = summary(96), jax.lax.stop_gradient(summary(64))
    h = jnp.hstack([jnp.tile(jnp.append(mean + std * noise, mean), (32, 1)), embedded_x[64:]])
    for n in "01":
        h = normalised(decoder[f"norm{n}"], nn.leaky_relu(units(decoder[f"block{n}"], h) - h))
    nll = -jax.scipy.stats.norm.logpdf(y[64:], *gaussian(dense(decoder["head"], h))).mean()
    squares = (std**2 + (mean - prior_mean) ** 2) / (prior_std + 1) ** 2
    return nll + 1e-4 * (jnp.log((prior_std + 1) / std) + (squares - 1) / 2).sum()


@pytest.mark.slow
def test_the_preset_trains_as_plain_flax_and_optax_do():
    size = {"batch_size": 16, "pool_size": 16, "block_steps": 1, "devices": 2}
    settings = resolve({"preset": "mihai2024", **size})
    trainer = driver.prepare(settings, assembly.tasks(settings))[1]
    trainer.sampler = mock.Mock(["sample", "update"], sample=np.arange)
    optimiser = optax.chain(
        optax.clip(0.1), optax.clip_by_global_norm(1), optax.adamw(1e-3, weight_decay=1e-6)
    )

    @jax.jit
    def step(params, state, number):
        key = jax.random.fold_in(jax.random.wrap_key_data(trainer._key), number)
        batch = (*trainer.source.arrays(), jax.random.normal(jax.random.split(key)[1], (16, 32)))
        losses = jax.vmap(plain_loss, (None, 0, 0, 0))
        loss, gradient = jax.value_and_grad(lambda p: losses(p, *batch).mean())(params)
        moves, state = optimiser.update(gradient, state, params)
        return optax.apply_updates(params, moves), state, loss

    params = trainer.predictor().params
    state = optimiser.init(params)
    for number in range(6):
        trainer.advance()
        params, state, loss = step(params, state, number)
        assert trainer.loss == pytest.approx(float(loss), rel=1e-3)
