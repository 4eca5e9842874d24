"""How long a user waits at each command and function, the first time and again.

python benches/doors.py np tnp convcnp table

Commands start with an empty compilation cache, and then with a warm one. The first step is
that of a default run. Other training is cut to 16 steps, to time all that surrounds it.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib import pyplot

import npcurr
from npcurr.tasks import ArrayTasks

COLUMNS = {"id": "id", "x": "x", "y": "y"}


def command(*arguments: object, until: bytes | None = None) -> float:
    """Seconds to its end, or to a line of progress that begins with `until`."""
    began, words = time.perf_counter(), [sys.executable, "-m", "npcurr", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        for line in process.stderr:
            if until and line.startswith(until):
                process.kill()
                return time.perf_counter() - began
    assert process.returncode == 0, words
    return time.perf_counter() - began


def show(name: str, first: float, again: float) -> None:
    print(f"  {name:<52} {first:8.3f} s {again:8.3f} s", flush=True)


def ragged_table(series: int, longest: int) -> pd.DataFrame:
    rng = np.random.default_rng(series)
    ids = np.repeat(np.arange(series), rng.integers(1, longest, series, endpoint=True))
    x = rng.uniform(-1, 1, len(ids))
    return pd.DataFrame({"id": ids, "x": x, "y": np.sin(3 * x + ids) + rng.normal(0, 0.1, len(x))})


def commands(model: str, folder: Path) -> Path:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    for name, series in {"train": 200, "small": 5, "large": 10_000}.items():
        ragged_table(series, 12).to_csv(folder / f"{name}.csv", index=False)
    of_table = ["--data", folder / "train.csv", *(f"--{k}={v}" for k, v in COLUMNS.items())]
    usual = of_table if model == "table" else ["--model", model]
    options = [*usual, "--steps", 16]
    predict = ["predict", folder / "first", "--grid", 20, "--context"]
    doors = {
        "train, to the first step": lambda out: command(
            "train", *usual, "--out", folder / f"{out} step", until=b"Training"
        ),
        "train for 16 steps, score and report": lambda out: command(
            "train", *options, "--out", folder / out
        ),
        "predict 5 series": lambda _: command(*predict, folder / "small.csv"),
        "predict 10,000 series": lambda _: command(*predict, folder / "large.csv"),
        "evaluate": lambda out: command("evaluate", folder / out),
        "report": lambda out: command("report", folder / out),
        "resume a finished run": lambda out: command("resume", folder / out),
        "compare 2 strategies on 2 seeds": lambda out: command(
            *("compare", *options, "--out", folder / f"{out} study", "--suite-tasks", 0),
            *("--strategies", "uniform", "regret", "--seeds", 2),
        ),
    }
    for name, door in doors.items():
        if name.startswith("train for"):
            shutil.rmtree(folder / "cache")
        show(f"npcurr {name}", door("first"), door("again"))
    return folder / "first"


def twice(doors: Mapping[str, Callable[[], object]]) -> None:
    for name, door in doors.items():
        ends = [time.perf_counter()]
        for _ in range(2):
            door()
            ends.append(time.perf_counter())
        show(name, *np.diff(ends))


def functions(name: str, run: Path) -> None:
    twice({"load": partial(npcurr.load, run)})
    model, sizes = npcurr.load(run), iter([(300, 22), (450, 24)])

    def fit() -> object:
        """The second table or array differs from the first, but is of a similar shape."""
        series, points = next(sizes)
        x = np.linspace(0, 1, points)
        if name == "table":
            return npcurr.fit(
                data=ragged_table(series, points), **COLUMNS, steps=16, progress=False
            )
        tasks = ArrayTasks(x, np.sin(x + np.arange(series)[:, None]))
        return npcurr.fit(tasks=tasks, model=name, steps=16, progress=False)

    def task(context: int, targets: int, tasks: int = 1) -> tuple[np.ndarray, ...]:
        x = np.random.default_rng(0).uniform(-1, 1, (tasks, context + targets, 1))
        return x[:, :context], np.sin(3 * x[:, :context]), x[:, context:]

    small, large = task(10, 30), task(2000, 10_000)
    slope = jax.jit(jax.grad(lambda x: model.distribution(*small[:2], x).mean.sum()))
    twice(
        {
            "fit": fit,
            "predict 30 points from 10": partial(model.predict, *small),
            "predict 10,000 points from 2,000": partial(model.predict, *large),
            "predict 30 points from 10, for 2,000 tasks": partial(
                model.predict, *task(10, 30, 2000)
            ),
            "quantile of 10,000 points": partial(model.predict(*large).quantile, 0.95),
            "gradient of distribution": lambda: slope(small[2]).block_until_ready(),
            "sample 10 functions of 30 points": partial(model.sample, *small, 10),
            "sample 10 functions of 1,000 points": partial(model.sample, *task(10, 1000), 10),
            "log_prob of 30 points": partial(model.log_prob, *small, small[2]),
            "log_prob of 200 points": partial(model.log_prob, *task(10, 200), np.zeros(200)),
            "plot": lambda: pyplot.close(model.plot(small[0][0], small[1][0])),
            "save": partial(model.save, run.parent / "saved"),
            "predict_table, 1,000 series of 1 to 200 points": partial(
                model.predict_table, ragged_table(1000, 200), grid=50
            ),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="a model's name, or table")
    logging.getLogger("npcurr").setLevel(logging.ERROR)
    models = parser.parse_args().models
    show("npcurr --help", *(command("--help") for _ in range(2)))
    for name in models:
        print(name)
        with tempfile.TemporaryDirectory() as scratch:
            functions(name, commands(name, Path(scratch)))
