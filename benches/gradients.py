"""What each hand-written gradient saves: the training step with it, and with JAX's own.

python benches/gradients.py
"""

from unittest import mock

from threadpoolctl import threadpool_limits

from npcurr.models import attention, layers
from npcurr.training import step
from step import BLOCK, block
from timing import seconds_each

GRADIENTS = {"_affine": layers, "_normalise": layers, "_attend": attention}


def without(name: str, **options: object) -> object:
    step.shared.cache_clear()
    with mock.patch.object(GRADIENTS[name], name, getattr(GRADIENTS[name], name).fun):
        return block(**options)


for options, names in [
    ({"preset": "mihai2024"}, ["_affine", "_normalise"]),
    ({"model": "tnp"}, ["_attend"]),
]:
    cases = {"": block(**options)} | {name: without(name, **options) for name in names}
    with threadpool_limits(1):
        times = seconds_each(cases, rounds=10, least_seconds=0.3)
    for name in names:
        print(
            f"{options}: {times[''] / BLOCK * 1e3:.1f} ms a step, and "
            f"{times[name] / times['']:.2f} times that without {name}",
            flush=True,
        )
