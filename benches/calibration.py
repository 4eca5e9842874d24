"""A run's NLL and 90% coverage on `families` by the size of the context, or on a suite's rows.

python benches/calibration.py RUN [RUN ...] [--suites near far] [--tasks 64]
"""

import argparse
from dataclasses import replace

import npcurr
from npcurr.evaluation.suites import score_marginals
from npcurr.tasks.catalogue import FAMILIES, SUITES

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--suites", nargs="*", choices=SUITES, default=[])
    parser.add_argument("--tasks", type=int, default=1280, help="in each row")
    given = parser.parse_args()
    rows = {name: row for suite in given.suites for name, row in SUITES[suite].items()} or {
        f"{context} points": replace(FAMILIES, context=context)
        for context in (1, 2, 5, 20, 64, 512)
    }
    for run in given.runs:
        model = npcurr.load(run).predictor
        for name, row in rows.items():
            scores = score_marginals(model, replace(row, test_tasks=given.tasks))
            print(f"{run}, {name}: NLL {scores.nll:.2f}, {scores.coverage_90:.1%}", flush=True)
