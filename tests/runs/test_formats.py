"""Runs that earlier versions stored. Never regenerate them: add a migration instead."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import npcurr

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.mark.parametrize(
    ("name", "mean_and_std", "nll"),
    [
        ("synthetic", [[-0.0027, 0.0359], [1.2211, 1.2806]], 1.44),
        ("table", [[2.3202, 5.9357], [1.2434, 4.3642]], 4.60),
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
