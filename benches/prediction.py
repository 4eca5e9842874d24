"""Prediction from one task, small and large, and reading a large table.

python benches/prediction.py RUN [RUN ...]
python benches/prediction.py --table 10000000
"""

import argparse
import resource
import tempfile
import time
from functools import partial

import duckdb
import numpy as np

import npcurr
from npcurr.tables.dataset import read_dataset
from npcurr.tables.options import Columns, Reading
from timing import seconds_each


def peak() -> str:
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB"


def predict(run: str) -> None:
    model, rng = npcurr.load(run), np.random.default_rng(0)
    for context, targets in [(10, 30), (2000, 10_000), (2000, 100_000)]:
        x = rng.uniform(-1, 1, context)
        call = partial(model.predict, x, np.sin(3 * x), np.linspace(-1, 1, targets))
        seconds = seconds_each({"": call}, rounds=1)[""]
        print(
            f"{model.settings.model}, {context} to {targets:,} points: "
            f"{seconds * 1e3:,.1f} ms, {peak()}",
            flush=True,
        )


def read(rows: int) -> None:
    """Series of 100 rows, and one of 100,000."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/table.csv"
        duckdb.sql(
            f"COPY (SELECT 's' || greatest(i // 100, 999) AS id, if(i < 100000, i, i % 100) AS x, "
            f"round(sin(i), 4) AS y FROM range({rows}) t(i)) TO '{path}'"
        )
        began = time.perf_counter()
        read_dataset(path, Columns(["id"], ["x"], ["y"]), Reading())
        print(f"{rows:,} rows read and split in {time.perf_counter() - began:.1f} s, {peak()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*")
    parser.add_argument("--table", type=int)
    given = parser.parse_args()
    if given.table:
        read(given.table)
    for run in given.runs:
        predict(run)
