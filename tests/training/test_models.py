"""One contract for every model, and the hand-written gradients against JAX's own."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from npcurr import InputError
from npcurr.experiments import assembly
from npcurr.experiments.resolve import resolve
from npcurr.inference import joint
from npcurr.inference.predictor import Predictor, latent_noise
from npcurr.inference.queries import Query
from npcurr.models import attention
from npcurr.models.base import as_penalised, latent_width, masked, run_model, task_losses
from npcurr.models.compilation import compiled
from npcurr.models.layers import LayerNorm, Unit, with_centred_weights
from npcurr.tasks import Tasks
from npcurr.tasks.transforms import Scaling, Standardise

rng = np.random.default_rng(0)
X_CONTEXT, Y_CONTEXT, X, Y = (rng.normal(size=shape) for shape in [(9, 2), (9, 3), (5, 2), (5, 3)])


def random_params(module, *inputs):
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), *inputs))["params"]
    rng = np.random.default_rng(2)

    def draw(path, leaf):
        # Scales near 0 would leave a model deaf to its inputs.
        std = 0.1 if leaf.ndim == 2 and len(leaf) > 100 else 0.3
        return rng.normal(path[-1].key == "scale", std, leaf.shape).astype(np.float32)

    return jax.tree.map_with_path(draw, shapes)


@pytest.fixture(
    scope="module",
    params=[
        ("np", "gaussian"),
        ("cnp", "student"),
        ("anp", "mixture"),
        ("tnp", "gaussian"),
        ("convcnp", "gaussian"),
    ],
    ids="-".join,
)
def model(request):
    name, distribution = request.param
    options = {
        "model": name,
        "distribution": distribution,
        "width": 16,
        "depth": 2,
        "neighbours": 4,
    }
    options |= {"depth": 1, "resolution": [6, 9]} if name == "convcnp" else {}
    module = assembly.model(resolve(options | {"posterior": True}))
    tasks = Tasks.join(X_CONTEXT[None], Y_CONTEXT[None], X[None], Y[None])
    params = random_params(module, tasks, np.zeros((1, 1, latent_width(module))), False)
    scaling = Scaling(Standardise.identity(2), Standardise.identity(3))
    return Predictor(
        module, params, scaling, latent_noise(2, module), x_range=np.float32([[-2, -2], [2, 2]])
    )


def assert_same(first, second):
    np.testing.assert_allclose(
        [first.mean, first.std], [second.mean, second.std], rtol=1e-3, atol=1e-4
    )


def test_the_context_matters_but_its_order_does_not(model):
    expected = model.predict(X_CONTEXT, Y_CONTEXT, X)
    assert expected.mean.shape == expected.std.shape == (5, 3)
    assert_same(model.predict(X_CONTEXT[::-1], Y_CONTEXT[::-1], X), expected)
    assert np.abs(model.predict(X_CONTEXT, -Y_CONTEXT, X).mean - expected.mean).max() > 1e-3


def test_masking_equals_deleting(model):
    deleted = Tasks.join(X_CONTEXT[None, 3:], Y_CONTEXT[None, 3:], X[None], Y[None])
    masked = Y_CONTEXT.copy()
    masked[:3] = np.nan
    found = model.predict(X_CONTEXT[None], masked[None], X[None])
    assert_same(found, model.predict_tasks(deleted, at_once=1))


def test_a_missing_value_is_not_a_zero(model):
    zero, missing = (np.where(np.eye(9, 3), value, Y_CONTEXT) for value in (0, np.nan))
    assert (
        np.abs(
            model.predict(X_CONTEXT, zero, X).mean - model.predict(X_CONTEXT, missing, X).mean
        ).max()
        > 1e-4
    )


def test_an_empty_context_gives_a_finite_prediction(model):
    prediction = model.predict([], [], X)
    assert np.isfinite(prediction.log_prob(Y)).all()
    assert_same(prediction, model.predict(X_CONTEXT, np.full((9, 3), np.nan), X))


def test_a_prediction_depends_on_no_other_target(model):
    many = np.concatenate([rng.normal(size=(70, 2)), X])
    np.testing.assert_allclose(
        model.predict(X_CONTEXT, Y_CONTEXT, many).mean[70:],
        model.predict(X_CONTEXT, Y_CONTEXT, X).mean,
        rtol=1e-3,
        atol=1e-4,
    )


def test_a_prediction_never_sees_a_target_y(model):
    first, second = (
        Tasks.join(X_CONTEXT[None, 3:], Y_CONTEXT[None, 3:], X[None], y[None]) for y in (Y, Y + 5)
    )
    np.testing.assert_array_equal(
        model.predict_tasks(first, 1).mean, model.predict_tasks(second, 1).mean
    )


def test_in_training_a_target_y_reaches_a_model_only_through_its_posterior(model):
    def change(module):
        """When the targets' y changes, with nothing hiding it from the module."""
        noise = np.ones((1, 1, latent_width(module)), np.float32)
        apply = jax.jit(
            lambda tasks: as_penalised(module.apply(model.variables, tasks, noise, True))
        )
        x, y = (
            np.concatenate(parts, dtype=np.float32)[None]
            for parts in [(X_CONTEXT, X), (Y_CONTEXT, Y)]
        )
        # The spans overlap, as they do when the size of the context varies.
        is_context = np.broadcast_to(np.arange(14)[:, None] < 9, (1, 14, 3))
        first, second = (
            apply(
                Tasks(x, np.where(is_context, y, y + shift), is_context[:, :12], ~is_context[:, 7:])
            )
            for shift in (np.float32(0), np.float32(5))
        )
        return np.abs(first.distribution.mean - second.distribution.mean).max()

    if model.model.posterior:
        assert change(model.model) > 1e-3
    assert change(model.model.clone(posterior=False) if model.model.posterior else model.model) == 0


def test_packing_and_nan_padding_change_neither_loss_nor_gradient(model):
    @jax.jit
    @jax.value_and_grad
    def loss(params, tasks):
        tasks, noise = masked(tasks, keep_targets=True), jnp.ones((1, 1, latent_width(model.model)))
        return task_losses(tasks, run_model(model.model, {"params": params}, tasks, noise, True))[0]

    def packed(context_at, targets_at):
        x, y, context, target = (
            np.full((12, 2), np.nan),
            np.full((12, 3), np.nan),
            *np.zeros((2, 12, 3), bool),
        )
        x[context_at], y[context_at], context[context_at] = X_CONTEXT[:4], Y_CONTEXT[:4], True
        x[targets_at], y[targets_at], target[targets_at] = X, Y, True
        return Tasks(x[None], y[None], context[None, :9], target[None, 3:])

    apart, mixed = (
        jax.tree.leaves(loss(model.params, packed(*at)))
        for at in [([0, 1, 2, 3], [7, 8, 9, 10, 11]), ([8, 0, 5, 4], [3, 6, 7, 9, 11])]
    )
    for first, second in zip(apart, mixed, strict=True):
        np.testing.assert_allclose(
            first, second, atol=1e-3 * (1 + np.abs(first).max()), equal_nan=False
        )


@pytest.mark.slow
def test_the_jax_distribution_is_the_prediction_and_has_its_gradient(model):
    def mean_at(x):
        return model.distribution(X_CONTEXT, Y_CONTEXT, x[None]).mean[0, 0]

    means, slopes = jax.jit(jax.vmap(jax.value_and_grad(mean_at)))(X)
    at = [
        model.predict(X_CONTEXT, Y_CONTEXT, X + np.array([h, 0])).mean[:, 0]
        for h in (0, 2e-3, -2e-3)
    ]
    np.testing.assert_allclose(means, at[0], rtol=1e-3, atol=1e-4)
    assert np.median(np.abs(slopes[:, 0] - (at[1] - at[2]) / 4e-3)) < 0.01 < np.abs(slopes).max()


def test_centring_the_weights_ahead_changes_no_answer():
    class Lookalike(nn.Module):
        @nn.compact
        def __call__(self, h):
            names = ("kernel", "bias", "scale", "shift")
            return h + sum(self.param(name, nn.initializers.ones, (3,)) for name in names)

    module, inputs = nn.Sequential([Unit(3), Lookalike()]), X_CONTEXT.astype(np.float32)
    variables = {"params": random_params(module, inputs)}
    plain, ahead = module.apply(variables, inputs), with_centred_weights(variables)
    np.testing.assert_allclose(module.apply(ahead, inputs), plain, atol=1e-5)
    uncentred = variables | {"centred": variables["params"]}
    assert np.abs(module.apply(uncentred, inputs) - plain).max() > 0.01


def test_function_samples_are_seeded_and_differ(model):
    query = Query.of(X_CONTEXT, Y_CONTEXT, X, model.scaling)
    samples = joint.sample(model, query, 3, 1, autoregressive=True)
    assert samples.shape == (3, 5, 3)
    np.testing.assert_array_equal(samples, joint.sample(model, query, 3, 1, autoregressive=True))
    assert (samples.std(0) > 0).all()


def test_many_lengths_compile_few_shapes(model):
    before = model._compiled.fast._cache_size()
    for length in range(1, 60, 3):
        model.predict(
            rng.normal(size=(length, 2)),
            rng.normal(size=(length, 3)),
            rng.normal(size=(61 - length, 2)),
        )
    assert model._compiled.fast._cache_size() - before <= 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X_CONTEXT[:, 0], Y_CONTEXT, X), r"x_context has shape \(9,\)"),
        ((X_CONTEXT[:4], Y_CONTEXT, X), "4 points but y_context has 9"),
        ((X_CONTEXT, Y_CONTEXT * np.inf, X), "infinite"),
        ((X_CONTEXT * np.nan, Y_CONTEXT, X), "x_context, at point 0, is NaN"),
        ((X_CONTEXT, Y_CONTEXT, X * np.nan), "x, at point 0, is NaN"),
        ((X_CONTEXT, Y_CONTEXT, X + np.eye(5, 2, -3) * 1e30), "x, at point 3"),
        ((X_CONTEXT, Y_CONTEXT + np.eye(9, 3, -7) * 1e300, X), "y_context, at point 7"),
        ((X_CONTEXT, Y_CONTEXT, "abc"), "not an array of numbers"),
        (([X_CONTEXT] * 2, [Y_CONTEXT] * 2, [X] * 3), "same tasks"),
        ((np.zeros((20_000, 2)), np.zeros((20_000, 3)), X), "at most 16,384"),
    ],
)
def test_bad_arrays_are_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.predict(*arguments)


def assert_same_function(ours, plain, *inputs):
    def value_and_gradients(function):
        return compiled(jax.value_and_grad(lambda inputs: jnp.sin(function(*inputs)).sum()))(inputs)

    for found, expected in zip(
        *(jax.tree.leaves(value_and_gradients(f)) for f in (ours, plain)), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


def test_attention_in_blocks_is_the_same_attention(monkeypatch):
    monkeypatch.setattr(attention, "_PAIRS_AT_ONCE", 12)
    arrays = (rng.normal(size=(2, 3, points, 5)).astype(np.float32) for points in (7, 4, 4))
    assert_same_function(attention._attend_in_blocks, attention._attend, *arrays)


def plain_norm(params, h):
    return jax.nn.standardize(h, epsilon=1e-6) * params["scale"] + params["shift"]


def test_hand_written_gradients_are_right():
    h = rng.normal(size=(2, 7, 5)).astype(np.float32)
    assert_same_function(
        lambda p, h: Unit(6).apply({"params": p}, h),
        lambda p, h: nn.leaky_relu(plain_norm(p, h @ p["kernel"] + p["bias"])),
        random_params(Unit(6), h),
        h,
    )
    assert_same_function(
        lambda p, h: LayerNorm().apply({"params": p}, h),
        plain_norm,
        random_params(LayerNorm(), h),
        h,
    )
    assert_same_function(
        attention._attend, lambda q, k, v: jax.nn.softmax(q @ k.mT) @ v, h, h[:, :4] - 1, h[:, 3:]
    )
