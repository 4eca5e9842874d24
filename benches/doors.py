"""How long a user waits at each command and function, with an empty and a warm compilation cache.

python benches/doors.py np tnp [--strategy regret]
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import npcurr
from timing import seconds_each


def command(*arguments: object, until: str | None = None) -> float:
    """Seconds to its end, or to a line of progress that begins with `until`."""
    began, found = time.perf_counter(), None
    words = [sys.executable, "-m", "npcurr", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        for line in process.stderr:
            if until and line.startswith(until.encode()):
                found = time.perf_counter()
    assert process.returncode == 0, words
    return (found or time.perf_counter()) - began


def ragged_table(series: int, longest: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(series), rng.integers(1, longest, series, endpoint=True))
    x = rng.uniform(-1, 1, len(ids))
    return pd.DataFrame({"id": ids, "x": x, "y": np.sin(3 * x + ids)})


def commands(model: str, strategy: str, folder: Path) -> Path:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    ragged_table(5, 12).to_csv(folder / "small.csv", index=False)
    for cache in ("cold", "warm"):
        run = folder / cache
        options = ["--model", model, "--strategy", strategy, "--steps", 16, "--no-report"]
        times = {
            "first step": command("train", *options, "--out", run, until="Training"),
            "predict": command("predict", run, "--context", folder / "small.csv", "--grid", 20),
        }
        print(f"{model}, {cache}:", ", ".join(f"{k} {v:.1f} s" for k, v in times.items()))
    print(
        f"{model}: evaluate {command('evaluate', run):.1f} s, report {command('report', run):.1f} s"
    )
    return run


def functions(run: Path) -> None:
    model, x = npcurr.load(run), np.linspace(-1, 1, 30)
    one = seconds_each({"": lambda: model.predict(x[:10], x[:10] ** 2, x)})[""]
    table, compiled = ragged_table(1000, 200), []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **__: compiled.append(event.endswith("backend_compile_duration"))
    )
    times = []
    for _ in range(2):
        began = time.perf_counter()
        model.predict_table(table, grid=50)
        times.append(time.perf_counter() - began)
    print(
        f"{model.settings.model}: one task {one * 1e3:.2f} ms; 1,000 series of 1 to 200 points "
        f"{times[0]:.1f} s with {sum(compiled)} compilations, then {times[1]:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--strategy", default="uniform")
    given = parser.parse_args()
    logging.getLogger("npcurr").setLevel(logging.ERROR)
    print(f"--help: {np.median([command('--help') for _ in range(5)]):.2f} s")
    for name in given.models:
        with tempfile.TemporaryDirectory() as scratch:
            functions(commands(name, given.strategy, Path(scratch)))
