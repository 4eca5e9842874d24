"""Active Bias in a plain PyTorch loop, with a DataLoader and workers."""

import io

import torch
from torch.utils.data import DataLoader, TensorDataset

from npcurr.samplers import ActiveBiasSampler, BatchSampler


def main() -> None:
    torch.manual_seed(0)
    x = torch.randn(4096, 2)
    y = (x.norm(dim=1) > 1.2).long()
    model = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)

    batches = BatchSampler(ActiveBiasSampler(len(x), seed=0), batch_size=128)
    loader = DataLoader(TensorDataset(x, y), batch_sampler=batches, num_workers=2)
    for _ in range(10):
        for inputs, labels in loader:
            losses = torch.nn.functional.cross_entropy(model(inputs), labels, reduction="none")
            optimiser.zero_grad()
            losses.mean().backward()
            optimiser.step()
            batches.update(losses)

    checkpoint = io.BytesIO()
    torch.save({"model": model.state_dict(), "batches": batches.state_dict()}, checkpoint)
    batches.load_state_dict(torch.load(io.BytesIO(checkpoint.getvalue()))["batches"])

    accuracy = (model(x).argmax(1) == y).float().mean()
    boost = batches.sampler.probabilities().max() * len(x)
    print(f"accuracy {accuracy:.3f}; the least settled point is drawn {boost:.1f} times as often")
    assert accuracy > 0.97 and boost > 1.2


if __name__ == "__main__":
    main()
