"""How every program that runs a model is compiled."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any, Generic, Literal, TypeVar

import jax

Part = TypeVar("Part")
_A_YEAR = 365 * 24 * 3600
_OPTIONS: dict[str, dict[str, Any]] = {
    # By default XLA aborts the process when one CPU device waits 40 s for another, which a
    # suspended process or a sleeping laptop brings about.
    "cpu": {
        "xla_cpu_collective_call_terminate_timeout_seconds": _A_YEAR,
        "xla_cpu_collective_call_warn_stuck_seconds": _A_YEAR // 2,
        "xla_cpu_collective_timeout_seconds": _A_YEAR,
    },
    "gpu": {
        # A run repeats bit for bit, and compiles without timing a choice of kernels.
        "xla_gpu_deterministic_ops": True,
        # The kernels are tiny: a loop of them is one CUDA graph, whose branches run side by side.
        "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,WHILE",
        "xla_gpu_graph_min_graph_size": 1,
        "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
    },
}
_LESS_EFFORT = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
"""The older code generator of JAX 0.10 takes half as long, for code that is a seventh slower."""
_EFFORTS: dict[str, dict[str, Any]] = {
    "full": {},
    "less": _LESS_EFFORT,
    "least": _LESS_EFFORT | {"xla_backend_optimization_level": 0},
}
Effort = Literal["full", "less", "least"]


def compiled(function: Callable[..., Any], effort: Effort = "less", **arguments: Any) -> Any:
    """`jax.jit` for the backend at hand, which this starts.

    The compiler's full effort pays only for a program that runs for minutes, and the least suits
    one that runs for an instant. Products keep all of float32: a GPU's default of 10 bits is too
    coarse for attention's narrow windows, and for a nearly singular covariance.
    """
    options = _OPTIONS.get(jax.default_backend(), {}) | _EFFORTS[effort]
    precise = jax.default_matmul_precision("highest")(function)
    return jax.jit(precise, compiler_options=options, **arguments)


@contextlib.contextmanager
def float32_only() -> Iterator[None]:
    """Whatever the caller's program has told JAX. It holds for one thread, and also decorates."""
    with jax.enable_x64(False):
        yield


class ByValue(Generic[Part]):
    """Lets a user's part be the key of a compiled program, though it be unhashable or mutable."""

    def __init__(self, part: Part) -> None:
        self.part = copy.deepcopy(part)

    def __hash__(self) -> int:
        return hash(type(self.part))

    def __eq__(self, other: Any) -> bool:
        # Comparing dataclasses that hold arrays raises a ValueError.
        with contextlib.suppress(ValueError):
            return bool(self.part == other.part)
        return False
