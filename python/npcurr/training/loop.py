"""The one training loop. Whatever watches, records or saves a run is a callback."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from npcurr.errors import InputError

if TYPE_CHECKING:
    from npcurr.inference.predictor import Predictor
    from npcurr.training.trainer import Trainer


class TrainingState:
    """What a callback is shown of a run."""

    def __init__(self, trainer: Trainer, as_model: Callable[[Predictor, Trainer], Any]) -> None:
        self.trainer, self._as_model = trainer, as_model

    def __repr__(self) -> str:
        return f"TrainingState(step {self.step} of {self.steps}, loss {self.loss:.4g})"

    @property
    def step(self) -> int:
        """How many steps have been taken."""
        return self.trainer.step

    @property
    def steps(self) -> int:
        """How many are planned."""
        return self.trainer.budget.steps

    @property
    def loss(self) -> float:
        """The mean training loss of the latest block that is known, in nats."""
        return self.trainer.loss

    @property
    def finished(self) -> bool:
        return self.trainer.finished

    @property
    def model(self) -> Any:
        """The `TrainedModel` as it is now. Asking waits for the device."""
        return self._as_model(self.trainer.predictor(), self.trainer)

    def stop(self) -> None:
        """End training after this block. The run then finishes as usual."""
        if not self.step:
            raise InputError("training can be stopped after a block, but not before the first")
        self.trainer.stop()


class Callback:
    """Override what you need. A plain function of the state stands for `on_block`.

    A callback that is a context manager is entered before training, and left however that ends.
    """

    def on_start(self, state: TrainingState) -> None:
        """Before the first block, or when a run resumes, before the next."""

    def on_block(self, state: TrainingState) -> None:
        """After each block of steps."""

    def on_end(self, state: TrainingState) -> None:
        """After the last block."""


def check_callbacks(callbacks: Any) -> None:
    if not isinstance(callbacks, list | tuple) or not all(
        isinstance(one, Callback) or (callable(one) and not isinstance(one, type))
        for one in callbacks
    ):
        raise InputError(
            "callbacks must be a list of functions of the state, or of Callback objects"
        )


def run(
    state: TrainingState, callbacks: Sequence[Callback | Callable[[TrainingState], Any]]
) -> None:
    """Trains to the end. Callbacks are called in their order."""
    from threadpoolctl import threadpool_limits

    hooked = [callback for callback in callbacks if isinstance(callback, Callback)]
    # Idle BLAS threads spin, and would take the cores from JAX.
    with threadpool_limits(1), contextlib.ExitStack() as entered:
        for callback in hooked:
            if isinstance(callback, contextlib.AbstractContextManager):
                entered.enter_context(callback)
            callback.on_start(state)
        while not state.finished:
            state.trainer.advance()
            for one in callbacks:
                (one.on_block if isinstance(one, Callback) else one)(state)
        for callback in hooked:
            callback.on_end(state)
