"""A sampler's draws as batches for a data loader."""

from __future__ import annotations

import io
from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np

from npcurr._bridge import as_reals

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from numpy.typing import ArrayLike

    from npcurr.samplers.rules import Sampler


class BatchSampler:
    """Pass this as the `batch_sampler` of a PyTorch `DataLoader`, and call `update` once a batch.

    A loader with workers draws ahead of the training loop. Batches that were drawn but never
    reported are part of the state, and come first when iteration starts again, so neither a
    checkpoint nor a `break` loses them.

    Args:
        sampler: Any of npcurr's samplers.
        batch_size: Tasks in one rank's batch.
        batches: Batches in one pass; by default enough for as many draws as there are tasks.
        replace: Whether a task may appear twice in a step. With several ranks it never does.
        rank: This process's place in a data-parallel job.
        world_size: The number of processes. Each builds the same sampler with the same seed and
            reports the losses of all ranks, so all draw the same tasks and keep their own shard.
    """

    def __init__(
        self,
        sampler: Sampler,
        batch_size: int,
        *,
        batches: int | None = None,
        replace: bool = True,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if batch_size < 1 or (batches is not None and batches < 1):
            raise ValueError("batch_size and batches must be at least 1")
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, got {rank}")
        self.sampler = sampler
        self._shape = (world_size, batch_size)
        self._rank = rank
        self._replace = replace and world_size == 1
        self._batches = batches or -(-len(sampler) // (world_size * batch_size))
        self._pending: deque[np.ndarray] = deque()
        self._reported_in_pass = 0
        self._reported_since_start = self._is_restored = False

    def __len__(self) -> int:
        return self._batches

    def __iter__(self) -> Iterator[list[int]]:
        # A pass that reported nothing, as in evaluation, would otherwise be repeated for ever.
        if not self._reported_since_start:
            self._pending.clear()
        if not self._is_restored:
            self._reported_in_pass = 0
        self._reported_since_start = self._is_restored = False
        unreported = deque(self._pending)
        for _ in range(self._batches - self._reported_in_pass):
            if unreported:
                step = unreported.popleft()
            else:
                count = self._shape[0] * self._shape[1]
                step = self.sampler.sample(count, replace=self._replace).reshape(self._shape)
                self._pending.append(step)
            yield step[self._rank].tolist()

    def update(self, losses: ArrayLike) -> None:
        """Report the losses of the oldest unreported batch.

        With several ranks, give every rank's losses in the order of the ranks, on every rank.
        """
        self.sampler.update(self._oldest().ravel(), as_reals(losses).ravel())
        self.skip()

    def skip(self) -> None:
        """Pass over the oldest unreported batch, as when its losses were not finite."""
        self._oldest()
        self._pending.popleft()
        self._reported_in_pass = (self._reported_in_pass + 1) % self._batches
        self._reported_since_start = True

    def _oldest(self) -> np.ndarray:
        if not self._pending:
            raise ValueError("no batch is waiting: call update or skip once for each batch")
        return self._pending[0]

    def state_dict(self) -> dict[str, Any]:
        """The sampler, the place in the pass and the unreported batches; the same on every rank.

        The arrays are packed as bytes, which `torch.load` accepts with its safe defaults.
        """
        packed = io.BytesIO()
        pending = np.array(self._pending, np.int64).reshape(-1, *self._shape)
        np.savez(packed, pending=pending, **self.sampler.state_dict())
        return {"arrays": packed.getvalue(), "reported_in_pass": self._reported_in_pass}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        arrays = dict(np.load(io.BytesIO(state["arrays"])))
        pending = arrays.pop("pending")
        if pending.shape[1:] != self._shape:
            raise ValueError(
                f"the saved state is for (world_size, batch_size) {pending.shape[1:]}, "
                f"not {self._shape}"
            )
        self.sampler.load_state_dict(arrays)
        self._pending = deque(pending)
        self._reported_in_pass = state["reported_in_pass"] % self._batches
        self._reported_since_start = self._is_restored = True
