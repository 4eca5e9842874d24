"""Whole studies, in real worker processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pandas as pd
import psutil
import pytest

import npcurr
from npcurr.cli import main
from npcurr.curricula import Replay
from npcurr.experiments.runs.folder import Run
from npcurr.experiments.studies.executors import LocalExecutor, worker_shares
from npcurr.machine import usable_cores
from npcurr.models import Output
from npcurr.tasks import ArrayTasks, Family, Gene
from small_runs import COMMAND, SMALL, flags, outcome, train

PAIR = ["plugins:Lingering", "active_bias"]
SHARED = {"devices": 1, "checkpoint_every": 0}
DESIGN = {"seeds": 2, "suite_tasks": 0}
RUNS = [f"{name}/seed-{seed}" for name in ("plugins_Lingering", "active_bias") for seed in (0, 1)]


def compare(out, strategies=PAIR, **options):
    return npcurr.compare(strategies, out=out, progress=False, **SMALL | SHARED | DESIGN | options)


def arguments(out, *strategies, **options):
    given = flags(**SHARED | DESIGN | options)
    return ["compare", f"--out={out}", *given, "--strategies", *strategies]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return compare(tmp_path_factory.mktemp("study"))


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study.path, tmp_path / "copy")


@pytest.fixture
def without_last_seed(copy, tmp_path, monkeypatch):
    """A study that lacks seed 1, and the file that says who is half way through it."""
    for run in copy.glob("*/seed-1"):
        shutil.rmtree(run)
    monkeypatch.setenv("LINGER", str(tmp_path / "linger"))
    return copy, tmp_path / "linger"


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_same_runs(folder, study):
    for name in RUNS:
        np.testing.assert_equal(outcome(Run(folder / name)), outcome(Run(study.path / name)))
    assert json.loads((folder / "summary.json").read_bytes()) == study.summary


def page_of(path):
    """Its text, and everything that a browser would load."""
    text, sources, parser = [], [], HTMLParser()
    parser.handle_data = text.append
    parser.handle_starttag = lambda tag, attributes: sources.extend(
        value for name, value in attributes if name == "src" or tag in ("link", "script")
    )
    parser.feed(path.read_text())
    return " ".join(text), sources


def test_the_verdict_follows_from_the_runs(study):
    nll = np.array([Run(study.path / name).summary["test"]["nll"] for name in RUNS]).reshape(2, 2)
    (verdict,) = study.summary["verdicts"]
    assert verdict["estimate"] == pytest.approx((nll[1] - nll[0]).mean())
    assert verdict["pairs"] == 2 and not study.summary["failures"]
    rows = study.results.query("suite == 'test' and metric == 'nll'")
    np.testing.assert_allclose(rows.value, nll.ravel())


def test_strategies_are_paired_by_seed(study):
    """During its burn-in Active Bias is uniform, so equal weights and pools give equal scores."""
    first = [Run(study.path / name).metrics[0]["nll"] for name in RUNS]
    assert first[0] == first[2] != first[1] == first[3]


def test_the_report_stands_alone_with_the_verdict_first(study):
    text, sources = page_of(study.path / "report.html")
    titles = ["Verdict", "The test tasks", "Learning", "Example fits", "Calibration", "favoured"]
    assert sorted(titles, key=text.index) == titles
    assert len(sources) == 7 and all(source.startswith("data:image/") for source in sources)
    figures = {figure.name for figure in (study.path / "figures").iterdir()}
    assert figures == {"test.svg", "learning.svg", "calibration.svg", "weak-genes.svg"}


@pytest.mark.slow
def test_a_study_grows_and_shows_its_failures(copy, study, capsys):
    before = {name: (copy / name / "summary.json").stat().st_mtime_ns for name in RUNS}
    with pytest.raises(SystemExit) as stop:
        main(arguments(copy, PAIR[0], "plugins:PastTheEnd", budgets=2, suite_tasks=2, workers=1))
    assert stop.value.code == 1
    assert before == {name: (copy / name / "summary.json").stat().st_mtime_ns for name in RUNS}
    summary = json.loads((copy / "summary.json").read_bytes())
    assert summary["verdicts"][0]["verdict"] == "too few seeds"
    assert summary["verdicts"][1]["high"] > study.summary["verdicts"][0]["high"]
    assert [found["strategy"] for found in summary["speed_ups"]] == ["active_bias"]
    assert Run(copy / "plugins_Lingering@2x/seed-1").summary["steps"] == 2 * SMALL["steps"]
    page, _ = page_of(copy / "report.html")
    for text in (capsys.readouterr().out, page):
        assert text.count("the sampler must give") == 2
        assert "To match active_bias" in text
    assert "Suite: far" in page


@pytest.mark.slow
def test_a_crash_costs_one_run(copy):
    shutil.rmtree(copy / RUNS[3])
    found = compare(copy, [PAIR[0], "plugins:Crashing"], workers=1).summary
    assert [run["strategy"] for run in found["failures"]] == ["plugins:Crashing"] * 2
    assert "its process died" in found["failures"][0]["reason"]
    assert found["verdicts"][1]["pairs"] == 2


def test_other_settings_are_refused(copy):
    before = (copy / "study.toml").read_bytes()
    with pytest.raises(npcurr.InputError, match="steps 42, not 43"):
        compare(copy, steps=43)
    assert (copy / "study.toml").read_bytes() == before


def test_an_unfinished_study_reports_what_is_missing(copy):
    (copy / RUNS[1] / "summary.json").unlink()
    text, _ = page_of(npcurr.report(copy))
    assert "no verdict" in text and "it has not finished" in text


@pytest.mark.slow
def test_a_stopped_study_leaves_no_process_and_continues(without_last_seed, study):
    folder, marker = without_last_seed
    command = subprocess.Popen(
        [*COMMAND, *arguments(folder, *PAIR, workers=1)], stderr=subprocess.PIPE
    )
    wait_for(marker.exists)
    with pytest.raises(npcurr.RunError, match="another process"):
        compare(folder)
    workers = psutil.Process(command.pid).children(recursive=True)
    lingering = psutil.Process(int(marker.read_text()))
    command.send_signal(signal.SIGINT)
    assert lingering in workers
    marker.unlink()
    message = command.communicate()[1].decode()
    assert command.returncode == 130
    assert "same command continues" in message and "Traceback" not in message
    assert not lingering.is_running()
    assert_same_runs(compare(folder, workers=1).path, study)


def test_a_worker_that_grows_is_kept():
    def grow(megabytes):
        sys.__dict__.setdefault("ballast", []).append(b"x" * (megabytes * 10**6))
        time.sleep(1.1 if megabytes else 0)  # loky looks at a worker's memory once a second
        return os.getpid()

    with LocalExecutor(worker_shares(1, 1, usable_cores(), 1, [])) as executor:
        assert len({executor.submit(grow, size).result() for size in (0, 400, 0)}) == 1


@pytest.mark.slow
def test_variants_may_be_objects_on_arrays(tmp_path):
    class Local(nn.Module):
        """It cannot be imported, like a class in a notebook."""

        std: float

        @nn.compact
        def __call__(self, tasks, noise, training):
            mean = jnp.zeros((1, *tasks.target_mask.shape))
            return Output(mean + self.param("level", nn.initializers.zeros, ()), mean + self.std)

    tasks = ArrayTasks(np.arange(6), np.random.default_rng(0).normal(size=(40, 6)))
    variants = {
        "right": {"model": Local(1.0)},
        "too sure": {"model": Local(0.1), "strategy": Replay()},
    }
    study = compare(tmp_path, variants, tasks=tasks, workers=1)
    (verdict,) = study.summary["verdicts"]
    assert (verdict["strategy"], verdict["verdict"]) == ("too sure", "worse")
    assert "How the variants differ" in page_of(study.path / "report.html")[0]
    with pytest.raises(npcurr.InputError, match="is a study with model"):
        compare(tmp_path, variants | {"right": {"model": Local(2.0)}}, tasks=tasks)


def test_a_study_imports_no_module_that_only_its_file_names(copy):
    shutil.rmtree(copy / RUNS[1])
    plan = copy / "study.toml"
    plan.write_text(plan.read_text().replace('strategy = "plugins:', 'strategy = "this:'))
    shutil.copytree(copy / "active_bias", copy / "uniform")
    (failure,) = compare(copy, ["active_bias", "uniform"]).summary["failures"]
    assert "--trust this" in failure["reason"] and "this" not in sys.modules


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_results(without_last_seed, study, tmp_path):
    folder, marker = without_last_seed
    contact, dask = tmp_path / "scheduler.json", [sys.executable, "-m", "dask"]
    common = ["--host=127.0.0.1", f"--scheduler-file={contact}", "--no-dashboard"]
    common.append("--dashboard-address=127.0.0.1:0")
    processes = [subprocess.Popen([*dask, "scheduler", "--port=0", *common])]
    for _ in range(2):
        processes.append(subprocess.Popen([*dask, "worker", "--nthreads=1", "--no-nanny", *common]))
    try:
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        scheduler = f"--scheduler={json.loads(contact.read_text())['address']}"
        processes.append(subprocess.Popen([*COMMAND, *arguments(folder, *PAIR), scheduler]))
        wait_for(marker.exists)
        victim = int(marker.read_text())
        assert victim in [worker.pid for worker in processes[1:3]]
        os.kill(victim, signal.SIGKILL)
        assert processes[-1].wait(200) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert_same_runs(folder, study)


@pytest.mark.slow
def test_a_thesis_is_a_study_with_claims_and_figures(tmp_path, capsys):
    small = flags(**SHARED, population=5, workers=1)
    main(["reproduce", "yoner2024", "--recipe=default", "--seeds=2", f"--out={tmp_path}", *small])
    out, error = capsys.readouterr()
    assert error.startswith("Expected time")
    assert "ran with other settings" in out
    rmse = np.array([Run(p).summary["test"]["rmse"] for p in sorted(tmp_path.glob("*/*/seed-*"))])
    change = np.expm1(np.log(rmse[2:] / rmse[:2]).mean())
    claims = json.loads((tmp_path / "summary.json").read_bytes())["claims"]
    assert claims[0]["value"].startswith(f"{change:+.1%}")
    text, _ = page_of(tmp_path / "report.html")
    assert re.findall(r"Figure (\d)", text) == list("123456")
    with pytest.raises(npcurr.InputError, match="another thesis"):
        npcurr.reproduce("mihai2024", out=tmp_path)


def test_a_runs_report_keeps_text_as_text(finished_run, tmp_path):
    run = Run(shutil.copytree(finished_run.path, tmp_path / "run"))
    summary, name = run.summary, "<script src=x>$\\bad$"
    kinds = summary["curriculum"]["kinds"]
    kinds[name] = kinds.popitem()[1]
    (run.path / "summary.json").write_text(json.dumps(summary))
    text, sources = page_of(npcurr.report(run))
    assert name in text and f"{summary['test']['nll']:#.4g}" in text
    assert all(source.startswith("data:image/") for source in sources)


def test_a_report_names_the_genes_and_the_tasks_that_the_model_is_weakest_on(tmp_path):
    def wave(genes, x, rng):
        return np.sin(x) + 10 ** genes[:, 1, None, None] * rng.standard_normal(x.shape)

    family = Family("wave", [Gene("idle", 0, 1), Gene("$noise<", -2, 1)], wave)
    run = train(tmp_path, tasks=family, strategy="genetic", report=True)
    text, _ = page_of(run.path / "report.html")
    worst = pd.read_csv(run.path / "weaknesses.csv")
    assert "the gene “$noise<”" in text and worst.nll.is_monotonic_decreasing
    assert worst["$noise<"][:10].min() > 0.7 and (worst.found_by == "evolution").sum() == 75

    flag = np.arange(len(worst)) % 2
    worst.assign(flag=flag, nll=100 * flag).to_csv(run.path / "weaknesses.csv", index=False)
    assert "the gene “flag”. At 1 the NLL is 100" in page_of(npcurr.report(run))[0]
