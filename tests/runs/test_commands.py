"""The commands and functions, as users call them."""

import json
import os
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest

import npcurr
from npcurr.cli import environment, main
from small_runs import flags, outcome, train

WITHOUT_JAX = [
    sys.executable,
    "-c",
    "import sys, npcurr.cli; sys.modules['jax'] = None; npcurr.cli.main()",
]


def test_train_leaves_a_whole_run_that_its_configuration_repeats(finished_run, tmp_path, capsys):
    main(["train", "--config", str(finished_run.path / "config.toml"), "--out", str(tmp_path)])
    printed, run = capsys.readouterr(), npcurr.resume(tmp_path)
    assert "NLL" in printed.out and "Training on 2 CPU devices" in printed.err
    np.testing.assert_equal(outcome(run), outcome(finished_run))
    assert [row["steps"] for row in run.metrics] == [8, 16, 24, 32, 40, 42]
    assert (run.summary["visits"], run.summary["extra_forward_passes"]) == (42 * 8, 0)
    assert {"total", "compile", "train"} <= run.summary["seconds"].keys()
    assert (tmp_path / "fits.png").read_bytes().startswith(b"\x89PNG")
    assert "report.html" in printed.out and (tmp_path / "report.html").exists()


def test_how_often_a_run_evaluates_or_saves_changes_nothing(finished_run, tmp_path):
    run = train(tmp_path, strategy="active_bias", eval_every=1000)
    np.testing.assert_equal(outcome(run)[0], outcome(finished_run)[0])


def test_runs_get_new_folders_and_none_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = train(None), train(None)
    assert first.path != second.path
    (tmp_path / "notes.txt").write_text("mine")
    for taken in (first.path, tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(npcurr.InputError, match=r"choose another"):
            train(taken)


def test_a_loaded_model_takes_each_shape(finished_run):
    model, x = npcurr.load(finished_run), np.linspace(-1, 1, 7)
    flat = model.predict(x, 2 * x, x[:3])
    column = model.predict(x[:, None], 2 * x[:, None], x[:3, None])
    batch = model.predict(x, np.stack([-x, 2 * x])[..., None], x[:3])
    assert [p.quantile(0.95).shape for p in (flat, column, batch)] == [(3,), (3, 1), (2, 3, 1)]
    np.testing.assert_array_equal(flat.mean, column.mean[:, 0])
    np.testing.assert_array_equal(flat.std, batch.std[1, :, 0])
    assert model.predict(x, x, []).mean.shape == (0,)


@pytest.mark.slow
def test_evaluate_repeats_the_runs_scores_and_runs_a_suite(finished_run, capsys):
    assert npcurr.evaluate(finished_run)["families"].items() > finished_run.summary["test"].items()
    main(["evaluate", str(finished_run.path), "--suite", "in-distribution", "--json"])
    rows = json.loads(capsys.readouterr().out)
    assert list(rows) == ["sinusoid", "polynomial", "slope"]
    assert rows["slope"]["rmse"] > rows["sinusoid"]["rmse"] > 0
    with pytest.raises(npcurr.InputError, match="widths"):
        npcurr.evaluate(finished_run, tasks="plugins:PLANES")


@pytest.mark.slow
def test_the_example_sampler_and_family(tmp_path):
    run = train(tmp_path, strategy="hardest_first:HardestFirst+genetic", tasks="springs:SPRINGS")
    assert list(run.summary["curriculum"]["kinds"]) == ["spring, noise 0.01", "spring, noise 0.2"]
    assert len(run.summary["curriculum"]["rounds"]) == 6 and not run.summary["skipped_steps"]


def test_a_users_model_on_wide_tasks_far_from_zero(tmp_path):
    model = npcurr.load(train(tmp_path, model="plugins:ContextMean", tasks="plugins:PLANES"))
    prediction = model.predict(
        np.zeros((2, 2)), 1e9 + np.array([[0.1, 0.3], [0.2, np.nan]]), np.zeros((1, 2))
    )
    np.testing.assert_allclose(prediction.mean - 1e9, [[0.15, 0.3]], atol=1e-5)
    assert (prediction.std > 0.2).all() and (prediction.std < 0.8).all()


def test_the_jax_example():
    assert runpy.run_module("active_bias_jax")["accuracy"] > 0.98


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "--strategy", "nope"],
        ["train", "--steps", "many"],
        ["train", "--steps=0"],
        ["train", "--stepz=1"],
        ["resume", "nowhere"],
        ["evaluate", "nowhere"],
        ["fly"],
    ],
)
def test_bad_input_exits_2_with_one_line_before_jax_starts(arguments, tmp_path):
    done = subprocess.run([*WITHOUT_JAX, *arguments], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    assert not any(tmp_path.iterdir())


def test_a_report_needs_no_jax(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    subprocess.run([*WITHOUT_JAX, "report", run], check=True)
    assert "Where the model is weakest" in (run / "report.html").read_text()


def test_a_pool_past_the_memory_is_refused_and_leaves_no_folder(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["train", *flags(pool_size=10**7, context=16_384, out=tmp_path / "run")])
    assert "lower pool_size" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_a_private_compilation_cache_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(environment.platformdirs, "user_cache_path", lambda _: tmp_path)
    folder = tmp_path / "compiled"
    assert environment._private_cache() == str(folder)
    assert folder.stat().st_mode & 0o077 == 0
    folder.chmod(0o777)
    assert environment._private_cache() is None
    folder.rmdir()
    folder.touch()
    assert environment._private_cache() is None
