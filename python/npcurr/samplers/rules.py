"""The samplers. Each is one rule for turning reported values into probabilities."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from npcurr import _core
from npcurr._bridge import as_count, as_indices, as_seed, as_vector
from npcurr.samplers.statistics import PerTask, RunningVariance

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Sampler(PerTask):
    """The interface that all samplers share. A seed fixes the stream; `None` takes a random one."""

    def sample(self, count: int, *, replace: bool = True) -> NDArray[np.int64]:
        """Draw `count` tasks, in O(log n) each.

        Without replacement, each draw follows the probabilities of the tasks not yet drawn.
        """
        try:
            return self._core.sample(count, replace)
        except OverflowError:
            as_count("count", count)
            raise

    def probabilities(self, indices: ArrayLike | None = None) -> NDArray[np.float64]:
        """The chance of each task, or of each of `indices`, at the next draw."""
        if indices is None:
            return self._core.probabilities(None)
        indices = as_indices(indices)
        return self._core.probabilities(indices.ravel()).reshape(indices.shape)


class UniformSampler(Sampler):
    """Shuffled epochs: every task once, then again in a new order. Losses change nothing.

    Args:
        size: The number of tasks.
        seed: Fixes the draws.
    """

    _core_type = _core.Uniform

    def __init__(self, size: int, *, seed: int | None = None) -> None:
        self._core = _core.Uniform(as_count("size", size), as_seed(seed))


class WeightedSampler(Sampler):
    """Draws in proportion to weights. `update` sets them, and `reset` sets them to zero.

    >>> WeightedSampler([1, 0, 3], seed=0).probabilities()
    array([0.25, 0.  , 0.75])
    """

    _core_type = _core.Weighted

    def __init__(self, weights: ArrayLike, *, seed: int | None = None) -> None:
        if np.ndim(weights) == 0:
            raise ValueError("WeightedSampler takes one weight for each task, not a single number")
        self._core = _core.Weighted(as_vector("weights", weights), as_seed(seed))


class LearnableSampler(Sampler):
    """Draws what is learnt less often, and stops learning from labels that look wrong.

    It needs only each example's loss, on any scale.

    >>> sampler = LearnableSampler(1000, seed=0)
    >>> indices = sampler.sample(128)
    >>> weights = sampler.loss_weights(indices)  # multiply the losses by these
    >>> sampler.update(indices, [0.5] * 128)  # unweighted

    Args:
        size: The number of examples.
        ceiling: The loss of a model that knows nothing, such as ln K for K classes. Only losses
            near or above it are doubted. By default it is taken from the first losses reported;
            give it if the model is already trained, or starts far worse than that.
        doubt: `None` doubts only on evidence of wrong labels. `True` says that there are some, and
            drops the checks that protect classes not yet learnt. `False` trusts every label.
        seed: Fixes the stream.
    """

    _core_type = _core.Learnable
    _core: _core.Learnable

    def __init__(
        self,
        size: int,
        *,
        ceiling: float | None = None,
        doubt: bool | None = None,
        seed: int | None = None,
    ) -> None:
        self._core = _core.Learnable(as_count("size", size), ceiling, doubt, as_seed(seed))

    def loss_weights(self, indices: ArrayLike) -> NDArray[np.float64]:
        """What to multiply the losses of `indices` by. The mean over draws is 1.

        The weight is 0 for a doubted example, and makes up for the rarer draws of a learnt one.
        """
        if (weights := self._core.loss_weights_if_plain(indices)) is not None:
            return weights
        indices = as_indices(indices)
        return self._core.loss_weights(indices.ravel()).reshape(indices.shape)

    def suspicion(self) -> NDArray[np.float64]:
        """Each example's loss averaged over all of training: highest for likely wrong labels."""
        return self._core.suspicion()

    def trust(self) -> NDArray[np.float64]:
        """For each example, from 1 if it is learnt from in full to 0 if it is only re-checked."""
        return self._core.trust()


class ActiveBiasSampler(Sampler):
    """Favours tasks whose loss varies: P ∝ √(v + v²/(c − 1)) + ε, for c losses of variance v.

    Args:
        size: The number of tasks.
        burn_in: Draws are shuffled epochs until `burn_in * size` losses have been reported.
        epsilon: ε. `None` makes the sampler free of the loss's scale: ε is the mean score, and
            losses are measured in units of the median task's standard deviation.
        max_ratio: No task is ever more than this many times as likely as under uniform draws.
            `None` lifts the bound, and one outlying loss can then capture the sampler.
        seed: Fixes the draws.
    """

    _core_type = _core.ActiveBias
    _core: _core.ActiveBias

    def __init__(
        self,
        size: int,
        *,
        burn_in: float = 2,
        epsilon: float | None = None,
        max_ratio: float | None = 10,
        seed: int | None = None,
    ) -> None:
        size = as_count("size", size)
        self._core = _core.ActiveBias(size, burn_in, epsilon, max_ratio, as_seed(seed))

    def scores(self, indices: ArrayLike | None = None) -> NDArray[np.float64]:
        """The score of each task, or of each of `indices`, before the cap and ε."""
        indices = np.arange(len(self)) if indices is None else as_indices(indices)
        return self._core.scores(indices.ravel()).reshape(indices.shape)

    def loss_weights(self, indices: ArrayLike) -> NDArray[np.float64]:
        """Active Bias as weights, for batches drawn uniformly. Their mean over all tasks is 1."""
        return self.probabilities(indices) * len(self)

    def statistics(self) -> RunningVariance:
        """A copy of the counts, means and variances of the losses."""
        store = RunningVariance.__new__(RunningVariance)
        store._core = self._core.losses()
        return store


class ReplaySampler(Sampler):
    """Prioritised replay: P = (1 − ρ)·P_rank + ρ·P_stale.

    P_rank ∝ rank^(−1/β) of a task's last loss, highest first; tasks with no loss yet come before
    all others, and ties share equally. P_stale ∝ the losses reported since the task's own.

    Args:
        size: The number of tasks.
        temperature: β. Lower values favour the first ranks more.
        staleness: ρ.
        rerank_every: Ranks are recomputed, in O(n log n), after this many losses; by default a
            quarter of `size`. `probabilities` reports the ranks in use.
        seed: Fixes the draws.
    """

    _core_type = _core.Replay

    def __init__(
        self,
        size: int,
        *,
        temperature: float = 2.0,
        staleness: float = 0.1,
        rerank_every: int | None = None,
        seed: int | None = None,
    ) -> None:
        size = as_count("size", size)
        interval = max(1, size // 4) if rerank_every is None else rerank_every
        self._core = _core.Replay(
            size, temperature, staleness, as_count("rerank_every", interval), as_seed(seed)
        )


class RegretSampler(Sampler):
    """Favours tasks with much left to learn: P ∝ ((loss − floor) / (ceiling − floor))⁴, up to 1.

    The other draws sweep evenly, mostly over the tasks whose floor lies well below their ceiling.
    That leaves out noise and constants before they are ever drawn.

    >>> sampler = RegretSampler([0.0, 0.0, 2.0], seed=0)
    >>> sampler.update([0, 1, 2], [2.0, 0.0, 2.0])
    >>> sampler.probabilities().round(2)
    array([0.58, 0.21, 0.21])

    Args:
        floors: For each task, the lowest loss that could be reached on it.
        ceilings: For each task, the loss of a trivial prediction, which also stands in for its
            loss until it has one. By default, or where infinite, four margins above the floor.
        margin: The gap between floor and ceiling from which a task counts as wholly learnable.
            The default suits log-likelihoods in nats.
        focus: The most of the draws that follow the regrets. Fewer do while most regrets are
            large, and again as they vanish.
        hedge: The share of the draws kept for tasks whose floor is at or over their ceiling. Wrong
            labels are such tasks, and are memorised if drawn. A model that should know noise when
            it meets it, as a Neural Process should, does well with 0.25.
        max_ratio: No task is ever more than this many times as likely as under uniform draws.
    """

    _core_type = _core.Regret
    _core: _core.Regret

    def __init__(
        self,
        floors: ArrayLike,
        ceilings: ArrayLike | None = None,
        *,
        margin: float = 0.75,
        focus: float = 0.4,
        hedge: float = 0.0,
        max_ratio: float = 40,
        seed: int | None = None,
    ) -> None:
        if np.ndim(floors) == 0:
            raise ValueError("RegretSampler takes one floor for each task, not a single number")
        self._core = _core.Regret(
            *_limits(floors, ceilings), margin, focus, hedge, max_ratio, as_seed(seed)
        )

    def replace(
        self, indices: ArrayLike, floors: ArrayLike, ceilings: ArrayLike | None = None
    ) -> None:
        """New tasks take these places. `reset` forgets the losses, but keeps the floors."""
        self._core.replace(as_indices(indices).ravel(), *_limits(floors, ceilings))

    def standings(self) -> list[NDArray[np.float64]]:
        """The tasks' floors, ceilings and last losses."""
        return self._core.standings()


def _limits(floors: ArrayLike, ceilings: ArrayLike | None) -> tuple[NDArray, NDArray]:
    floors = as_vector("floors", floors)
    unknown = np.full(len(floors), np.inf)
    return floors, unknown if ceilings is None else as_vector("ceilings", ceilings)
