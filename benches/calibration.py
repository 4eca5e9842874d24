"""A run's NLL and 90% coverage on `families`, for each size of context.

python benches/calibration.py RUN [RUN ...]
"""

import sys
from dataclasses import replace

import npcurr
from npcurr.tasks.catalogue import FAMILIES

if __name__ == "__main__":
    for run in sys.argv[1:]:
        model, cells = npcurr.load(run), []
        for context in (1, 2, 5, 20, 64, 512):
            (scores,) = npcurr.evaluate(model, tasks=replace(FAMILIES, context=context)).values()
            cells.append(f"{context}: {scores['nll']:.2f}, {scores['coverage_90']:.1%}")
        print(run, *cells, sep=" | ", flush=True)
