from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from npcurr.curricula import Regret, Setup
from npcurr.curricula.floors import estimate_limits, noise_at
from npcurr.curricula.protocols import Budget
from npcurr.experiments import assembly
from npcurr.experiments.resolve import resolve
from npcurr.experiments.runs.judgements import write_judgements
from npcurr.experiments.runs.results import Result
from npcurr.reports import judgements
from npcurr.tasks import SourceOptions, catalogue
from small_runs import run_to_end, trainer


def waves(width, noise, points=60, tasks=200):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (tasks, points, width))
    return x, np.sin(x.sum(-1, keepdims=True)) + rng.normal(0, noise, (tasks, points, 1))


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("noise", [0.1, 0.3])
def test_the_floor_is_that_of_the_noise(width, noise):
    floors, ceilings = estimate_limits(*waves(width, noise), np.ones(1))
    # The wider x is, the more of the wave itself is taken for noise.
    assert 0.9 < np.median(noise_at(floors)) / noise < 1 + 0.15 * width
    assert np.mean(ceilings - floors > 0.3) > 0.85


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("points", [8, 60])
def test_noise_alone_has_little_headroom(width, points):
    floors, ceilings = estimate_limits(*waves(width, 30, points), np.ones(1))
    assert np.mean(ceilings - floors < 0.3) > 0.85


@pytest.mark.parametrize("width", [1, 2])
def test_missing_values_are_as_good_as_absent(width):
    x, y = waves(width, 0.1, 20)
    gaps = np.repeat([0, 7, 20], 2)
    padded = (np.insert(part, gaps, np.nan, axis=1) for part in (x, y))
    expected = estimate_limits(x, y, np.ones(1))
    np.testing.assert_allclose(estimate_limits(*padded, np.ones(1)), expected, atol=1e-9)
    two = np.concatenate([np.full_like(y, np.nan), y], -1)
    np.testing.assert_allclose(estimate_limits(x, two, np.ones(2)), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [1, 2])
def test_repeated_x_constants_and_short_tasks(width):
    x, y = waves(width, 0.2, 40, 4)
    x[0], x[1], y[2], y[3, 4:] = x[0].round(), 0, 7, np.nan
    floors, ceilings = estimate_limits(x, y, np.ones(1))
    assert np.isfinite(floors[:3]).all() and np.isnan(floors[3])
    assert (ceilings - floors)[1:3] == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize(
    ("name", "junk", "constant"), [("junk", 0.7, 0), ("redundant", 0, 0.9), ("dirty", 0.45, 0.45)]
)
def test_polluted_pools_are_tested_clean(name, junk, constant):
    task_set, rng = catalogue.TASK_SETS[name], np.random.default_rng(0)
    _, y = task_set.draw_points(task_set.random_genomes(3000, rng), rng)
    steps = np.diff(y[..., 0]).std(1) / 2**0.5
    labels = np.array([part.label for part in task_set.components])
    assert np.mean(abs(steps - 0.05) < 0.015) == pytest.approx(constant, abs=0.03)
    kinds = labels[task_set.component_of(task_set.random_genomes(3000, rng))]
    assert np.mean(kinds == "junk") == pytest.approx(junk, abs=0.03)
    np.testing.assert_equal(next(task_set.test_batches()), next(catalogue.FAMILIES.test_batches()))


def test_a_changing_pool_gets_new_floors_and_junk_gets_few_draws():
    done = run_to_end(trainer(strategy="fresh+regret", tasks="junk", steps=100))
    verdicts, kinds = done.sampler.judge()["verdict"], done.source.ids()["kind"]
    np.testing.assert_array_equal(verdicts == "unlearnable", kinds == "junk")
    assert done.record.summary().kinds["junk"].share_of_draws < 0.3


def table_source(frame, id):
    settings = resolve({"data": frame, "id": id, "x": "x", "y": "y"})
    return assembly.tasks(settings).source(SourceOptions())


def judgements_of(source):
    return Regret().make_sampler(Setup(source, Budget(), 0)).judge()


@pytest.mark.slow
def test_a_long_series_with_a_short_period_is_not_noise():
    rng, x = np.random.default_rng(0), np.arange(3000)
    frame = pd.concat(
        pd.DataFrame({"id": n, "x": x, "y": np.sin(x / 4 + n) + rng.normal(0, 0.05, len(x))})
        for n in range(10)
    )
    assert set(judgements_of(table_source(frame, id="id"))["verdict"]) == {"learnable"}


@pytest.mark.slow
def test_poor_series_are_listed_by_the_users_ids(tmp_path):
    rng, shapes = np.random.default_rng(0), {}
    for number in range(6):
        x = np.arange([30, 45, 300][number % 3])
        shapes[f"<b>{number}"] = 1e9 + 50 * np.sin(6 * x / len(x) + number)
        shapes[f"={number}"] = 1e9 + rng.normal(0, 50, len(x))
        shapes[f"00{number}"] = np.full(len(x), 1e9 + number)
        shapes[f"short{number}"] = 1e9 + rng.normal(0, 50, 3)
    frame = pd.concat(
        pd.DataFrame({"noise": name, "x": np.arange(len(y)), "y": y}) for name, y in shapes.items()
    )
    source = table_source(frame, id="noise")
    judged = write_judgements(tmp_path, source.ids(), judgements_of(source))
    saved = pd.read_csv(tmp_path / "tasks.csv", dtype=str)
    by_first_letter = {"<": "learnable", "'": "unlearnable", "0": "redundant", "s": "too short"}
    assert saved.verdict.tolist() == [by_first_letter[name[0]] for name in saved.noise]
    run = Result(tmp_path, SimpleNamespace(judged=judged), [], {})
    noise, flat = judgements.section(tmp_path, {"regret": {0: run}}).tables
    assert {row[0][0] for row in noise.rows} == {"="} and {row[0][:2] for row in flat.rows} == {
        "00"
    }
