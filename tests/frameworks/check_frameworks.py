"""The samplers under other people's loaders and trainers, which the `frameworks` extra installs.

Plain `pytest` does not collect this file; .ci/run names it.
"""

import copy
import itertools
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from accelerate.data_loader import prepare_data_loader, skip_first_batches
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from npcurr.samplers import ActiveBiasSampler, BatchSampler

EXAMPLES = ["with_stateful_loader", "with_trainer", "with_lightning"]
HERE = Path(__file__).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module", params=[1, 2])
def trained(request, tmp_path_factory):
    """All examples share one launch, since the imports take longer than the training."""
    ranks, folder = request.param, tmp_path_factory.mktemp("examples")
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    environment = os.environ | {
        "PYTHONPATH": str(HERE.parents[1] / "examples" / "frameworks"),
        "GLOO_SOCKET_IFNAME": "lo",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, *torchrun * (ranks > 1), HERE / "train_twice.py", folder, *EXAMPLES]
    subprocess.run(command, env=environment, cwd=folder, check=True, timeout=600)
    return lambda name: [np.load(folder / name / f"rank{rank}.npz") for rank in range(ranks)]


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_finds_the_wrong_labels_on_every_rank_and_resumes_exactly(trained, name):
    first = trained(name)[0]
    # Losses paired with the wrong examples would find a fifth.
    assert first["found"] > 0.9
    for rank, run in itertools.product(trained(name), range(2)):
        np.testing.assert_allclose(rank["suspicions"][run], first["suspicions"][0], rtol=1e-4)
        np.testing.assert_array_equal(rank["next_draws"][run], first["next_draws"][0])


def new_batches():
    return BatchSampler(ActiveBiasSampler(80, seed=0), 4)


def loader_of(batches, kind=DataLoader, **options):
    return kind(range(80), batch_sampler=batches, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda batches: prepare_data_loader(loader_of(batches), num_processes=2, process_index=1),
        lambda batches: skip_first_batches(loader_of(batches), 3),
        lambda batches: loader_of(batches, num_workers=2, in_order=False),
        lambda batches: loader_of(batches, StatefulDataLoader, num_workers=2, in_order=False),
    ],
)
def test_a_loader_that_drops_or_reorders_batches_needs_the_indices(make):
    batches, seen = new_batches(), []
    for indices in make(batches):
        with pytest.raises(ValueError, match=r"update\(losses, indices\)"):
            batches.update(indices.double())
        batches.update(indices.double(), indices)
        seen += indices.tolist()
    np.testing.assert_array_equal(batches.sampler.statistics().means()[seen], seen)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_that_holds_the_state_itself_repeats_no_batch(workers):
    batches, restored = new_batches(), new_batches()
    loader, resumed = (
        loader_of(source, StatefulDataLoader, num_workers=workers) for source in (batches, restored)
    )
    rest = iter(loader)
    for indices in itertools.islice(rest, 8):
        batches.update(indices.double())
    resumed.load_state_dict(copy.deepcopy(loader.state_dict()))
    for expected, indices in zip(rest, resumed, strict=True):
        assert indices.tolist() == expected.tolist()
        restored.update(indices.double())
        np.testing.assert_array_equal(restored.sampler.statistics().means()[indices], indices)


def test_stateless_batches_are_never_serialised_by_the_loader():
    batches = new_batches()
    batches.sampler.state_dict = pytest.fail
    loader = loader_of(batches.stateless(), StatefulDataLoader, num_workers=2)
    assert len([loader.state_dict() for _ in loader]) == 20
