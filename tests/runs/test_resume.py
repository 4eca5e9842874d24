"""A run never loses work."""

import errno
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import npcurr
from npcurr import InputError, RunError
from npcurr.cli import main
from npcurr.experiments.runs import checkpoint
from npcurr.experiments.runs.folder import RunFolder
from plugins import Interrupting
from small_runs import COMMAND, flags, outcome, run_to_end, train, trainer

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
INTERRUPTING = "plugins:Interrupting"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("?*.*") if path.name != ".lock"}


@pytest.fixture(scope="module")
def stopped_run(tmp_path_factory):
    folder, Interrupting.countdown = tmp_path_factory.mktemp("stopped"), 7
    with pytest.raises(npcurr.Interrupted, match=r"step 28 of 42(.|\n)*npcurr resume"):
        train(folder, strategy=INTERRUPTING, checkpoint_every=0)
    return folder


@pytest.fixture
def stopped(stopped_run, tmp_path):
    return shutil.copytree(stopped_run, tmp_path / "run")


@pytest.mark.parametrize(
    "strategy",
    [
        "uniform",
        "replay+fresh",
        "regret+fresh",
        "learnable",
        "genetic+active_bias+screenernet",
        "hardest_first:HardestFirst+plugins:OneSlope",
    ],
)
def test_a_state_saved_after_any_block_continues_exactly(strategy, tmp_path):
    unbroken, saves = trainer(strategy=strategy), []
    while unbroken.step < 42:
        saves.append(tmp_path / f"{unbroken.step}.npz")
        with saves[-1].open("wb") as file:
            checkpoint.write(file, unbroken.state_dict())
        unbroken.advance()
    for path in saves[::3]:
        resumed = trainer(strategy=strategy)
        resumed.load_state_dict(checkpoint.read(path))
        np.testing.assert_equal(run_to_end(resumed).state_dict(), unbroken.state_dict())


def test_ctrl_c_saves_and_resume_finishes(stopped, finished_run, capsys):
    with (stopped / "metrics.jsonl").open("a") as file:
        file.write('{"steps": 32}\n{"ste')
    handler = signal.getsignal(signal.SIGINT)
    main(["resume", str(stopped)])
    before = contents(stopped)
    main(["resume", str(stopped)])
    assert "already finished" in capsys.readouterr().out
    assert contents(stopped) == before
    np.testing.assert_equal(outcome(npcurr.resume(stopped)), outcome(finished_run))
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_run_stopped_in_its_last_block_leaves_the_files_of_an_unbroken_one(tmp_path):
    def press_ctrl_c(state):
        if state.finished:
            signal.raise_signal(signal.SIGINT)

    options = {"strategy": "regret+fresh", "tasks": "junk"}
    unbroken = train(tmp_path / "unbroken", **options)
    with pytest.raises(npcurr.Interrupted, match="step 42 of 42"):
        train(tmp_path / "run", callbacks=[press_ctrl_c], **options)
    run = npcurr.resume(tmp_path / "run", progress=False, report=False)
    np.testing.assert_equal(outcome(run), outcome(unbroken))
    assert (run.path / "tasks.csv").read_bytes() == (unbroken.path / "tasks.csv").read_bytes()


@posix_only
@pytest.mark.slow
def test_a_kill_in_the_middle_of_a_save(finished_run, tmp_path):
    command = [
        *COMMAND,
        "train",
        *flags(strategy="plugins:DiesWhileSaving", checkpoint_every=0, out=tmp_path),
    ]
    assert (
        subprocess.run(command, env=os.environ | {"DIE_AFTER": "200"}).returncode == -signal.SIGKILL
    )
    assert (tmp_path / "checkpoint.npz.partial").exists()
    np.testing.assert_equal(
        outcome(npcurr.resume(tmp_path, progress=False, report=False)), outcome(finished_run)
    )


@posix_only
@pytest.mark.slow
def test_kills_and_sigterm_at_random_moments(tmp_path):
    options = {"strategy": "genetic+active_bias+screenernet", "steps": 320, "eval_every": 24}
    unbroken, folder = train(tmp_path / "unbroken", **options), tmp_path / "broken"
    command, rng = (
        ["train", *flags(**options, checkpoint_every=0, out=folder), "--no-report"],
        np.random.default_rng(0),
    )
    for rows, stop in [(1, signal.SIGKILL), (3, signal.SIGTERM), (5, signal.SIGKILL)]:
        with subprocess.Popen([*COMMAND, *command], stderr=subprocess.PIPE, text=True) as process:
            assert "devices" in process.stderr.readline()
            with pytest.raises(RunError, match="another process"):
                npcurr.resume(folder)
            while (
                process.poll() is None and (folder / "metrics.jsonl").read_text().count("\n") < rows
            ):
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.05))
            process.send_signal(stop)
            said = process.stderr.read()
        assert process.returncode == (143 if stop == signal.SIGTERM else -9)
        assert (f"npcurr resume {folder}" in said) == (stop == signal.SIGTERM)
        command = ["resume", str(folder), "--no-report"]
    np.testing.assert_equal(
        outcome(npcurr.resume(folder, progress=False, report=False)), outcome(unbroken)
    )


def test_another_number_of_devices_resumes(stopped, finished_run):
    run = npcurr.resume(stopped, devices=1, progress=False, report=False)
    assert run.summary["device"] == "1 CPU device"
    assert run.summary["test"] == pytest.approx(finished_run.summary["test"], rel=0.02)


def test_a_damaged_checkpoint_gives_way_to_the_earlier_one(stopped, finished_run, caplog):
    latest = stopped / "checkpoint.npz"
    latest.write_bytes(latest.read_bytes()[:-1000])
    np.testing.assert_equal(
        outcome(npcurr.resume(stopped, progress=False, report=False)), outcome(finished_run)
    )
    assert (
        "is damaged" in caplog.text and "using the earlier checkpoint.previous.npz" in caplog.text
    )


def test_a_finished_run_with_a_damaged_checkpoint_is_mended(finished_run, tmp_path):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    (folder / "checkpoint.npz").write_bytes(b"")
    np.testing.assert_equal(
        outcome(npcurr.resume(folder, progress=False, report=False)), outcome(finished_run)
    )


def test_no_flipped_bit_or_truncation_passes_unnoticed(tmp_path):
    path, tree = (
        tmp_path / "saved.npz",
        {"a": {"b": np.arange(6.0)}, "c": [(1, 2**100), np.ones(2, bool)]},
    )
    with path.open("wb") as file:
        checkpoint.write(file, tree)
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for content in (flipped, whole[:place]):
            path.write_bytes(content)
            try:
                found = checkpoint.read(path)
            except checkpoint.Damaged:
                continue
            np.testing.assert_equal(found, tree)


def test_a_plugins_state_keeps_its_types(tmp_path):
    path, tree = tmp_path / "saved.npz", {"random": random.Random(0).getstate(), "x": np.float32(1)}
    with path.open("wb") as file:
        checkpoint.write(file, tree)
    found = checkpoint.read(path)
    assert found["random"] == tree["random"] and found["x"].dtype == np.float32
    with path.open("wb") as file, pytest.raises(InputError, match="cannot save seen, a set"):
        checkpoint.write(file, {"seen": {1}})


def damage_both(folder, monkeypatch):
    for path in folder.glob("*.npz"):
        path.write_bytes(b"PK")


def write_newer_format(folder, monkeypatch):
    with monkeypatch.context() as patch, (folder / "checkpoint.npz").open("wb") as file:
        patch.setattr(checkpoint, "FORMAT", 3)
        checkpoint.write(file, {})


def edit_configuration(folder, monkeypatch):
    path = folder / "config.toml"
    path.write_text(path.read_text().replace("steps = 42", "steps = 50"))


def refuse_writes(code):
    def spoil(folder, monkeypatch):
        def fsync(_):
            raise OSError(code, os.strerror(code))

        monkeypatch.setattr(os, "fsync", fsync)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (damage_both, InputError, "no earlier good checkpoint"),
        (write_newer_format, InputError, "format 3.*upgrade npcurr"),
        (edit_configuration, InputError, "steps was 42 and is now 50"),
        (refuse_writes(errno.ENOSPC), RunError, "No space left"),
        (refuse_writes(errno.EROFS), RunError, "Read-only"),
    ],
)
def test_failures_are_clear_and_damage_nothing(stopped, monkeypatch, spoil, error, message):
    spoil(stopped, monkeypatch)
    before = contents(stopped)
    with pytest.raises(error, match=message):
        npcurr.resume(stopped, progress=False, report=False)
    assert contents(stopped) == before


def test_a_save_that_fails_keeps_both_checkpoints(stopped, monkeypatch):
    before = contents(stopped)
    refuse_writes(errno.ENOSPC)(stopped, monkeypatch)
    with pytest.raises(RunError, match=r"checkpoint.npz: No space left"):
        RunFolder(stopped).write_checkpoint({"step": 1})
    assert contents(stopped) == before


def test_a_run_that_diverges_keeps_its_last_good_checkpoint(tmp_path):
    with pytest.raises(RunError, match="not finite"):
        train(tmp_path, learning_rate=1e30, steps=200, checkpoint_every=0)
    assert checkpoint.read(tmp_path / "checkpoint.npz")["step"] == 0
    with pytest.raises(InputError, match="no trained model yet"):
        npcurr.load(tmp_path)
