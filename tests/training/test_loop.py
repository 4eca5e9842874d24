"""The loop, with each kind of part."""

import copy

import jax
import numpy as np
import pytest

from npcurr import InputError, RunError
from npcurr.curricula.fitness import CurrentFitness
from npcurr.curricula.protocols import Outcome
from npcurr.curricula.screener import ScreenerNet
from npcurr.evaluation.metrics import predictions, score, task_rmse
from npcurr.models import Gaussian
from npcurr.tasks import Tasks, catalogue
from small_runs import run_to_end, trainer, weights


def test_a_seed_fixes_the_weights_bit_for_bit():
    first, again, other = (
        weights(run_to_end(trainer(strategy="active_bias", seed=seed))) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_strategies_share_weights_and_pool_and_part_after_the_burn_in():
    uniform, biased = trainer(burn_in=0.5), trainer(strategy="active_bias", burn_in=0.5)
    for _ in range(5):
        uniform.advance()
        biased.advance()
    np.testing.assert_array_equal(weights(uniform), weights(biased))
    assert not np.allclose(weights(run_to_end(uniform)), weights(run_to_end(biased)))


@pytest.mark.slow
def test_two_devices_and_an_uneven_batch_agree_with_one_device():
    one, two = (run_to_end(trainer(devices=count, batch_size=11, steps=10)) for count in (1, 2))
    np.testing.assert_allclose(weights(one), weights(two), atol=1e-4)
    assert one.loss == pytest.approx(two.loss, abs=1e-4)


def test_every_product_of_a_step_would_keep_all_of_float32_on_a_gpu():
    built = trainer(strategy="screenernet")
    step = built.program.run.lower(built._state, built._data, built._block([], 1))
    products = [line for line in step.as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in product for product in products)


@pytest.fixture(scope="module")
def trained():
    return run_to_end(
        trainer(steps=3000, pool_size=48, strategy="genetic", round_every=800, round_share=1.0)
    )


@pytest.mark.slow
def test_the_default_recipe_learns_from_the_context(trained):
    _, tasks = next(catalogue.FAMILIES.test_batches())
    assert score(predictions(trained.predictor(), [tasks])).nll < 0.3


@pytest.mark.slow
def test_evolved_tasks_are_harder_than_random_ones_on_fresh_points(trained):
    pool, rng, model = (
        trainer(
            strategy="genetic",
            generations=10,
            evolved_share=0.5,
            round_share=1.0,
            archive=False,
            fitness="rmse",
        ).pool,
        np.random.default_rng(0),
        trained.predictor(),
    )

    def fitness(genomes):
        tasks = catalogue.FAMILIES.draw_tasks(genomes, rng)
        return task_rmse(tasks, model.predict_tasks(tasks))

    errors = fitness(pool.renew(0, fitness).genomes)
    assert errors[:24].mean() > 1.5 * errors[24:].mean()


@pytest.mark.slow
def test_the_archive_breeds_what_is_left_to_learn_and_not_noise(trained):
    model, run = trained.predictor(), trainer(strategy="genetic", tasks="junk", round_share=1.0)
    for step in range(0, 40, 8):
        genomes = run.pool.renew(step, CurrentFitness(run.setup, step, lambda: model)).genomes
    is_junk = run.source.task_set.component_of(genomes) == 3
    assert is_junk[:24].mean() < is_junk[24:].mean()


def test_the_weights_of_the_lowest_loss_are_kept_and_resume_exactly():
    options = {"keep": "lowest_loss", "block_steps": 1, "draw_ahead": False, "learning_rate": 0.1}
    run, before, losses = trainer(**options), [], []
    while not run.finished:
        before.append((weights(run), copy.deepcopy(run.state_dict())))
        run.advance()
        losses.append(run.loss)
    resumed = trainer(**options)
    resumed.load_state_dict(before[-1][1])
    for one in (run, run_to_end(resumed)):
        kept = np.concatenate([*map(np.ravel, jax.tree.leaves(one.best_predictor().params))])
        assert one.best_step == np.argmin(losses) < 41
        np.testing.assert_array_equal(kept, before[one.best_step][0])


def test_genetic_and_fresh_replace_the_same_slots_and_passes_are_counted():
    fresh, genetic = (
        run_to_end(trainer(strategy=f"{pool}+plugins:Spy")) for pool in ("fresh", "genetic")
    )
    resets = [
        [call[1] for call in run.sampler.calls if call[0] == "reset"] for run in (fresh, genetic)
    ]
    np.testing.assert_array_equal(*resets)
    np.testing.assert_array_equal(np.ravel(resets[0]), np.arange(6 * 12) % 48)
    assert (fresh.counters.extra_forward_passes, genetic.counters.extra_forward_passes) == (
        0,
        6 * 4 * 75,
    )
    assert [len(entry["mean_fitness"]) for entry in genetic.record.summary().rounds] == [3] * 6


def test_nothing_compiles_after_the_first_round(compilations):
    run = trainer(strategy="genetic")
    run.advance()
    with compilations() as compiled:
        run_to_end(run)
        jax.jit(lambda x: x + 1)(1.0)
    assert len(compiled) == 1


def test_a_late_loss_of_a_replaced_task_is_dropped():
    run = run_to_end(trainer(strategy="plugins:OneSlope+plugins:Spy", steps=40))
    drawn, reported = (
        [call[1] for call in run.sampler.calls if call[0] == kind] for kind in ("sample", "update")
    )
    assert any(0 in slots for slots in drawn[:-1])
    np.testing.assert_equal(reported, [slots[slots != 0] for slots in drawn[:-1]] + drawn[-1:])
    assert run.source.labels[run.source.kinds[0]] == "slope, noise 0.01"


def test_the_record_shows_what_was_drawn():
    run = run_to_end(trainer())
    summary = run.record.summary()
    shares = [kind.share_of_draws for kind in summary.kinds.values()]
    np.testing.assert_allclose(shares, np.bincount(run.source.kinds) / 48)
    assert (summary.effective_tasks, summary.effective_visits) == (48, 42 * 8)


def test_zero_weights_are_uniform_and_steps_that_are_not_finite_are_skipped():
    faulty, plain = trainer(strategy="plugins:Faulty+plugins:Spy", steps=32), trainer(steps=32)
    for _ in range(6):
        plain.advance()
    run_to_end(faulty)
    np.testing.assert_allclose(weights(faulty), weights(plain), atol=1e-4)
    losses = np.concatenate([call[2] for call in faulty.sampler.calls if call[0] == "update"])
    assert (faulty.counters.skipped_steps, faulty.state_dict()["device"]["weighter"]) == (8, 24)
    assert len(losses) == 24 * 8 and np.isfinite(losses).all()


def test_a_lasting_failure_ends_the_run():
    with pytest.raises(RunError, match="not finite for 50 steps"):
        run_to_end(trainer(learning_rate=1e30, steps=200))


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("plugins:PastTheEnd", "from 0 to 47"),
        ("plugins:Unsaved", "lacks load_state_dict, reset, state_dict, update"),
    ],
)
def test_a_faulty_sampler_is_named(strategy, message):
    with pytest.raises(InputError, match=message):
        trainer(strategy=strategy).advance()


def test_the_screener_learns_but_does_not_weigh_during_its_burn_in():
    screened, plain = (
        trainer(strategy="screenernet", screener_burn_in=0.5, steps=40),
        trainer(steps=40),
    )
    before = screened.state_dict()["device"]["weighter.params"]
    for _ in range(5):
        screened.advance()
        plain.advance()
    np.testing.assert_allclose(weights(screened), weights(plain), atol=1e-5)
    assert np.abs(screened.state_dict()["device"]["weighter.params"] - before).max() > 0.01
    assert run_to_end(screened).record.summary().effective_visits < 40 * 8


@pytest.mark.parametrize("network", ["pooled", "published"])
@pytest.mark.slow
def test_the_screener_approaches_its_objectives_minimiser(network):
    errors = np.array([0.6, 0.9, 1.2, 3.0], np.float32)
    x = np.random.default_rng(0).uniform(-1, 1, (4, 8, 1)).astype(np.float32)
    y = np.ones_like(x) * np.array([-1, 0, 1, 2], np.float32)[:, None, None]
    tasks, screener = Tasks.join(x, y, x, y), ScreenerNet(network)
    # With the mean exactly right, a task's error is its σ.
    outcome = Outcome(errors, Gaussian(y, np.ones_like(y) * errors[:, None, None]))

    @jax.jit
    def learnt_weights(key):
        state = jax.lax.fori_loop(
            0,
            1500,
            lambda _, state: screener.learn(state, tasks, outcome),
            screener.init(key, tasks),
        )
        return screener.weigh(state, tasks, 0.5)

    learnt = np.array([learnt_weights(jax.random.key(seed)) for seed in range(8)])
    if network == "published":
        # Its output often dies at 0, and rounding can decide where it does.
        learnt = np.nanmedian(np.where(learnt > 0, learnt, np.nan), 0, keepdims=True)
    for weights_of_a_seed in learnt:
        np.testing.assert_allclose(weights_of_a_seed, np.minimum(errors / 1.5, 1), atol=0.04)
