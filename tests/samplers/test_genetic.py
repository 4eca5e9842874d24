import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from frequencies import FALSE_ALARM_RATE, follows
from npcurr.genetic import Archive, GeneticAlgorithm

SELECTIONS = ["roulette", "rank", "tournament"]


def unit_box(genes=3, **options):
    return GeneticAlgorithm(np.zeros(genes), np.ones(genes), **{"seed": 0} | options)


def children_of_one(ga):
    """Only the first genome has any fitness, so it is both parents of every child."""
    parent = ga.ask()[0]
    ga.tell(np.eye(1, len(ga))[0])
    return parent, ga.ask()


def test_the_first_generation_is_uniform():
    real, whole = (
        GeneticAlgorithm([-2, 3], [2, 6], integer=[False, True], population=20_000, seed=0).ask().T
    )
    assert stats.kstest(real, "uniform", (-2, 4)).pvalue > FALSE_ALARM_RATE
    assert follows(whole.astype(int) - 3, [0.25] * 4)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_elites_survive_unchanged_and_in_order(selection):
    ga, fitness = (
        unit_box(selection=selection, mutation_rate=1),
        np.random.default_rng(0).normal(size=75),
    )
    before = ga.ask()
    ga.tell(fitness)
    np.testing.assert_array_equal(ga.ask()[:26], before[np.argsort(-fitness)[:26]])
    assert not np.isin(ga.ask()[26:], before).any()


@pytest.mark.parametrize(
    ("selection", "fitness", "weights"),
    [
        ("roulette", [1, 0, 2, 5], [1, 0, 2, 5]),
        ("roulette", [-3, -1, -2, 1], [1, 3, 2, 5]),
        ("roulette", 1e9 + np.array([0, 2, 1, 4]), [1, 3, 2, 5]),
        ("roulette", [-1.6e308, 0, -8e307, 1.6e308], [1, 3, 2, 5]),
        ("roulette", [0, 0, 0, 0], [1, 1, 1, 1]),
        ("rank", [-5, 100, 0, 1], [1, 4, 2, 3]),
        ("tournament", [-5, 100, 0, 1], [1, 37, 7, 19]),
    ],
)
def test_parents_are_chosen_at_the_stated_rates(selection, fitness, weights):
    expected = np.divide(weights, sum(weights))
    assert follows(unit_box(population=4, selection=selection).select(fitness, 50_000), expected)
    parents = []
    for seed in range(2000):
        ga = unit_box(1, population=4, selection=selection, elite=0, mutation_rate=0, seed=seed)
        before = ga.ask().ravel().tolist()
        ga.tell(fitness)
        parents += map(before.index, ga.ask().ravel())
    assert follows(parents, expected)


def test_ties_fall_at_random():
    survivors = []
    for seed in range(1000):
        ga = unit_box(1, population=4, elite=0.25, seed=seed)
        before = ga.ask().ravel().tolist()
        ga.tell([0.0, -0.0, 0.0, 0.0])
        survivors.append(before.index(ga.ask()[0, 0]))
    assert follows(survivors, [0.25] * 4)


def test_every_gene_mutates_at_the_stated_rate():
    ga = GeneticAlgorithm(
        [0, 0, 3, -5],
        [1, 1, 6, 5],
        integer=[False, True, True, False],
        population=20_000,
        elite=0,
        seed=0,
    )
    parent, children = children_of_one(ga)
    for changed in (children != parent).T:
        assert follows(changed.astype(int), [0.8, 0.2])


def test_mutations_are_gaussian_steps_of_the_stated_size():
    ga = GeneticAlgorithm(
        [0], [80], population=20_000, elite=0, mutation_rate=1, mutation_scale=0.001, seed=0
    )
    parent, children = children_of_one(ga)
    assert (
        stats.kstest((children - parent).ravel(), stats.norm(0, 0.08).cdf).pvalue > FALSE_ALARM_RATE
    )


def test_crossover_takes_either_gene_or_blends_them():
    ga = unit_box(
        70, population=4000, elite=0, mutation_rate=0, crossover=["blend"] + ["uniform"] * 69
    )
    first, second = ga.ask()[:2]
    ga.tell(np.arange(4000) < 2)
    children = ga.ask()
    from_first = (children == first)[:, 1:]
    assert (from_first | (children == second)[:, 1:]).all()
    mixed = from_first.any(1) & ~from_first.all(1)
    assert follows(from_first[mixed][:, [0, 1, 64]] @ [1, 2, 4], [1 / 8] * 8)
    place = (children[mixed, 0] - first[0]) / (second[0] - first[0])
    assert stats.kstest(place, "uniform").pvalue > FALSE_ALARM_RATE


@given(
    st.lists(
        st.tuples(st.floats(-1e15, 1e15), st.sampled_from([0, 1e-9, 1, 7, 1e15]), st.booleans()),
        min_size=1,
        max_size=5,
    ),
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=9, max_size=9),
    st.sampled_from(SELECTIONS),
    st.sampled_from(["uniform", "blend"]),
)
def test_children_are_in_bounds_and_whole_where_declared(genes, fitness, selection, crossover):
    low, width, integer = map(np.array, zip(*genes, strict=True))
    low, high = (np.where(integer, np.round(bound), bound) for bound in (low, low + width))
    ga = GeneticAlgorithm(
        low,
        high,
        integer=integer,
        population=9,
        selection=selection,
        crossover=crossover,
        mutation_rate=0.7,
        mutation_scale=1,
        seed=0,
    )
    for _ in range(4):
        ga.tell(fitness)
        genomes = ga.ask()
        assert ((low <= genomes) & (genomes <= high)).all()
        assert (genomes[:, integer] % 1 == 0).all()


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("offset", [-100, 0, 1e9])
def test_it_climbs_whatever_the_offset_of_the_fitness(selection, offset):
    ga = unit_box(5, selection=selection)
    for _ in range(60):
        ga.tell(offset - np.square(ga.ask() - 0.3).sum(1))
    np.testing.assert_allclose(ga.ask()[0], 0.3, atol=0.03)


def test_a_seed_pins_the_stream_and_a_copy_continues_it():
    ga = GeneticAlgorithm(
        [0, 0],
        [1, 99],
        integer=[False, True],
        population=4,
        mutation_rate=0.5,
        selection="roulette",
        seed=7,
    )
    ga.tell([1, 2, 3, 4])
    twin = pickle.loads(pickle.dumps(ga))
    for each in (ga, twin):
        each.ask()[:] = -1
        each.tell([4, 2, 3, 1])
        assert each.generation == 2
        np.testing.assert_allclose(
            each.ask(),
            [[0.7239071, 32.0], [0.7594184, 22.0], [0.0390426, 43.0], [0.5687068, 58.0]],
            atol=1e-7,
        )


@pytest.mark.parametrize(
    ("fitness", "message"),
    [([1, np.nan, 2], "position 1"), ([1, 2, np.inf], "position 2"), ([1, 2], "expected 3")],
)
def test_bad_fitness_changes_nothing(fitness, message):
    ga = unit_box(population=3)
    with pytest.raises(ValueError, match=message):
        ga.tell(fitness)
    np.testing.assert_equal(ga.state_dict(), unit_box(population=3).state_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"low": [0, 2]}, "position 1 is above its high bound"),
        ({"low": [0, np.nan]}, "position 1"),
        ({"low": [0]}, "low has 1 genes"),
        ({"low": [0, 0.5], "integer": True}, "whole number"),
        ({"integer": [True]}, "each of the 2 genes"),
        ({"population": 1}, "population"),
        ({"population": 10**12}, "population"),
        ({"selection": "best"}, "roulette, rank, tournament"),
        ({"crossover": "swap"}, "'uniform' or 'blend'"),
        ({"mutation_rate": 2}, "mutation_rate"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        GeneticAlgorithm(**{"low": [0, 0], "high": [1, 1]} | options)


def test_an_archive_climbs_every_hill_where_a_population_keeps_one():
    def height(genomes):
        return np.cos(3 * np.pi * genomes[:, 0]) ** 8 * (1 + genomes[:, 0])

    def hills(genomes):
        return set(np.round(3 * genomes[height(genomes) > 0.9, 0]))

    archive, ga = Archive([0], [1], niches=40, seed=0), unit_box(1, population=40)
    fitness = height(archive.genomes)
    for _ in range(60):
        children, before = archive.breed(fitness, 40), fitness
        fitness = archive.admit(fitness, children, height(children))
        assert (fitness >= before).all()
        ga.tell(height(ga.ask()))
    np.testing.assert_array_equal(fitness, height(archive.genomes))
    assert hills(archive.genomes) == {0, 1, 2, 3} and len(hills(ga.ask())) < 4


def test_an_archive_keeps_its_niches_when_saved_and_is_unchanged_by_a_refusal():
    archive, ones = Archive([0, 0], [1, 9], integer=[False, True], niches=5, seed=0), np.ones(5)
    archive.admit(0 * ones, archive.breed(ones, 5), ones)
    copy = pickle.loads(pickle.dumps(archive))
    for candidates, theirs in [([[0, 0], [0, 0.5]], [9, 9]), ([[0, 0]], [np.nan]), ([[0]], [9])]:
        with pytest.raises(ValueError):
            archive.admit(ones, candidates, theirs)
    with pytest.raises(ValueError, match="must be"):
        archive.admit(ones, np.zeros((2, 3)), [9, 9, 9])
    for one in (archive, copy):
        one.admit(ones, one.breed(ones, 50), np.arange(50))
    np.testing.assert_equal(archive.state_dict(), copy.state_dict())
