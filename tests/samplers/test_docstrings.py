import doctest

import pytest

from npcurr import genetic, samplers


@pytest.mark.parametrize(
    "module", [genetic, samplers, samplers.batches, samplers.rules, samplers.statistics]
)
def test_the_examples_in_docstrings_run(module):
    results = doctest.testmod(module)
    assert results.attempted and not results.failed
