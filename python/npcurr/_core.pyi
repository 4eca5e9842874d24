from collections.abc import Mapping, Sequence
from typing import Any, Self, final, type_check_only

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "ActiveBias",
    "Archive",
    "GeneticAlgorithm",
    "Learnable",
    "Regret",
    "Replay",
    "RunningVariance",
    "Uniform",
    "Weighted",
]

@type_check_only
class _Persistent:
    def __len__(self) -> int: ...
    def save(self) -> dict[str, NDArray[Any]]: ...
    @staticmethod
    def load(state: Mapping[str, NDArray[Any]]) -> Any: ...

@type_check_only
class _Learning(_Persistent):
    def update(self, indices: NDArray[np.int64], values: NDArray[np.float64]) -> None: ...
    def update_if_plain(self, indices: object, values: object) -> bool: ...
    def reset(self, indices: NDArray[np.int64]) -> None: ...

@type_check_only
class _Sampler(_Learning):
    def sample(self, count: int, replace: bool) -> NDArray[np.int64]: ...
    def probabilities(self, indices: NDArray[np.int64] | None) -> NDArray[np.float64]: ...

@final
class RunningVariance(_Learning):
    def __new__(cls, size: int) -> Self: ...
    def merge(self, other: RunningVariance) -> None: ...
    def counts(self) -> NDArray[np.int64]: ...
    def means(self) -> NDArray[np.float64]: ...
    def variances(self) -> NDArray[np.float64]: ...

@final
class Uniform(_Sampler):
    def __new__(cls, size: int, seed: int) -> Self: ...

@final
class Weighted(_Sampler):
    def __new__(cls, weights: NDArray[np.float64], seed: int) -> Self: ...

@final
class ActiveBias(_Sampler):
    def __new__(
        cls, size: int, burn_in: float, epsilon: float | None, max_ratio: float | None, seed: int
    ) -> Self: ...
    def scores(self, indices: NDArray[np.int64]) -> NDArray[np.float64]: ...
    def losses(self) -> RunningVariance: ...

@final
class Learnable(_Sampler):
    def __new__(cls, size: int, ceiling: float | None, doubt: bool | None, seed: int) -> Self: ...
    def loss_weights(self, indices: NDArray[np.int64]) -> NDArray[np.float64]: ...
    def loss_weights_if_plain(self, indices: object) -> NDArray[np.float64] | None: ...
    def trust(self) -> NDArray[np.float64]: ...
    def suspicion(self) -> NDArray[np.float64]: ...

@final
class Regret(_Sampler):
    def __new__(
        cls,
        floors: NDArray[np.float64],
        ceilings: NDArray[np.float64],
        margin: float,
        focus: float,
        hedge: float,
        max_ratio: float,
        seed: int,
    ) -> Self: ...
    def replace(
        self, indices: NDArray[np.int64], floors: NDArray[np.float64], ceilings: NDArray[np.float64]
    ) -> None: ...
    def standings(self) -> list[NDArray[np.float64]]: ...

@final
class Replay(_Sampler):
    def __new__(
        cls, size: int, temperature: float, staleness: float, rerank_every: int, seed: int
    ) -> Self: ...

@final
class GeneticAlgorithm(_Persistent):
    def __new__(
        cls,
        genes: Sequence[tuple[float, float, bool, bool]],
        population: int,
        elite: float,
        mutation_rate: float,
        mutation_scale: float,
        selection: str,
        tournament_size: int,
        seed: int,
    ) -> Self: ...
    def generation(self) -> int: ...
    def ask(self) -> NDArray[np.float64]: ...
    def tell(self, fitness: NDArray[np.float64]) -> None: ...
    def select(self, fitness: NDArray[np.float64], count: int) -> NDArray[np.int64]: ...

@final
class Archive(_Persistent):
    def __new__(
        cls,
        genes: Sequence[tuple[float, float, bool, bool]],
        population: int,
        mutation_rate: float,
        mutation_scale: float,
        selection: str,
        tournament_size: int,
        seed: int,
    ) -> Self: ...
    def genomes(self) -> NDArray[np.float64]: ...
    def breed(self, fitness: NDArray[np.float64], count: int) -> NDArray[np.float64]: ...
    def admit(
        self,
        fitness: NDArray[np.float64],
        candidates: NDArray[np.float64],
        theirs: NDArray[np.float64],
    ) -> NDArray[np.float64]: ...
