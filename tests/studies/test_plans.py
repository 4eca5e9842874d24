import math

import pytest

import npcurr
from npcurr.cli import main
from npcurr.experiments.studies.executors import worker_shares
from npcurr.experiments.studies.folder import StudyFolder
from npcurr.experiments.studies.options import Design
from npcurr.experiments.studies.plan import Arm, make_plan
from npcurr.experiments.studies.runner import Inputs
from small_tables import long_table

PAIR = ["uniform", "replay"]


@pytest.mark.parametrize(
    ("strategies", "options", "message"),
    [
        (["uniform"], {}, "at least two"),
        ("uniform replay", {}, "at least two"),
        (["uniform", "replai"], {}, "unknown strategy"),
        (["replay+screenernet", "screenernet + replay"], {}, "twice"),
        ({"a": {"seed": 1}, "b": {}}, {}, "same seeds"),
        ({"a b": {}, "a/b": {"steps": 5}}, {}, "too alike"),
        ({"a": "np", "b": "tnp"}, {}, "a name and options"),
        (PAIR, {"seeds": 1}, "seeds should be"),
        (PAIR, {"seed": 2**63 - 1}, "seed should be"),
        (PAIR, {"metric": "coverage_90"}, "metric should be"),
        (PAIR, {"budgets": [0]}, "budgets should be"),
        (PAIR, {"strategy": "replay"}, "--strategies"),
        (PAIR, {"devices": 2}, "one device"),
        (PAIR, {"step": 2}, "did you mean steps"),
        (PAIR, {"stream": True}, "needs a pool"),
        (PAIR, {"workers": 1, "scheduler": "x"}, "either"),
        (PAIR, {"tasks": "plugins:PLANES", "suite_tasks": 5}, "one x and one y"),
        (["fresh", "genetic"], {"charge_passes": True, "steps": 2}, "more steps"),
    ],
)
def test_a_bad_study_is_refused_and_leaves_nothing(tmp_path, strategies, options, message):
    with pytest.raises(npcurr.InputError, match=message):
        npcurr.compare(strategies, out=tmp_path / "study", **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for start in (
        lambda: npcurr.compare(PAIR, out=tmp_path),
        lambda: npcurr.reproduce("yoner2024", out=tmp_path),
    ):
        with pytest.raises(npcurr.InputError, match="not an empty folder"):
            start()
    assert [entry.name for entry in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(("rival", "stream"), [("screenernet", True), ("active_bias", False)])
def test_strategies_differ_in_nothing_else(rival, stream):
    plan = make_plan(["uniform", rival], Design(), {"tasks": "gp-rbf", "seed": 5})
    first, second = (plan.settings_of(arm, 7) for arm in plan.arms)
    assert first.model_copy(update={"strategy": rival}) == second
    assert first.stream is stream
    assert plan.seeds == list(range(5, 15))


def test_any_further_strategy_joins_the_same_study():
    def path(variants):
        return StudyFolder.default_path(make_plan(variants, Design(), {}))

    assert path(PAIR) == path([*PAIR, "genetic"]) == path(["fresh", "genetic"])
    assert path(PAIR) != path({"usual": {}, "small": {"pool_size": 4096}})


def test_variants_of_one_table_keep_their_own_bounds():
    table = {"data": long_table(), "id": "id", "x": "x", "y": "y"}
    plan = make_plan({"free": {}, "bounded": {"y_range": [0, 50]}}, Design(), table)
    inputs = Inputs(())
    assert [inputs.tasks(one).y_range for one in plan.variants.values()] == [[], [0, 50]]


def test_each_variant_gets_its_own_recipe(monkeypatch):
    def plan_only(variants, out, config, trust, **options):
        raise StopIteration(make_plan(variants, Design(), options))

    monkeypatch.setattr(npcurr, "compare", plan_only, raising=False)
    with pytest.raises(StopIteration) as found:
        main(["compare", "--vary", "model", "np", "tnp", "--strategies", *PAIR, "--steps=9"])
    variants = found.value.value.variants
    assert list(variants) == ["np uniform", "np replay", "tnp uniform", "tnp replay"]
    assert [(one.width, one.steps) for one in variants.values()] == [(64, 9)] * 2 + [(32, 9)] * 2


@pytest.mark.parametrize("steps", [10, 137, 138, 145, 146, 2000])
def test_genetic_passes_are_charged_to_its_budget(steps):
    thesis = {"population": 75, "generations": 10, "fitness": "rmse"}
    plan = make_plan(["fresh", "genetic"], Design(charge_passes=True), {"steps": steps} | thesis)

    def cost(steps):
        return 32 * steps + math.ceil(steps / 128) * 825 / 3

    charged = plan.settings_of(Arm("genetic"), 0).steps
    assert cost(charged) <= 32 * steps < cost(charged + 1)
    assert plan.settings_of(Arm("fresh"), 0).steps == steps


@pytest.mark.parametrize("name", ["XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"])
def test_workers_on_one_gpu_divide_its_memory(name, monkeypatch):
    monkeypatch.setenv(name, "0.5")
    limits = [
        {key: float(value) for key, value in share.environment.items() if "FRACTION" in key}
        for share in worker_shares(3, 40, list(range(16)), 16, ["0", "1"])
    ]
    assert limits == [{name: 0.25}, {name: 0.5}, {name: 0.25}]


def test_workers_use_every_gpu_and_share_no_core():
    on_gpus = worker_shares(None, 40, list(range(5)), 5, ["2", "GPU-7"])
    assert [share.environment["CUDA_VISIBLE_DEVICES"] for share in on_gpus] == ["2", "GPU-7"]
    assert [share.cores for share in on_gpus] == [[0, 1, 2], [3, 4]]
    assert [share.cores for share in worker_shares(None, 40, [3, 6], 2, [])] == [[3], [6]]
    assert [share.cores for share in worker_shares(None, 1, [3, 6], 2, [])] == [[3, 6]]
