"""Images and fields: tasks on a shared grid, bounded outputs, and coherent samples."""

import jax
import numpy as np
import pytest
from matplotlib import pyplot

import npcurr
from complete_images import PIXELS, main, rings
from npcurr import InputError
from npcurr.experiments.resolve import resolve
from npcurr.inference import joint
from npcurr.inference.predictor import Predictor
from npcurr.models import ConvolutionalProcess
from npcurr.tasks import ArrayTasks, SourceOptions
from small_runs import fit

X, IMAGES = PIXELS.reshape(-1, 2), rings(np.random.default_rng(1), 300)
SMALL = {"width": 16, "batch_size": 8, "devices": 1, "progress": False, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    tasks, out = ArrayTasks(PIXELS, IMAGES), tmp_path_factory.mktemp("images")
    # This run is long enough for a well compiled step to pay.
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    try:
        return npcurr.train(tasks=tasks, out=out, steps=500, report=False, eval_tasks=8, **SMALL)
    finally:
        jax.config.update("jax_disable_most_optimizations", before)


def test_the_recipe_follows_the_shape_of_the_data():
    def chosen(x, y):
        settings = resolve({"tasks": ArrayTasks(x, y)})
        return settings.model, settings.y_range

    noise = np.random.default_rng(0).normal(size=IMAGES.shape)
    assert chosen(PIXELS, IMAGES) == ("convcnp", [0, 1])
    assert chosen(PIXELS, noise.clip(0)) == ("convcnp", [0, np.inf])
    assert chosen(PIXELS, noise) == ("convcnp", [])
    assert chosen(PIXELS + noise[0, ..., None], IMAGES) == ("tnp", [])


def test_a_grid_is_found_in_any_form_and_keeps_its_layout():
    wide, order = IMAGES[:, :7], np.random.default_rng(0).permutation(140)
    x, flat = PIXELS[:7].reshape(-1, 2), wide.reshape(300, -1)
    for given in [(PIXELS[:7], wide), (x[:, ::-1], flat), (np.tile(x, (300, 1, 1)), flat)]:
        grid = ArrayTasks(*given).grid
        np.testing.assert_array_equal(grid.y.reshape(300, *grid.sides), wide)
    np.testing.assert_array_equal(ArrayTasks(x[order], flat[:, order]).grid.y[..., 0], flat)
    with pytest.raises(InputError, match="y of task 0, point 0"):
        ArrayTasks(PIXELS, IMAGES + np.inf)


def test_a_visit_draws_distinct_points_of_a_large_field_and_masks_missing_ones():
    x = np.stack(np.indices((70, 90)), -1)
    y = np.where(x[..., 0] == 3, np.nan, x @ [90, 1]) + np.arange(5)[:, None, None] / 8
    source = ArrayTasks(x, y, held_out=0).source(SourceOptions(scale=False))
    slots = np.arange(400) % 5
    tasks = jax.device_get(jax.jit(source.visit)(source.arrays(), slots, jax.random.key(0)))
    used = np.logical_or(*tasks.point_masks())[..., 0]
    values = tasks.x @ [90, 1]
    np.testing.assert_array_equal(tasks.y[used, 0], (values + slots[:, None] / 8)[used])
    assert tasks.x.shape == (400, 768, 2)
    assert all(len(set(row[own])) == own.sum() for row, own in zip(values, used, strict=True))
    assert len(set(values[used])) == 69 * 90


def test_images_are_completed_within_their_bounds(run):
    model, y = npcurr.load(run), rings(np.random.default_rng(2), 1).ravel()
    prediction = model.predict(X[::7], y[::7], X)
    assert np.sqrt(np.mean((prediction.mean - y) ** 2)) < 0.6 * y.std()
    assert prediction.quantile(0.001).min() == 0 and prediction.quantile(0.999).max() == 1
    assert prediction.cdf(0)[y == 0].mean() > 0.75
    np.testing.assert_allclose(np.exp(prediction.log_prob(0.0)), prediction.cdf(0.0), atol=1e-6)
    assert (run.path / "fits.png").exists() and np.isfinite(run.summary["test"]["nll"])


def test_samples_are_coherent_and_take_few_passes(run, monkeypatch):
    def grain(images):
        return np.square(np.diff(images.reshape(-1, 20, 20))).mean()

    model, passes, answer = npcurr.load(run), [], Predictor.answer
    alone = model.predict([], [], X).sample(np.random.default_rng(0))
    monkeypatch.setattr(Predictor, "answer", lambda *given: passes.append(1) or answer(*given))
    samples = model.sample([], [], X, count=3)
    assert grain(samples) < 0.5 * grain(alone) and len(passes) < len(X) / 8
    assert (samples == 0).mean() > 0.3


def test_points_are_drawn_from_coarse_to_fine():
    order = joint._coarse_to_fine(np.arange(256.0)[:, None], np.random.default_rng(0))
    assert sorted(order) == list(range(256)) and set(np.diff(np.sort(order[:16]))) == {16}


def test_a_plot_shows_context_mean_spread_and_samples(run):
    model, y = npcurr.load(run), IMAGES[0].ravel()
    figure = model.plot(X[::7], y[::7])
    shown = {axes.get_title(): axes.images[0].get_array().ravel() for axes in figure.axes}
    np.testing.assert_array_equal(shown["context"].compressed(), y[::7])
    np.testing.assert_allclose(shown["mean"], model.predict(X[::7], y[::7], X).mean, atol=1e-5)
    assert {"standard deviation", "sample 3"} < shown.keys()
    pyplot.close(figure)

    # A wider picture keeps the images' way up.
    figure, axes = pyplot.subplots()
    model.plot(X[::7], y[::7], [[0, 0], 2 * X[-1]], ax=axes)
    expected = model.predict(X[::7], y[::7], 2 * X).mean
    np.testing.assert_allclose(axes.images[0].get_array().ravel(), expected, atol=1e-4)
    pyplot.close(figure)


@pytest.mark.slow
def test_the_example(tmp_path):
    assert main(tmp_path / "picture.png", steps=200, **SMALL) < 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(tasks=ArrayTasks(PIXELS, IMAGES), y_range=[0, 0.5]), "outside the y_range"),
        (lambda: fit(y_range=[1, 0]), "a least value and a greater"),
        (lambda: fit(model="convcnp", resolution=[8, 8]), "one number for each"),
        (lambda: fit(model="convcnp", tasks=ArrayTasks(IMAGES[..., :3], IMAGES)), "use tnp"),
        (lambda: ConvolutionalProcess(resolution=(1000, 1000)), "at most 65,536"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
