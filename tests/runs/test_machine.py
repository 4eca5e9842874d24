"""Limits, locks and caches that differ from machine to machine."""

import errno
import os
import subprocess
from pathlib import Path

import filelock
import pytest

import npcurr
from npcurr import files, machine
from npcurr.experiments.studies.executors import worker_shares
from small_runs import COMMAND, outcome, train


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    def lay(membership, contents):
        for name, content in (contents | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        machine._quota.cache_clear()

    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "usable_cores", lambda: list(range(64)))
    yield lay
    machine._quota.cache_clear()


@pytest.mark.parametrize(
    ("membership", "contents"),
    [
        (
            "0::/job/step\n",
            {
                "job/step/cpu.max": "max 100000",
                "job/step/memory.max": "max",
                "job/step/memory.current": "1",
                "job/cpu.max": "250000 100000",
                "job/memory.max": "2000000000",
                "job/memory.current": "900000000",
                "job/memory.stat": "anon 5\ninactive_file 200000000\n",
            },
        ),
        (
            "4:memory:/not/mounted\n1:cpu,cpuacct:/\n",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "2000000000",
                "memory/memory.usage_in_bytes": "700000000",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_containers_limits_are_honoured(control_groups, membership, contents):
    control_groups(membership, contents)
    assert (machine.core_count(), machine.free_memory()) == (3, 1_300_000_000)
    assert len(worker_shares(None, 20, machine.usable_cores(), machine.core_count(), [])) == 1


def test_a_slurm_jobs_limits_are_honoured(control_groups, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "10")
    control_groups("", {})
    assert (machine.core_count(), machine.free_memory()) == (4, 0)


@pytest.mark.parametrize("error", [NotImplementedError(), OSError(errno.ENOLCK, "No locks")])
def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch, error):
    def acquire(_):
        raise error

    monkeypatch.setattr(filelock.FileLock, "acquire", acquire)
    with pytest.raises(npcurr.RunError, match="has no locks"), files.locked(tmp_path):
        pass


def test_a_reader_that_holds_the_checkpoint_open_does_not_end_the_run(
    finished_run, tmp_path, monkeypatch, caplog
):
    replace, held = Path.replace, []

    def as_on_windows(old, new):
        if held and "checkpoint.npz" in (old.name, new.name):
            raise PermissionError(errno.EACCES, "in use")
        return replace(old, new)

    def read(state):
        held[:] = [True] * (8 <= state.step <= 16)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(files, "_WAITS_FOR_A_READER", (0, 0))
    run = train(tmp_path, strategy="active_bias", checkpoint_every=0, callbacks=[read])
    assert caplog.text.count("another program has open") == 3
    assert outcome(run)[1:] == outcome(finished_run)[1:]


@pytest.mark.slow
def test_a_damaged_entry_of_the_compilation_cache_is_replaced(tmp_path):
    code = (
        "from npcurr.cli.environment import prepare_for_jax; prepare_for_jax();"
        "import jax; jax.jit(lambda x: 2 * x)(1.0)"
    )
    cache = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }

    def compile_once():
        done = subprocess.run([COMMAND[0], "-c", code], env=os.environ | cache, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        (entry,) = tmp_path.glob("*-cache")
        return entry

    entry = compile_once()
    entry.write_bytes(entry.read_bytes()[:50])
    assert compile_once().stat().st_size > 500


def test_two_writers_of_a_private_file_leave_it_whole_and_private(tmp_path):
    path = tmp_path / "predictions.csv"
    path.touch(0o600)
    with files.replacing(path) as slow:
        slow.write(b"AAAA")
        files.write_text(path, "BBBBBBBB")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("AAAA", 0o600)
    assert list(tmp_path.iterdir()) == [path]
