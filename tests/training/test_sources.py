"""Tasks from arrays and simulators, and how a visit splits them."""

import jax
import numpy as np
import pytest

from npcurr import InputError
from npcurr.tasks import ArrayTasks, Component, Simulator, SourceOptions, TaskSet, catalogue
from npcurr.tasks.families import SLOPE, sinusoid
from npcurr.tasks.ragged import from_arrays
from npcurr.tasks.transforms import Standardise

GRID = np.stack(np.meshgrid(np.arange(4.0), np.arange(3.0)), -1)
LENGTHS = [1, 2, 7, 40, 300] * 4


def numbered(lengths):
    """y names the task and x the point."""
    return [np.arange(n) for n in lengths], [np.full(n, task) for task, n in enumerate(lengths)]


def visits(tasks, count=3000, **options):
    source = tasks.source(SourceOptions(size=20, scale=False, **options))
    slots = np.arange(count) % source.size
    return jax.device_get(jax.jit(source.visit)(source.arrays(), slots, jax.random.key(0)))


@pytest.mark.parametrize(
    ("x", "y", "shape"),
    [
        (np.zeros((5, 7, 2)), np.ones((5, 7, 3)), (7, 2, 3)),
        (np.zeros((5, 7)), np.ones((5, 7)), (7, 1, 1)),
        (np.zeros((5, 7, 2)), np.ones((5, 7)), (7, 2, 1)),
        (np.zeros(7), np.ones((5, 7, 3)), (7, 1, 3)),
        (np.zeros((7, 2)), np.ones((5, 7)).tolist(), (7, 2, 1)),
        (np.zeros((1, 7, 2)), np.ones((5, 7, 1), bool), (7, 2, 1)),
        (GRID, np.ones((5, 3, 4), np.uint8), (12, 2, 1)),
        (GRID, np.ones((5, 3, 4, 3)), (12, 2, 3)),
        ([np.zeros((7, 2))] * 5, [np.ones(7)] * 5, (7, 2, 1)),
    ],
)
def test_arrays_of_each_shape(x, y, shape):
    tasks = from_arrays(x, y)
    assert (tasks.lengths.tolist(), tasks.x.shape[1], tasks.y.shape[1]) == (
        [shape[0]] * 5,
        *shape[1:],
    )


def test_a_grid_keeps_each_value_at_its_place():
    tasks = from_arrays(GRID, [GRID @ [1, 10]] * 2)
    np.testing.assert_array_equal(tasks.y[:, 0], tasks.x @ [1, 10])


def test_nan_padding_and_masks_are_the_same_as_lists_of_unequal_length():
    x, y = numbered([3, 1, 2])
    padded = np.array([[0, 0, 0], [1, np.nan, np.nan], [2, 2, np.nan]])
    for other in (padded, np.ma.masked_array(np.nan_to_num(padded), np.isnan(padded))):
        np.testing.assert_equal(from_arrays(np.arange(3), other), from_arrays(x, y))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.zeros(6), np.ones((5, 7)), r"x has shape \(6,\) and y has shape \(5, 7\)"),
        (np.zeros(7), np.ones(7), "y must be"),
        ([[0, 1], [0]], [[0, 1], [0, 1]], "task 1 has x of shape"),
        ([[0, 1], [0]], [[0, 1]], "x holds 2 tasks but y holds 1"),
        ([[0, 1], [0, np.nan]], np.ones((2, 2)), "x of task 1, point 1"),
        (np.arange(2), [[0, 1], [np.inf, 1]], "y of task 1, point 0"),
        (np.arange(2), [["a", "b"]] * 2, "y is not an array of real numbers"),
        (np.arange(2), np.ones((1, 2)), "learns from many"),
        ([], [], "shape"),
    ],
)
def test_bad_arrays_are_named(x, y, message):
    with pytest.raises(InputError, match=message):
        ArrayTasks(x, y)


@pytest.mark.parametrize(
    "tasks",
    [
        ArrayTasks(*numbered(LENGTHS), held_out=0),
        Simulator(lambda rng, count: numbered(np.resize(LENGTHS, count))),
    ],
    ids=["arrays", "simulator"],
)
def test_a_visit_takes_distinct_points_of_one_task_with_any_size_of_context(tasks):
    batch, sizes = visits(tasks), {length: set() for length in LENGTHS}
    for x, y, given, asked in zip(*batch, strict=True):
        context, targets = (x[: len(given)][given], x[-len(asked) :][asked])
        (task,) = {*y[: len(given)][given], *y[-len(asked) :][asked]}
        assert len({*context, *targets}) == len(context) + len(targets) and len(targets)
        sizes[LENGTHS[int(task)]].add(len(context))
    assert (sizes[1], sizes[2], sizes[7]) == ({0}, {0, 1}, set(range(7)))
    assert {0, 1, 2, 5, 20, 64, 88} <= sizes[300]


def test_every_point_of_a_long_task_is_visited():
    batch = visits(ArrayTasks(*numbered([300, 300]), held_out=0), count=400)
    assert len(set(batch.targets_of(batch.x)[batch.target_mask])) == 300


@pytest.mark.parametrize(("name", "most"), [("families", 88), ("gp-rbf", 46)])
def test_task_sets_train_on_every_size_unless_told_otherwise(name, most):
    sizes = visits(catalogue.TASK_SETS[name]).context_mask.sum((1, 2))
    assert set(sizes) == set(range(most + 1))
    fixed = visits(catalogue.TASK_SETS[name], vary_context=False).context_mask.sum((1, 2))
    assert fixed.min() == (64 if name == "families" else 3)


def test_held_out_tasks_are_never_trained_on():
    tasks = ArrayTasks(*numbered([9] * 50), held_out=0.2)
    tested = next(tasks.source(SourceOptions()).test_batches())
    held_out, trained = set(tested.y.ravel()), set(visits(tasks).y.ravel())
    assert (len(held_out), len(trained), held_out & trained) == (10, 40, set())


def test_scaling_does_not_depend_on_the_order_or_period_of_the_rows():
    rows = (np.arange(5) * np.random.default_rng(0).uniform(0, 1e4, (180_000, 1))).reshape(-1, 1)
    fitted, of_sorted = Standardise.fit(rows), Standardise.fit(np.sort(rows, 0))
    assert fitted.scale == pytest.approx(rows.std(), rel=0.01)
    assert fitted.scale == pytest.approx(of_sorted.scale, rel=1e-9)


@pytest.mark.parametrize("level", [0.1, 0.7, 1e9 + 0.1])
def test_rounding_is_not_taken_for_the_spread_of_a_constant(level):
    y = np.full((10_000, 1), level)
    assert Standardise.fit(y).scale == 1
    y[::500] += 5
    assert Standardise.fit(y).scale == pytest.approx(y.std())


def test_as_many_fields_as_they_have_rows_are_still_fields():
    x = np.stack(np.meshgrid(np.arange(8), np.arange(8)), -1)
    assert ArrayTasks(x, np.ones((8, 8, 8))).grid.sides == (8, 8)
    scattered = np.random.default_rng(0).random(x.shape)
    assert ArrayTasks(scattered, np.ones((8, 8, 8))).widths == (2, 8)


def test_a_source_tests_on_every_test_task_and_draws_the_first_batch_once():
    asked = []
    tasks = Simulator(lambda rng, n: asked.append(n) or (np.arange(4), rng.random((n, 4))), 1300)
    source = tasks.source(SourceOptions(size=8))
    asked.clear()
    next(source.test_batches())
    found = [batch.y for batch in source.test_batches()]
    assert sum(asked) == 1300
    np.testing.assert_equal(found, [one.y for _, one in source.task_set.test_batches()])


def test_a_model_that_goes_on_keeps_its_grid_and_bounds_while_they_hold():
    x, y = np.linspace(0, 1, 9), np.random.default_rng(0).random((20, 9))
    first = ArrayTasks(x, y).source(SourceOptions(y_range=[0, 1]))

    def going_on(x, y, **options):
        earlier = {"scaling": first.scaling, "constants": first.constants}
        return ArrayTasks(x, y).source(SourceOptions(**earlier, **options))

    within, wider = going_on(x / 2, y / 2), going_on(3 * x, 2 * y)
    assert within.constants is first.constants and within.scaling.y_bounds.tolist() == [[0], [1]]
    assert wider.constants["x_range"].max() == wider.arrays().x.max()
    assert wider.scaling.y_bounds is None
    assert going_on(x, y, y_range=[-np.inf, np.inf]).scaling.y_bounds is None


def test_components_of_one_name_are_told_apart():
    waves = TaskSet([Component(sinusoid(1, 1)), Component(SLOPE), Component(sinusoid(1, 2))])
    assert waves.source(SourceOptions(size=8)).labels == ["sinusoid (1)", "slope", "sinusoid (2)"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng, count: np.ones((count, 5)), "must return a pair"),
        (lambda rng, count: (np.arange(5), np.ones((3, 5))), "gave 3 tasks when asked for 64"),
    ],
)
def test_a_faulty_simulator_is_named(draw, message):
    with pytest.raises(InputError, match=message):
        Simulator(draw).source(SourceOptions())
