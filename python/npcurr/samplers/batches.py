"""A sampler's draws as batches for a data loader."""

from __future__ import annotations

import io
import sys
from collections import Counter, deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from npcurr._bridge import as_indices, as_reals
from npcurr.arithmetic import ceil_divide

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import ArrayLike

    from npcurr.samplers.rules import Sampler

_NAME_THE_EXAMPLES = "wrap the dataset in Indexed and call update(losses, indices)"


class Indexed:
    """A dataset whose examples carry their index, so that no loader can part the two.

    >>> Indexed(["a", "b"])[1], Indexed([{"text": "a"}])[0]
    ((1, 'b'), {'text': 'a', 'index': 0})

    Args:
        dataset: Anything with a length that takes an index.
        key: Where an example that is a mapping gets its index. Any other becomes a pair.
    """

    def __init__(self, dataset: Any, key: str = "index") -> None:
        self.dataset, self.key = dataset, key

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        example = self.dataset[index]
        if not isinstance(example, Mapping):
            return index, example
        if self.key in example:
            raise ValueError(f"the examples already have {self.key!r}: give Indexed another key")
        return {**example, self.key: index}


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
        self._batches = batches or ceil_divide(len(sampler), world_size * batch_size)
        self._pending: deque[np.ndarray] = deque()
        self._reported_in_pass = 0
        self._reported_since_start = self._is_restored = False

    # Why the order of the reports cannot be relied on, and how far ahead the loader drew at first.
    _disorder: str | None = None
    _first_backlog: int | None = None

    def __len__(self) -> int:
        return self._batches

    def __iter__(self) -> Iterator[list[int]]:
        return _Pass(self, follows_loader=True)

    def stateless(self) -> _Stateless:
        """These batches, for a loader that would otherwise save all their state at every batch.

        torchdata's `StatefulDataLoader` does. Save and load `state_dict` beside the loader's.
        """
        return _Stateless(self)

    def _draw_pass(self) -> Iterator[list[int]]:
        # Frameworks begin a pass and drop it, so a restored place holds until one is used.
        if not self._is_restored:
            self._reported_in_pass = 0
            # A pass that reported nothing, as in evaluation, would otherwise be repeated for ever.
            if not self._reported_since_start:
                self._pending.clear()
        self._reported_since_start = False
        unreported = deque(self._pending)
        for _ in range(self._batches - self._reported_in_pass):
            if unreported:
                step = unreported.popleft()
            else:
                count = self._shape[0] * self._shape[1]
                step = self.sampler.sample(count, replace=self._replace).reshape(self._shape)
                self._pending.append(step)
            yield step[self._rank].tolist()
        self._is_restored = False

    def update(self, losses: ArrayLike, indices: ArrayLike | None = None) -> None:
        """Report losses. With several ranks, every rank gives those of all ranks.

        Args:
            losses: One for each example, unweighted.
            indices: The examples', for one or more whole batches, in any order. Without them
                the losses are those of the oldest unreported batch, in the order of the ranks.
        """
        places = self._places_of(indices)
        indices = self._pending[0] if indices is None else as_indices(indices)
        self.sampler.update(indices.ravel(), as_reals(losses).ravel())
        self._retire(places)

    def skip(self, indices: ArrayLike | None = None) -> None:
        """Pass over the batches that `update` would take, as when their losses were not finite."""
        self._retire(self._places_of(indices))

    def _places_of(self, indices: ArrayLike | None) -> list[int]:
        """Which of the pending steps a report is on."""
        if indices is None:
            self._check_order()
            return [0]
        indices, (ranks, batch_size) = as_indices(indices), self._shape
        if indices.size % batch_size:
            raise ValueError(
                f"got {indices.size} indices, which is not whole batches of {batch_size}"
            )
        unclaimed = Counter(map(_contents, indices.reshape(-1, batch_size)))
        places = []
        for place, step in enumerate(self._pending):
            shards = [_contents(shard) for shard in step]
            if all(unclaimed[shard] > 0 for shard in shards):
                unclaimed.subtract(shards)
                places.append(place)
        if ranks > 1 and unclaimed.total():
            raise ValueError(
                f"these indices are not the batches of all {ranks} ranks at one step: gather them "
                "from every rank, and leave world_size at 1 if the framework shards the batches"
            )
        return places

    def _check_order(self) -> None:
        backlog = len(self._pending)
        if not backlog:
            raise ValueError("no batch is waiting: call update or skip once for each batch")
        if self._disorder:
            raise ValueError(f"{self._disorder}, so order cannot pair losses: {_NAME_THE_EXAMPLES}")
        self._first_backlog = self._first_backlog or backlog
        # A loader draws a fixed number ahead, so a backlog grows only if reports are missing.
        if backlog > 2 * self._first_backlog + 16:
            raise ValueError(
                f"{backlog} batches are waiting for losses, so some were never reported: call "
                f"update or skip once for each batch, or {_NAME_THE_EXAMPLES}"
            )

    def _retire(self, places: list[int]) -> None:
        for place in reversed(places):
            del self._pending[place]
        self._reported_in_pass = (self._reported_in_pass + len(places)) % self._batches
        self._reported_since_start |= bool(places)
        self._is_restored = False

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
        self._pending, self._first_backlog = deque(pending), None
        self._reported_in_pass = state["reported_in_pass"] % self._batches
        self._reported_since_start = self._is_restored = True


def _contents(batch: np.ndarray) -> bytes:
    """In any order, since a collate function may sort a batch by length."""
    return np.sort(batch).tobytes()


class _Pass:
    """One pass, with the state methods that `StatefulDataLoader` looks for."""

    def __init__(self, source: BatchSampler, *, follows_loader: bool) -> None:
        self._source, self._follows_loader = source, follows_loader
        self._batches, self._has_begun = source._draw_pass(), False

    def __iter__(self) -> _Pass:
        return self

    def __next__(self) -> list[int]:
        if not self._has_begun:
            # Loaders tell a batch sampler nothing, so only the caller shows where batches go.
            caller = sys._getframe(1).f_locals.get("self")
            self._source._disorder = _disorder_of(caller)
            self._source._first_backlog, self._has_begun = None, True
        return next(self._batches)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        # The loader saved the batches' state as it drew ahead, and has since handed those out.
        if self._follows_loader:
            self._source._retire(list(range(len(self._source._pending))))
            self._source._is_restored = True


def _disorder_of(caller: object) -> str | None:
    """Accelerate shards and skips with wrappers that iterate over their `batch_sampler`."""
    attributes = getattr(caller, "__dict__", {})
    if "batch_sampler" in attributes and {"num_processes", "skip_batches"} & set(attributes):
        return f"{type(caller).__name__} leaves batches out"
    return "the loader has in_order=False" if attributes.get("_in_order") is False else None


class _Stateless:
    def __init__(self, source: BatchSampler) -> None:
        self._source = source

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> _Pass:
        return _Pass(self._source, follows_loader=False)
