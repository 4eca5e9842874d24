"""LearnableSampler under Lightning. Run it with python, or with torchrun for several processes."""

import os
import tempfile
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from noisy_points import dataset, new_model, share_found
from torch.utils.data import DataLoader

from npcurr.samplers import BatchSampler, Indexed, LearnableSampler


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.model, self.sampler = new_model(), LearnableSampler(len(dataset), seed=0)

    def setup(self, stage: str) -> None:
        ranks = {"rank": self.global_rank, "world_size": self.trainer.world_size}
        self.batches = BatchSampler(self.sampler, 64, **ranks)

    def train_dataloader(self) -> DataLoader:
        return DataLoader(Indexed(dataset), batch_sampler=self.batches, num_workers=2)

    def training_step(self, batch: dict) -> torch.Tensor:
        logits, indices = self.model(batch["x"]), batch["index"]
        losses = torch.nn.functional.cross_entropy(logits, batch["labels"], reduction="none")
        weights = losses.new_tensor(self.sampler.loss_weights(indices))
        self.batches.update(self.all_gather(losses), self.all_gather(indices))
        return (weights * losses).mean()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 1e-2)

    def on_save_checkpoint(self, checkpoint: dict) -> None:
        checkpoint["batches"] = self.batches.state_dict()

    def on_load_checkpoint(self, checkpoint: dict) -> None:
        self.batches.load_state_dict(checkpoint["batches"])


def train(folder: Path, resume_from_step: int | None = None) -> LearnableSampler:
    classifier = Classifier()
    lightning.Trainer(
        devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        use_distributed_sampler=False,  # BatchSampler shards
        max_steps=80,
        accumulate_grad_batches=2,
        callbacks=ModelCheckpoint(folder, "{step}", every_n_train_steps=25, save_top_k=-1),
        logger=False,
        enable_progress_bar=False,
    ).fit(classifier, ckpt_path=resume_from_step and folder / f"step={resume_from_step}.ckpt")
    return classifier.sampler


if __name__ == "__main__":
    sampler = train(Path(tempfile.mkdtemp()))
    print(f"found {share_found(sampler.suspicion()):.0%} of the wrong labels")
