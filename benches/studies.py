"""A study's throughput beside that of separate runs, each pinned to a core. Needs Linux.

python benches/studies.py --seeds 10 [any options of train]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from npcurr.machine import usable_cores

COMMAND = [sys.executable, "-m", "npcurr"]


def seconds(*commands: list[str]) -> float:
    began = time.perf_counter()
    processes = [subprocess.Popen(words, stdout=subprocess.DEVNULL) for words in commands]
    assert not any(process.wait() for process in processes)
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--strategies", nargs="+", default=["uniform", "active_bias"])
    parser.add_argument("--out", help="where to keep the study")
    parser.add_argument("--charge-passes", action="store_true")
    given, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{folder}/cache"
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
        design = ["--seeds", str(given.seeds), "--strategies", *given.strategies]
        design += ["--charge-passes"] * given.charge_passes
        study = seconds(
            [*COMMAND, "compare", *options, "--out", given.out or f"{folder}/s", *design]
        )
        # The study began with an empty cache, and leaves these a warm one.
        train = [*COMMAND, "train", *options, "--strategy", given.strategies[0], "--no-report"]
        cores = usable_cores()
        apart = seconds(
            *(["taskset", "-c", str(c), *train, "--out", f"{folder}/{c}"] for c in cores)
        )
    runs = given.seeds * len(given.strategies)
    print(f"the study: {runs} runs in {study:.0f} s, {60 * runs / study:.2f} a minute")
    print(f"apart: {len(cores)} runs in {apart:.0f} s, {60 * len(cores) / apart:.2f} a minute")
