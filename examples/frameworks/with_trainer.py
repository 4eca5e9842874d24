"""LearnableSampler under Hugging Face's Trainer and Accelerate. Run it with python or torchrun."""

import tempfile
from pathlib import Path

import torch
from noisy_points import dataset, new_model, share_found
from torch.utils.data import DataLoader
from transformers import Trainer, TrainerCallback, TrainingArguments

from npcurr.samplers import BatchSampler, Indexed, LearnableSampler


class SamplingTrainer(Trainer):
    def __init__(self, batches: BatchSampler, **options) -> None:
        super().__init__(**options)
        self.batches = batches
        self.add_callback(SaveBatches(batches))

    def get_train_dataloader(self) -> DataLoader:
        data, collate = Indexed(self.train_dataset), self.data_collator
        loader = DataLoader(data, batch_sampler=self.batches, collate_fn=collate, num_workers=2)
        return self.accelerator.prepare(loader)  # deals the batches out to the processes

    def get_resumed_dataloader(self, dataloader: DataLoader, num_batches: int) -> DataLoader:
        return dataloader  # the batches' own state holds their place

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        logits = model(inputs["x"])
        losses = torch.nn.functional.cross_entropy(logits, inputs["labels"], reduction="none")
        if model.training:
            weights = losses.new_tensor(self.batches.sampler.loss_weights(inputs["index"]))
            self.batches.update(*self.accelerator.gather((losses.detach(), inputs["index"])))
            losses = weights * losses
        return (losses.mean(), {"logits": logits}) if return_outputs else losses.mean()


class SaveBatches(TrainerCallback):
    def __init__(self, batches: BatchSampler) -> None:
        self.batches = batches

    def on_save(self, args, state, control, **_) -> None:
        if args.should_save:
            torch.save(self.batches.state_dict(), self.file(args, state))

    def on_train_begin(self, args, state, control, **_) -> None:
        if state.global_step:
            self.batches.load_state_dict(torch.load(self.file(args, state)))

    def file(self, args, state) -> Path:
        return Path(args.output_dir, f"checkpoint-{state.global_step}", "batches.pt")


def train(folder: Path, resume_from_step: int | None = None) -> LearnableSampler:
    sampler = LearnableSampler(len(dataset), seed=0)
    arguments = TrainingArguments(
        str(folder),
        max_steps=80,
        save_steps=25,
        learning_rate=2e-2,
        gradient_accumulation_steps=2,
        use_cpu=not torch.cuda.is_available(),
        report_to="none",
        disable_tqdm=True,
    )
    batches = BatchSampler(sampler, 64)  # no rank or world_size: Accelerate shards
    trainer = SamplingTrainer(batches, model=new_model(), args=arguments, train_dataset=dataset)
    trainer.train(resume_from_step and str(folder / f"checkpoint-{resume_from_step}"))
    return sampler


if __name__ == "__main__":
    sampler = train(Path(tempfile.mkdtemp()))
    print(f"found {share_found(sampler.suspicion()):.0%} of the wrong labels")
