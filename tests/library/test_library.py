"""npcurr as a library of objects: fit, callbacks, saving, going on, and parts from outside."""

import pickle
import runpy
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field, replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import npcurr
from npcurr import InputError
from npcurr.cli import main
from npcurr.curricula import ActiveBias, Genetic, Regret, Renewal, ScreenerNet, estimate_limits
from npcurr.experiments import assembly, keywords, names
from npcurr.experiments.resolve import resolve
from npcurr.experiments.runs import checkpoint
from npcurr.experiments.settings import Settings
from npcurr.experiments.studies.options import Design, Workers
from npcurr.genetic import GeneticAlgorithm
from npcurr.inference import joint
from npcurr.inference.predictor import Predictor
from npcurr.inference.queries import Query
from npcurr.models import ConvolutionalProcess, Gaussian, NeuralProcess, TransformerProcess
from npcurr.samplers import RegretSampler, UniformSampler
from npcurr.tasks import ArrayTasks, Simulator
from npcurr.tasks.transforms import Scaling, Standardise
from small_runs import COMMAND, SMALL, fit, flags, outcome, train

X = np.linspace(-1, 1, 12)
LINES = np.random.default_rng(0).normal(size=(60, 1)) * X
THESIS_GENETIC = Genetic(
    64, 0.25, 0.3, False, "rmse", 75, 2, mutation_rate=0.2, selection="roulette"
)
OWN_SIZE = {"model": None, "width": None, "depth": None}


def params(model):
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(model.predictor.params)])


def stop_at(step, stop):
    return lambda state: state.step == step and stop(state)


def press_ctrl_c(state):
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def lines():
    return fit(tasks=ArrayTasks(X, LINES), steps=600, learning_rate=0.02, widen=True)


def test_fit_writes_nothing_and_gives_the_weights_of_train(finished_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fit(strategy=ActiveBias(burn_in=SMALL["burn_in"]), model=NeuralProcess(16, 1))
    np.testing.assert_array_equal(params(model), params(npcurr.load(finished_run)))
    scores = npcurr.evaluate(model)["families"]
    assert scores.pop("joint_nll") != scores["nll"] and scores == finished_run.summary["test"]
    assert not any(tmp_path.iterdir())


def test_a_model_of_arrays_learns_and_survives_saving_and_pickle(lines, tmp_path):
    expected = lines.predict(X[::3], X[::3], X)
    assert np.abs(expected.mean - X).max() < 0.3
    for copy in (npcurr.load(lines.save(tmp_path / "model")), pickle.loads(pickle.dumps(lines))):
        np.testing.assert_array_equal(copy.predict(X[::3], X[::3], X).std, expected.std)
    assert "NeuralProcess" in repr(lines) and "600 steps on ArrayTasks" in repr(lines)


def test_saved_weights_give_the_same_answer_through_plain_flax(lines):
    predictor, x = lines.predictor, X[None, :, None]
    tasks = predictor.scaling.to_model(npcurr.tasks.Tasks.join(x[:, :4], x[:, :4], x, 0 * x))
    apply = jax.jit(lambda v: lines.network.apply(v, tasks, predictor.noise[:, None], False))
    found = predictor.scaling.y.restore(apply(predictor.variables).distribution).mean.mean(0)
    np.testing.assert_allclose(found.ravel(), lines.predict(X[:4], X[:4], X).mean, atol=1e-3)


def test_samples_are_as_spread_out_as_the_prediction(lines):
    samples = lines.sample([], [], X[[0, 3, -1]], count=300)
    np.testing.assert_allclose(samples.std(0), lines.predict([], [], X[[0, 3, -1]]).std, rtol=0.3)
    assert np.corrcoef(samples[:, 0], samples[:, -1])[0, 1] < -0.5
    for count in (10**12, 2.5, 0):
        with pytest.raises(InputError, match="count"):
            lines.sample([], [], X, count)


def test_a_models_own_draws_do_not_widen_it():
    class Drifting(nn.Module):
        """Any points held back from its context seem to show it wrong."""

        def __call__(self, tasks, noise, training):
            ones = jnp.ones((1, *tasks.target_mask.shape))
            return Gaussian(ones * tasks.context_mask.sum(1, keepdims=True) / 10, ones / 100)

    scaling = Scaling(Standardise.identity(1), Standardise.identity(1))
    model = Predictor(Drifting(), {}, scaling, np.zeros((1, 0)), x_range=np.array([[-1.0], [1]]))
    samples = joint.sample(model, Query.of([], [], X, scaling), 400, 0, autoregressive=True)
    errors = np.sort(samples) - np.arange(len(X)) / 10
    # Before any evidence, one function in 200 is widened, at all of its points.
    assert 0 < (abs(errors).max(1) > 0.06).sum() < 8


def test_a_model_widens_where_it_cannot_predict_its_context_and_past_its_x(lines):
    x = np.linspace(-1, 1, 40)
    wave, plain = np.sin(9 * x), replace(lines.predictor, x_range=None)

    def coverage(model, y):
        return np.mean(np.abs(model.predict(x[::2], y[::2], x[1::2]).cdf(y[1::2]) - 0.5) < 0.45)

    assert coverage(plain, wave) < 0.5 and coverage(lines, wave) >= 0.8
    widened, narrow = (model.predict(X, X / 2, [0, 6]).std for model in (lines, plain))
    assert widened[0] < 2 * narrow[0] and widened[1] > 4
    assert lines.sample(x[::2], wave[::2], [0.01], 50).std() > 0.4


def test_the_joint_density_is_the_chain_rule(lines):
    x, y = X[[0, 5, 11]], np.array([1.0, np.nan, -0.9])
    first, last = lines.predict([], [], x[:1]), lines.predict(x[:1], y[:1], x[2:])
    joint = lines.log_prob([], [], x, y)
    assert joint == pytest.approx((first.log_prob(y[:1]) + last.log_prob(y[2:])).item(), abs=1e-3)
    assert joint > np.nansum(lines.predict([], [], x).log_prob(y))


def test_a_masked_value_is_a_missing_one(lines):
    x, y = X[:3], np.array([0.1, np.nan, 0.2])
    masked = np.ma.masked_equal([0.1, -999, 0.2], -999)
    assert lines.log_prob([], [], x, masked) == lines.log_prob([], [], x, y)
    prediction = lines.predict(x, y, x)
    np.testing.assert_array_equal(prediction.crps(masked), prediction.crps(y))
    listed = lines.predict(x, [masked[:, None]], x)
    np.testing.assert_array_equal(listed.mean.ravel(), prediction.mean)
    figure = lines.plot(x, masked)
    assert figure.axes[0].get_ylim()[0] > -100
    pyplot.close(figure)


def test_arrays_are_scored_from_a_path(lines, tmp_path):
    np.savez(tmp_path / "lines.npz", x=X, y=LINES)
    (from_file,) = npcurr.evaluate(lines, tasks=tmp_path / "lines.npz").values()
    assert [from_file] == list(npcurr.evaluate(lines, tasks=ArrayTasks(X, LINES)).values())


@pytest.mark.parametrize("name", names.MODELS)
def test_a_models_name_and_its_class_give_one_model(name):
    assert assembly.model(resolve({"model": name})) == getattr(npcurr.models, names.MODELS[name])()


def test_a_part_given_as_a_class_has_its_defaults():
    as_classes, named = (
        resolve({"strategy": one}) for one in ([Regret, Genetic], "regret+genetic")
    )
    assert assembly.curriculum(as_classes) == assembly.curriculum(named)
    assert resolve({"strategy": Genetic}).pool_size == resolve({"strategy": "genetic"}).pool_size


def test_an_option_may_repeat_what_an_object_holds():
    objects = {"model": ConvolutionalProcess(resolution=(64,)), "strategy": Regret(focus=0.1)}
    settings = resolve(objects | {"resolution": (64,), "focus": 0.1, "distribution": "mixture"})
    assert assembly.curriculum(settings).sampler.focus == 0.1


def test_dates_and_durations_are_seconds(lines):
    expected, durations = lines.predict([0.5], [1], [-1, 1]).mean, pd.to_timedelta([-1, 1], "s")
    dates = pd.Timestamp(0, tz="Asia/Kolkata") + durations
    for x in (durations, durations.to_pytimedelta(), pd.Series(dates), dates.tz_convert(None)):
        np.testing.assert_array_equal(lines.predict([0.5], [1], x).mean, expected)


def test_a_plot_shows_the_prediction(lines):
    figure = lines.plot(X[:3], 2 * X[:3])
    x, mean = figure.axes[0].lines[0].get_data()
    np.testing.assert_allclose(mean, lines.predict(X[:3], 2 * X[:3], x).mean)
    pyplot.close(figure)


def test_going_on_starts_from_the_trained_weights(lines, tmp_path):
    tasks = ArrayTasks(X, LINES + 0.5)
    still = fit(tasks=tasks, init=lines, learning_rate=1e-12, **OWN_SIZE)
    np.testing.assert_allclose(
        still.predict([0], [1], X).mean, lines.predict([0], [1], X).mean, atol=1e-5
    )

    np.savez(tmp_path / "more.npz", x=X, y=LINES + 0.5)
    folder = lines.save(tmp_path / "first")
    main(
        [
            "train",
            *flags(tasks=tmp_path / "more.npz", init=folder, out=tmp_path / "run", steps=300),
            "--no-report",
        ]
    )
    shutil.rmtree(folder)
    (after,), (before,) = (
        npcurr.evaluate(m, tasks=ArrayTasks(X, 0.5 - LINES)).values()
        for m in (tmp_path / "run", lines)
    )
    assert after["rmse"] < 0.7 * before["rmse"]
    with pytest.raises(InputError, match="widths"):
        fit(tasks=ArrayTasks(X, np.stack([LINES] * 2, -1)), init=lines)
    with pytest.raises(InputError, match="cannot be tnp"):
        fit(init=lines, model="tnp")


def test_arrays_of_a_similar_shape_compile_nothing(lines, compilations):
    x = np.linspace(3, 9, 11)
    with compilations() as compiled:
        other = fit(tasks=ArrayTasks(x, np.arange(97)[:, None] * x), widen=True)
    assert not compiled and other.predictor._compiled is lines.predictor._compiled


def test_going_on_in_other_units_scales_anew(lines):
    model = fit(tasks=ArrayTasks(X, 1e6 * LINES), init=lines, learning_rate=1e-12, **OWN_SIZE)
    np.testing.assert_allclose(
        model.predict([1], [1e6], X).mean / 1e6, lines.predict([1], [1], X).mean, atol=1e-3
    )


def test_a_run_on_arrays_resumes_exactly_and_only_on_those_arrays(tmp_path):
    options = {"tasks": ArrayTasks(X, LINES), "strategy": [Regret(focus=0.3)]}
    unbroken = train(tmp_path / "unbroken", **options)
    with pytest.raises(npcurr.Interrupted):
        train(tmp_path / "run", callbacks=[stop_at(20, press_ctrl_c)], **options)
    with pytest.raises(InputError, match="give it again, as `tasks=`"):
        npcurr.resume(tmp_path / "run")
    for folder in (tmp_path / "run", unbroken):
        with pytest.raises(InputError, match="has changed"):
            npcurr.resume(folder, tasks=ArrayTasks(X, -LINES))
    run = npcurr.resume(tmp_path / "run", tasks=ArrayTasks(X, LINES), progress=False, report=False)
    np.testing.assert_equal(outcome(run), outcome(unbroken))


def test_callbacks_see_each_block_and_can_end_a_run(tmp_path):
    class Watcher(npcurr.Callback):
        def __init__(self):
            self.seen = []

        def on_start(self, state):
            self.seen.append("start")

        def on_block(self, state):
            assert np.isfinite(state.loss)
            self.seen.append(state.step)

        def on_end(self, state):
            self.seen.append(params(state.model))

    watcher = Watcher()
    run = train(tmp_path, callbacks=[watcher, stop_at(12, lambda state: state.stop())])
    np.testing.assert_equal(watcher.seen, ["start", 4, 8, 12, params(npcurr.load(run))])
    assert [row["steps"] for row in run.metrics] == [8, 12] and run.summary["steps"] == 12
    assert npcurr.resume(run).summary == run.summary


@dataclass(frozen=True)
class OutsideRegret:
    def make_sampler(self, setup):
        limits = np.empty((2, setup.source.size))
        for places, x, y in setup.source.observed(np.arange(setup.source.size)):
            limits[:, places] = estimate_limits(x, y, setup.source.y_std)
        return RegretSampler(*limits, hedge=0.25, seed=setup.seed_for("sampler"))


@dataclass
class OutsideGenetic:
    setup: Any = None

    def make_pool(self, setup):
        return OutsideGenetic(setup)

    def renew(self, step, fitness):
        if step % 8:
            return None
        task_set = self.setup.renewable.task_set
        _, low, high, *_ = zip(*task_set.genes, strict=True)
        ga = GeneticAlgorithm(low, high, seed=self.setup.seed_for("genetic", step))
        for _ in range(2):
            ga.tell(fitness(ga.ask()))
        genomes = task_set.random_genomes(12, self.setup.rng_for("renewal", step))
        genomes[:4] = ga.ask()[ga.select(fitness(ga.ask()), 4)]
        return Renewal((step // 8 * 12 + np.arange(12)) % 48, genomes)

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass


@pytest.mark.parametrize(
    ("name", "own"), [("regret", OutsideRegret()), (THESIS_GENETIC, OutsideGenetic())]
)
def test_built_in_strategies_can_be_written_from_outside(name, own):
    found = params(fit(strategy=own))
    np.testing.assert_array_equal(found, params(fit(strategy=name)))
    assert not np.allclose(found, params(fit()))


@dataclass
class Unhashable:
    powers: list = field(default_factory=lambda: [0.0])

    def init(self, key, tasks):
        return ()

    def weigh(self, state, tasks, progress):
        return (1.0 + jnp.arange(len(tasks.x))) ** self.powers[0]

    def learn(self, state, tasks, outcome):
        return state


class Level(nn.Module):
    squash: Any = jnp.tanh

    @nn.compact
    def __call__(self, tasks, noise, training):
        ones = jnp.ones((1, *tasks.target_mask.shape))
        return Gaussian(ones * self.squash(self.param("level", nn.initializers.zeros, ())), ones)


class Peeker(nn.Module):
    posterior: bool

    @nn.compact
    def __call__(self, tasks, noise, training):
        mean = tasks.targets_of(tasks.y)[None] + self.param("shift", nn.initializers.zeros, ())
        return Gaussian(mean, jnp.full_like(mean, 0.1))


@pytest.mark.parametrize("posterior", [False, True])
def test_training_shows_the_targets_only_to_a_model_with_a_posterior(posterior):
    losses = []
    fit(model=Peeker(posterior), callbacks=[lambda state: losses.append(state.loss)], steps=8)
    assert (max(losses) < 0) if posterior else (min(losses) > 5)


def test_a_weighter_may_be_a_plain_dataclass_and_change_between_runs():
    weighter = Unhashable()
    first = params(fit(model=Level(), strategy=weighter))
    weighter.powers[0] = 3.0
    assert params(fit(model=Level(), strategy=weighter)) != first


def test_a_model_with_a_function_among_its_options_is_given_again(tmp_path):
    model = fit(model=Level(jnp.sin))
    with pytest.raises(InputError, match="give it again, as `model=`"):
        npcurr.load(model.save(tmp_path))
    with pytest.raises(InputError, match="this run's model was"):
        npcurr.load(tmp_path, model=Level(jnp.cos))
    loaded = npcurr.load(tmp_path, model=Level(jnp.sin))
    assert loaded.predict([], [], [0]).mean == model.predict([], [], [0]).mean


@pytest.mark.parametrize("distribution", ["student", "mixture"])
@pytest.mark.slow
def test_other_distributions_go_through_every_part(distribution, tmp_path):
    def draw(rng, count):
        return X, rng.choice([-1.0, 1.0], (count, 12)) * np.where(
            rng.random((count, 12)) < 0.04, 30, 1
        )

    options = {"model": "cnp", "distribution": distribution, "strategy": "regret+screenernet"}
    run = train(
        tmp_path,
        tasks=Simulator(draw, 100),
        steps=200,
        eval_every=400,
        learning_rate=0.03,
        **options,
    )
    best_gaussian = np.log(2 * np.pi * np.e * (0.96 + 0.04 * 900)) / 2
    assert run.summary["test"]["nll"] < best_gaussian - 0.7
    assert np.median(np.abs(npcurr.load(run).sample([], [], [0], 200))) < 2


def test_opening_a_run_imports_only_what_the_caller_names(tmp_path, monkeypatch):
    folder = fit(model="plugins:ContextMean").save(tmp_path / "received")
    saved = checkpoint.read(folder / "model.npz")
    saved["settings"]["model"] = saved["model"]["network"]["class"] = "received.helper:ContextMean"
    with (folder / "model.npz").open("wb") as file:
        checkpoint.write(file, saved)
    (folder / "helper.py").write_text("from plugins import ContextMean\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"--trust received\.helper"):
        npcurr.load(folder)
    assert "received" not in sys.modules
    assert npcurr.load(folder, trust="received.helper").predict(
        [0], [2], [0]
    ).mean == pytest.approx(2)


def test_a_file_cannot_make_anything_but_a_dataclass(lines, tmp_path):
    saved = lines.state_dict()
    saved["model"]["network"] = {"class": "os:mkdir", "path": str(tmp_path / "made")}
    with (tmp_path / "model.npz").open("wb") as file:
        checkpoint.write(file, saved)
    with pytest.raises(InputError, match="not a dataclass"):
        npcurr.load(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.slow
def test_x64_mode_and_an_earlier_load_change_nothing(finished_run, tmp_path):
    code = f"""
import os; del os.environ["JAX_NUM_CPU_DEVICES"]
import jax, npcurr, npcurr.machine
jax.config.update("jax_enable_x64", True)
npcurr.machine.core_count = lambda: 2
model = npcurr.load({str(finished_run.path)!r})
print(model.predict([0], [1], [1]).mean.item(), model.distribution([0], [1], [1]).mean.item())
npcurr.train(config={str(finished_run.path / "config.toml")!r}, out={str(tmp_path)!r}, report=False)
"""
    printed = subprocess.run([COMMAND[0], "-c", code], check=True, stdout=subprocess.PIPE).stdout
    (expected,) = npcurr.load(finished_run).predict([0], [1], [1]).mean
    assert list(map(float, printed.split())) == [expected, pytest.approx(expected, abs=1e-5)]
    np.testing.assert_equal(outcome(npcurr.resume(tmp_path)), outcome(finished_run))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(tasks=(X, LINES)), r"ArrayTasks\(x, y\)"),
        (lambda: fit(x=LINES), "^x should be"),
        (
            lambda: fit(tasks=ArrayTasks(X, LINES), strategy="fresh"),
            "needs a task set or a simulator",
        ),
        (
            lambda: fit(tasks=Simulator(lambda _, n: (X, np.ones((n, 12)))), strategy="genetic"),
            "use fresh",
        ),
        (lambda: fit(model=TransformerProcess(depth=4), width=None), "depth is 1, but the model"),
        (lambda: fit(strategy=Regret(), focus=0.1), "focus is 0.1, but the strategy"),
        (lambda: resolve({"model": ConvolutionalProcess(), "resolution": [64]}), "resolution is"),
        (lambda: fit(strategy=UniformSampler(5)), "is for 5 tasks"),
        (lambda: fit(callbacks=print), "must be a list"),
        (lambda: fit(init=3), "init must be"),
        (lambda: TransformerProcess(width=30), "multiple of 8"),
        (lambda: Genetic(population=1), "population should be"),
        (lambda: ScreenerNet(screener="big"), "screener should be"),
    ],
)
def test_mistakes_get_one_short_line(call, message):
    with pytest.raises(InputError, match=message) as caught:
        call()
    assert "\n" not in str(caught.value) and len(str(caught.value)) < 200


def test_an_editor_can_complete_every_setting():
    every = Settings.model_fields | Design.model_fields | Workers.model_fields
    assert keywords.StudyOptions.__annotations__.keys() == every.keys()


def test_the_tensorboard_example(tmp_path):
    fit(callbacks=[runpy.run_module("tensorboard_logging")["TensorBoard"](tmp_path)])
    (events,) = tmp_path.iterdir()
    steps = [e.step for e in LegacyEventFileLoader(str(events)).Load() if e.summary.value]
    assert steps == [*range(4, 42, 4), 42]


@pytest.mark.slow
def test_the_fine_tuning_example():
    before, after = runpy.run_module("fine_tuning")["main"](
        model="np", steps=300, width=16, depth=1, batch_size=8
    )
    assert after < before - 0.2


@pytest.mark.slow
def test_the_bayesian_optimisation_example():
    example = runpy.run_module("bayesian_optimisation")
    _, best = example["main"](steps=1500, width=32, depth=1, batch_size=8, learning_rate=0.005)
    assert best > 0.7
