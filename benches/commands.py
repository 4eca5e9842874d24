"""Whole commands, cold: wall time, peak memory and what the run itself reports. Needs Unix.

python benches/commands.py "--strategy uniform" "--preset yoner2024" "--pool-size 128000"
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def measure(options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "npcurr",
            "train",
            *shlex.split(options),
            "--out",
            f"{folder}/run",
        ]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/empty"}
        began, memory = time.perf_counter(), []
        process = psutil.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            memory.append(process.memory_info().rss / 1e6)
            time.sleep(0.1)
        wall = time.perf_counter() - began
        summary = json.loads(Path(folder, "run", "summary.json").read_text())
    parts = ", ".join(f"{name} {seconds:.2f}" for name, seconds in summary["seconds"].items())
    course = "/".join(f"{memory[len(memory) * tenth // 10]:.0f}" for tenth in (4, 6, 8))
    print(
        f"{options}: {wall:.1f} s ({parts}); peak {ended[2].ru_maxrss / 1e3:.0f} MB, "
        f"at 40/60/80% of the time {course} MB; "
        f"NLL {summary['test']['nll']:.3f}, RMSE {summary['test']['rmse']:.3f}",
        flush=True,
    )


if __name__ == "__main__":
    for options in sys.argv[1:]:
        measure(options)
