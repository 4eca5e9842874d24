"""Real tables under default settings, against the best of lme4, GPBoost and LightGBM.

    python benches/panels.py FOLDER [NAME...] [--against PYTHON] [--warm]

The folder holds the tables, protocol.py (the split, the cases and the scores) and crps.json (the
peers' scores). Each table trains in a new process with an empty compilation cache. `--against`
names the Python of another release, which is then timed on the same table without covariates.
`--warm` trains in this process, which is quicker and scores the same, and times nothing.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import npcurr

TRAIN = """
import json, sys, pandas, npcurr
table = pandas.read_csv(sys.argv[1], dtype={"id": str})
options = json.loads(sys.argv[3])
options |= {"id": "id", "x": "x", "y": "y", "progress": False, "report": False}
npcurr.train(data=table, out=sys.argv[2], **options)
"""


def train(python, table, out, **options):
    """Seconds on the clock and of processor time, from a cold start to the verdict."""
    cold = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    start, before = time.perf_counter(), os.times()
    subprocess.run([python, "-c", TRAIN, table, out, json.dumps(options)], check=True, env=cold)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def measure(protocol, panel, best, against, warm):
    known, new = protocol.split(panel)
    context, wanted = protocol.cases(new)

    def scores(model):
        found = model.predict_table(context, wanted.drop(columns="y"), quantiles=protocol.LEVELS)
        return protocol.scores(wanted, found.y_mean.to_numpy(), found.filter(like="y_q").to_numpy())

    covariates, row = protocol.covariates_of(panel), {}
    if warm:
        model = npcurr.fit(data=known, id="id", x="x", y="y", covariates=covariates, progress=False)
    else:
        with tempfile.TemporaryDirectory() as name:
            table, out = Path(name, "table.csv"), Path(name, "run")
            known.to_csv(table, index=False)
            row["seconds"], row["processor"] = train(
                sys.executable, table, out, covariates=covariates
            )
            if against:
                times = train(against, table, Path(name, "other"))
                row["other's seconds"], row["other's processor"] = times
            model = npcurr.load(out)
    ours = scores(model)
    # With no weights, the networks change nothing.
    model.predictor = replace(
        model.predictor, params=jax.tree.map(np.zeros_like, model.predictor.params)
    )
    ratios = {"ratio": ours["crps"] / best, "population GP": scores(model)["crps"] / best}
    return (
        ratios
        | {"coverage": ours["coverage"], "negative": ours["negative"], "steps": model.step}
        | row
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--against")
    parser.add_argument("--warm", action="store_true")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.folder))
    protocol = importlib.import_module("protocol")
    recorded, ratios = json.loads((arguments.folder / "crps.json").read_text()), []
    for name in arguments.names or recorded:
        panel = pd.read_csv(arguments.folder / f"{name}.csv", dtype={"id": str})
        best = min(crps for peer, crps in recorded[name].items() if "npcurr" not in peer)
        row = measure(protocol, panel, best, arguments.against, arguments.warm)
        print(f"{name}:", "; ".join(f"{key} {value:.4g}" for key, value in row.items()), flush=True)
        ratios.append(row["ratio"])
    print(f"geometric mean: {np.exp(np.log(ratios).mean()):.3f}")
