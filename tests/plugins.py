"""Parts as users might write them, sound and not."""

import contextlib
import os
import signal
import time
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from npcurr.curricula.protocols import Renewal
from npcurr.models import Output
from npcurr.samplers import ActiveBiasSampler, UniformSampler
from npcurr.tasks import Family, Gene


class Spy(UniformSampler):
    def __init__(self, size, seed):
        super().__init__(size, seed=seed)
        self.calls = []

    def sample(self, count):
        self.calls.append(("sample", super().sample(count)))
        return self.calls[-1][1]

    def update(self, slots, losses):
        self.calls.append(("update", slots, losses))

    def reset(self, slots):
        self.calls.append(("reset", slots))


class PastTheEnd(UniformSampler):
    def sample(self, count):
        return np.full(count, len(self))


class Unsaved:
    def sample(self, count):
        return np.zeros(count, int)


class Interrupting(ActiveBiasSampler):
    """Presses Ctrl-C after the number of blocks that the test sets."""

    countdown = -1

    def sample(self, count):
        Interrupting.countdown -= 1
        if Interrupting.countdown == 0:
            signal.raise_signal(signal.SIGINT)
        return super().sample(count)


class DiesWhileSaving(ActiveBiasSampler):
    """With DIE_AFTER set, kills the process half way through writing a checkpoint."""

    def state_dict(self):
        state = super().state_dict()
        if state["reported"] > int(os.environ.get("DIE_AFTER", 10**9)):
            state["cap"] = _Fatal()
        return state


class _Fatal:
    def __array__(self, *_, **__):
        os.kill(os.getpid(), signal.SIGKILL)


class Crashing(UniformSampler):
    def __init__(self, size, seed):
        os.kill(os.getpid(), signal.SIGKILL)


class Lingering(UniformSampler):
    """Uniform. The first run to get half way creates the file LINGER with its process id, and
    then waits until the file is gone."""

    blocks = 0

    def sample(self, count):
        self.blocks += 1
        if "LINGER" in os.environ and self.blocks == 5:
            marker = Path(os.environ["LINGER"])
            with contextlib.suppress(FileExistsError):
                marker.with_suffix(".claimed").touch(exist_ok=False)
                marker.with_suffix(".new").write_text(str(os.getpid()))
                marker.with_suffix(".new").rename(marker)
                while marker.exists():
                    time.sleep(0.02)
        return super().sample(count)


class Faulty:
    """Weights of zero in the first quarter of a run, and NaN in the last."""

    def init(self, key, tasks):
        return jnp.zeros((), jnp.int32)

    def weigh(self, state, tasks, progress):
        return jnp.full(
            len(tasks.x), jnp.where(progress < 0.25, 0, jnp.where(progress < 0.75, 3, jnp.nan))
        )

    def learn(self, state, tasks, outcome):
        return state + 1

    def __eq__(self, other):
        return isinstance(other, Faulty)

    def __hash__(self):
        return 0


class OneSlope:
    """Keeps putting a slope into the first slot, and counts its rounds."""

    def __init__(self, task_set, size, seed):
        self.genome, self.rounds = np.full((1, len(task_set.genes)), 0.6), 0

    def renew(self, step, fitness):
        self.rounds += 1
        return Renewal(np.array([0]), self.genome, {"round": self.rounds})

    def state_dict(self):
        return {"rounds": self.rounds}

    def load_state_dict(self, state):
        self.rounds = state["rounds"]


class ContextMean(nn.Module):
    latent_width = 0

    @nn.compact
    def __call__(self, tasks, noise, training):
        count = tasks.context_mask.sum(1, keepdims=True).clip(1)
        given = jnp.where(tasks.context_mask, tasks.context_of(tasks.y), 0)
        mean = given.sum(1, keepdims=True) / count
        std = jnp.exp(self.param("log_std", nn.initializers.zeros, ()))
        ones = jnp.ones((1, *tasks.target_mask.shape))
        return Output(ones * mean, ones * std)


def _planes(genes, x, rng):
    return 1e9 + np.concatenate([x @ genes[:, :, None], x[..., :1]], -1)


PLANES = Family("planes", [Gene("a", -1, 1), Gene("b", -1, 1)], _planes, x_width=2)
