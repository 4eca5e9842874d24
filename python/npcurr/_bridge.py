"""What every wrapper of a Rust object needs: its arguments as flat arrays, and its saved state."""

from __future__ import annotations

import operator
import os
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike, NDArray

STATE_FORMAT = 1
_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)


def as_indices(indices: ArrayLike) -> NDArray[np.int64]:
    """A fresh C-ordered copy, which Rust can read whatever the original's layout."""
    array = np.asarray(indices.cpu() if hasattr(indices, "cpu") else indices)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"indices must be integers, got {array.dtype}")
    return array.astype(_INT64, "C")


def as_reals(values: ArrayLike) -> NDArray[np.float64]:
    # A PyTorch loss may need a gradient, lie on a GPU or be bfloat16; NumPy takes none of those.
    array = np.asarray(values.detach().cpu().double() if hasattr(values, "detach") else values)
    # bfloat16 is of kind "V".
    if array.dtype.kind not in "fiubV":
        raise TypeError(f"values must be real numbers, got {array.dtype}")
    return array.astype(_FLOAT64, "C")


def as_vector(name: str, values: ArrayLike) -> NDArray[np.float64]:
    array = as_reals(values)
    if array.squeeze().ndim > 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {array.shape}")
    return array.ravel()


def as_count(name: str, count: int) -> int:
    if not 0 <= operator.index(count) < 2**64:
        raise ValueError(f"{name} must be a whole number from 0 to 2^64 - 1, got {count}")
    return count


def as_seed(seed: int | None) -> int:
    return int.from_bytes(os.urandom(8)) if seed is None else as_count("seed", seed)


class Persistent:
    """A wrapper whose state survives `state_dict`, pickle and `copy.deepcopy`."""

    _core_type: ClassVar[Any]
    _core: Any

    def __len__(self) -> int:
        return len(self._core)

    def state_dict(self) -> dict[str, Any]:
        """Everything needed to continue the same stream, settings included.

        The values are new NumPy arrays, so `np.savez(path, **state)` stores them without pickle.
        """
        header = {"kind": np.array(self._core_type.__name__), "format": np.array(STATE_FORMAT)}
        return header | self._core.save()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state`, which must be of this class and size. It is copied."""
        core = self._load(state)
        if len(core) != len(self):
            raise ValueError(f"the saved state is of size {len(core)}, but this has {len(self)}")
        self._core = core

    def _load(self, state: Mapping[str, Any]) -> Any:
        kind, expected = str(state.get("kind")), self._core_type.__name__
        if kind != expected:
            raise ValueError(f"the saved state is of kind {kind}, not {expected}")
        if state.get("format") != STATE_FORMAT:
            raise ValueError(
                f"the saved state has format {state.get('format')}, but this version of npcurr "
                f"reads format {STATE_FORMAT}"
            )
        return self._core_type.load({name: np.array(state[name]) for name in state})

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_core": Persistent.state_dict(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _core=self._load(state["_core"]))
