"""A small convolutional network in PyTorch on Fashion-MNIST with 40% wrong labels, with its time.

python benches/supervised_conv.py   # needs the `bench` extra and Fashion-MNIST

The recipe is that of supervised.py, on one thread. Times are that thread's, sampler included, so
other work on the machine does not count.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

import labelled_data as sets
from npcurr.samplers import LearnableSampler, Sampler, UniformSampler
from supervised import BATCH, rate


def network() -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, 14, 14)),
        *(nn.Conv2d(1, 16, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def run(data: sets.Data, sampler: Sampler, steps: int, seed: int) -> tuple[float, float]:
    """Test accuracy in per cent, and seconds of training."""
    torch.manual_seed(seed)
    model, x, y = network(), torch.from_numpy(data.x), torch.from_numpy(data.y)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    began = time.process_time()
    for done in range(steps):
        optimiser.param_groups[0]["lr"] = rate(done, steps)
        rows = sampler.sample(BATCH)
        losses = weighted = nn.functional.cross_entropy(model(x[rows]), y[rows], reduction="none")
        if isinstance(sampler, LearnableSampler):
            weighted = losses * torch.from_numpy(sampler.loss_weights(rows)).float()
            sampler.update(rows, losses)
        optimiser.zero_grad()
        weighted.mean().backward()
        optimiser.step()
    seconds = time.process_time() - began
    with torch.no_grad():
        predicted = model(torch.from_numpy(data.test_x)).argmax(1).numpy()
    return 100 * np.mean(predicted == data.test_y), seconds


def report(folder: Path, steps: int, seeds: list[int]) -> None:
    rows = []
    for seed in seeds:
        data = sets.spoilt(sets.fashion(folder), 0.4, np.random.default_rng([seed, 0]))
        uniform, ours = (
            kind(len(data.y), seed=seed) for kind in (UniformSampler, LearnableSampler)
        )
        results = [*run(data, uniform, steps, seed), *run(data, ours, steps, seed)]
        rows.append([*results, roc_auc_score(data.is_wrong, ours.suspicion())])
    line = "{:>6} steps: uniform {:.2f} in {:.1f} s, learnable {:.2f} in {:.1f} s, AUROC {:.3f}"
    print(line.format(steps, *np.mean(rows, 0)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[3000, 6000, 12_000])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--fashion", type=Path, default=sets.FASHION_FOLDER)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for steps in arguments.steps:
        report(arguments.fashion, steps, arguments.seeds)
