import numpy as np
import pytest

from frequencies import follows
from npcurr import InputError
from npcurr.evaluation import exact_gp
from npcurr.tasks import Component, Family, TaskSet, catalogue, families, gaussian_processes
from npcurr.tasks.transforms import Standardise


def draw(task_set, count=4000):
    rng = np.random.default_rng(0)
    genomes = task_set.random_genomes(count, rng)
    return genomes, task_set.draw_tasks(genomes, rng)


def at(family, genes, x):
    return family.function(
        np.array([genes], float), np.full((1, 1, 1), x), np.random.default_rng(0)
    ).item()


def test_the_families_follow_their_formulas():
    assert at(families.sinusoid(0.5, 2), [-0.4, -0.3, 0.25, np.pi], 0.75) == pytest.approx(-0.8)
    assert at(families.POLYNOMIAL, [0.1, 1, -1], 0.5) == pytest.approx(0.35)
    assert at(families.POLYNOMIAL, [5, 1, -1], 0.5) == 1
    assert at(families.SLOPE, [3], 0.5) == pytest.approx(1.5, abs=0.05)
    # n = 3 leaves two waves: 8/4 + 1·2/2·cos(π/2 − π/2) + 2·3/2·cos(π).
    assert at(
        families.FOURIER, [3, 2, 0.5, 8, 1, 2, 9, 9, 9, np.pi, 0, 1, 1, 1], 1
    ) == pytest.approx(0, abs=1e-12)


def test_mixtures_have_their_shares_and_noise():
    flat = Family("flat", [], lambda genes, x, rng: 0 * x)
    task_set = TaskSet([part._replace(family=flat) for part in catalogue.NOISY.components])
    genomes, tasks = draw(task_set)
    kinds = task_set.component_of(genomes)
    assert follows(kinds, [0.5, 0.25, 0.25])
    assert [tasks.y[kinds == kind].std() for kind in range(3)] == pytest.approx(
        [0, 0.1, 0.2], rel=0.02
    )
    assert task_set.component_of(np.array([[0.0], [1.0]])).tolist() == [0, 2]


def test_fourier_has_the_published_scale():
    _, tasks = draw(catalogue.TASK_SETS["fourier"])
    errors = tasks.targets_of(tasks.y) - tasks.context_of(tasks.y).mean(1, keepdims=True)
    assert np.sqrt(tasks.target_mean(errors**2)).mean() == pytest.approx(7.2, abs=0.15)


def test_the_masked_row_hides_an_interval_from_the_context_alone():
    _, tasks = draw(catalogue.FAR["masked"], 50)
    assert tasks.context_mask.shape[1:] == (512, 1)

    def widest_gap(x):
        return np.diff(np.sort(x[..., 0]), prepend=-1, append=1).max(1)

    assert widest_gap(tasks.context_of(tasks.x)).min() >= 0.5
    assert widest_gap(tasks.targets_of(tasks.x)).max() < 0.2


def test_gp_tasks_have_the_published_sizes():
    _, tasks = draw(gaussian_processes.RBF, 8000)
    context, targets = (mask.sum((1, 2)) for mask in tasks[2:])
    assert follows(context - 3, [1 / 44] * 44)
    assert follows(targets[context == 40] - 3, [1 / 7] * 7)
    assert (targets.min(), (context + targets).max()) == (3, 49)
    assert not (tasks.context_mask[:, 3:] & tasks.target_mask[:, :-3]).any()


@pytest.mark.parametrize(
    ("name", "correlation"),
    [("gp-rbf", 0.606531), ("gp-matern", 0.523994), ("gp-periodic", 3.72665e-6)],
)
def test_gp_kernels_and_the_exact_posterior(name, correlation):
    task_set = catalogue.TASK_SETS[name]
    genes = np.array([[0.4, 0.5, 0.8]])[:, : len(task_set.genes)]
    assert task_set.kernel(genes, np.full((1, 1, 1), 0.4)).item() == pytest.approx(
        0.25 * correlation, rel=1e-5
    )
    genomes, tasks = draw(task_set, 1500)
    prediction = exact_gp.predict(task_set, genomes, tasks)
    errors = (tasks.targets_of(tasks.y) - prediction.mean) / prediction.std
    assert tasks.target_mean(errors**2).mean() == pytest.approx(1, abs=0.06)
    assert np.median(prediction.std[tasks.target_mask]) < 0.3


def test_one_wild_value_does_not_capture_the_scaling():
    values = 1e9 + np.random.default_rng(0).normal(size=(1000, 1))
    values[0] = 1e15
    assert Standardise.fit(values).to_model(values[1:]).std() == pytest.approx(1, abs=0.05)
    assert Standardise.fit(np.full((5, 1), 3.0)).to_model(np.array([[3.0]])) == 0


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda g, x, r: x[..., 0], "shape"), (lambda g, x, r: x * np.nan, "NaN")],
)
def test_a_faulty_family_is_named(function, message):
    with pytest.raises(InputError, match=f"'mine'.*{message}"):
        draw(TaskSet([Component(Family("mine", [], function))]))
