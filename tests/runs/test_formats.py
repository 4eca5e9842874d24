"""What earlier versions stored. Never regenerate it: add a migration instead."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import npcurr
from npcurr.experiments.resolve import resolve
from npcurr.experiments.studies.folder import Study
from npcurr.samplers import RegretSampler
from small_runs import SMALL

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.mark.parametrize(
    ("name", "mean_and_std", "nll"),
    [
        ("synthetic", [[-0.0027, 0.0359], [1.2211, 1.2806]], 1.44),
        ("table", [[2.3202, 5.9357], [1.2434, 4.3642]], 3.12),
    ],
)
def test_a_run_of_format_1_loads_and_resumes(tmp_path, name, mean_and_std, nll):
    folder = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    prediction = npcurr.load(folder).predict([0.5, 1], [2, 3], [0, 9])
    np.testing.assert_allclose([prediction.mean, prediction.std], mean_and_std, atol=2e-3)
    data = FORMAT_1 / "growth.csv" if name == "table" else None
    run = npcurr.resume(folder, data=data, progress=False)
    assert [row["steps"] for row in run.metrics] == [8, 16, 24, 32, 40, 42]
    assert run.summary["test"]["nll"] == pytest.approx(nll, abs=0.1)
    assert (folder / "report.html").exists()


def test_a_run_of_format_1_knows_its_training_series(caplog):
    model, table = npcurr.load(FORMAT_1 / "table"), FORMAT_1 / "growth.csv"
    own = npcurr.evaluate(model, data=table)["height | mixed | model"]
    frame = pd.read_csv(table, dtype={"plant": str})
    assert npcurr.evaluate(model, data=frame[1:])["height | mixed | model"] != own
    assert "no record of its training series" in caplog.text


def test_a_study_of_format_1_keeps_its_verdict(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "study", tmp_path / "study")
    assert "no detectable difference" in npcurr.report(folder).read_text(encoding="utf-8")
    summary = Study(folder).summary
    assert not summary["failures"]
    assert summary["verdicts"][0]["estimate"] == pytest.approx(0.021298, abs=1e-6)


@pytest.mark.slow
def test_the_command_that_began_a_study_of_format_1_extends_it(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "study", tmp_path / "study")
    options = SMALL | {"tasks": "junk", "pool_size": 12, "eval_every": 24, "devices": 1}
    study = npcurr.compare(
        ["uniform", "regret"],
        out=folder,
        seeds=3,
        suite_tasks=0,
        workers=1,
        progress=False,
        **options,
    )
    assert study.summary["verdicts"][0]["pairs"] == 3
    old, new = (resolve({"seed": 0}, folder / f"regret/seed-{seed}/config.toml") for seed in (0, 2))
    assert old == new and not (new.vary_context or new.widen)


def test_a_regret_sampler_of_format_1_continues_its_stream():
    sampler = RegretSampler(np.zeros(5))
    with np.load(FORMAT_1 / "regret.npz") as state:
        sampler.load_state_dict(state)
    assert sampler.standings()[2].tolist() == [2, 1, 1, 0.5, 3]
    assert sampler.sample(8).tolist() == [0, 4, 2, 3, 0, 3, 3, 3]
