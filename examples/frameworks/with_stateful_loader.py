"""LearnableSampler with torchdata's StatefulDataLoader. Run it with python or torchrun."""

import os
import tempfile
from pathlib import Path

import torch
from noisy_points import dataset, new_model, share_found
from torch import distributed
from torchdata.stateful_dataloader import StatefulDataLoader

from npcurr.samplers import BatchSampler, Indexed, LearnableSampler

RANK, WORLD_SIZE = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def gather(ours: torch.Tensor) -> torch.Tensor:
    parts = [ours.detach().clone() for _ in range(WORLD_SIZE)]
    if WORLD_SIZE > 1:
        distributed.all_gather(parts, ours.detach())
    return torch.cat(parts)


def train(folder: Path, resume_from_step: int | None = None) -> LearnableSampler:
    model, sampler = new_model(), LearnableSampler(len(dataset), seed=0)
    if WORLD_SIZE > 1:
        if not distributed.is_initialized():
            distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    batches = BatchSampler(sampler, 64, rank=RANK, world_size=WORLD_SIZE)
    loader = StatefulDataLoader(Indexed(dataset), batch_sampler=batches.stateless(), num_workers=2)

    parts = {"model": model, "optimiser": optimiser, "batches": batches, "loader": loader}
    step = resume_from_step or 0
    if step:
        for name, state in torch.load(folder / f"{step}-{RANK}.pt").items():
            parts[name].load_state_dict(state)
    while step < 160:
        for batch in loader:
            logits, indices = model(batch["x"]), batch["index"]
            losses = torch.nn.functional.cross_entropy(logits, batch["labels"], reduction="none")
            optimiser.zero_grad()
            (losses.new_tensor(sampler.loss_weights(indices)) * losses).mean().backward()
            optimiser.step()
            batches.update(gather(losses), gather(indices))
            step += 1
            if step % 25 == 0:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save(states, folder / f"{step}-{RANK}.pt")
    return sampler


if __name__ == "__main__":
    sampler = train(Path(tempfile.mkdtemp()))
    print(f"found {share_found(sampler.suspicion()):.0%} of the wrong labels")
