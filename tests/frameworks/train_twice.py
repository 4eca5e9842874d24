"""Runs an example whole and again from a checkpoint, and saves what each rank's sampler knew.

python train_twice.py FOLDER EXAMPLE...
"""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
from noisy_points import share_found

if __name__ == "__main__":
    for name in sys.argv[2:]:
        folder, train = Path(sys.argv[1], name), importlib.import_module(name).train
        folder.mkdir(exist_ok=True)
        whole, resumed = train(folder), train(folder, resume_from_step=25)
        np.savez(
            folder / f"rank{os.environ.get('RANK', 0)}.npz",
            found=share_found(whole.suspicion()),
            suspicions=[whole.suspicion(), resumed.suspicion()],
            next_draws=[whole.sample(100), resumed.sample(100)],
        )
