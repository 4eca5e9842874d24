"""What each hand-written gradient saves: the training step with it, and with JAX's own.

python benches/gradients.py
"""

from unittest import mock

from threadpoolctl import threadpool_limits

from npcurr.models import attention, layers
from npcurr.training import step
from step import BLOCK, block
from timing import seconds_each

CASES = [
    ({"preset": "mihai2024"}, layers, "_affine", layers._affine_by_hand),
    ({"preset": "mihai2024"}, layers, "_normalise", layers._normalise_by_hand),
    ({"model": "tnp"}, attention, "_attend", attention._attend_by_hand),
]

for options, module, name, by_hand in CASES:
    steps = {}
    for label, function in [("by hand", by_hand), ("JAX's", by_hand.fun)]:
        step.shared.cache_clear()
        with mock.patch.object(module, name, function):
            steps[label] = block(**options)
    with threadpool_limits(1):
        times = seconds_each(steps, rounds=10, least_seconds=0.3)
    print(name, options, {label: f"{spent / BLOCK * 1e3:.1f} ms" for label, spent in times.items()})
