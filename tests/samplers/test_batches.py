import itertools
import multiprocessing

import numpy as np
import pytest

from npcurr.samplers import ActiveBiasSampler, BatchSampler


def batches(**options):
    return BatchSampler(ActiveBiasSampler(40, burn_in=1, seed=0), 4, **options)


def test_losses_go_to_the_oldest_unreported_batch():
    source = batches()
    first, second, _ = itertools.islice(source, 3)
    source.skip()
    source.update([1, 2, 3, 4])
    means = source.sampler.statistics().means()
    assert (means[first].tolist(), means[second].tolist()) == ([0] * 4, [1, 2, 3, 4])


def test_a_checkpoint_keeps_the_batches_that_were_drawn_ahead():
    source, restored = batches(), batches()
    drawn = iter(source)
    ahead = list(itertools.islice(drawn, 5))
    source.update(np.ones(4))
    source.update(np.ones(4))
    restored.load_state_dict(source.state_dict())
    assert list(restored) == ahead[2:] + list(drawn)


def test_each_pass_has_new_batches_whether_or_not_they_are_reported():
    source = batches()
    assert len(source) == 10
    assert list(source) != list(source)
    assert list(itertools.islice(source, 3)) != list(itertools.islice(source, 3))
    for _ in itertools.islice(source, 7):
        source.update(np.ones(4))
    for _ in range(2):
        assert len([source.update(np.ones(4)) for _ in source]) == 10


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="no batch is waiting"):
        batches().update(np.ones(4))
    with pytest.raises(ValueError, match="no batch is waiting"):
        batches().skip()
    with pytest.raises(ValueError, match="rank must be from 0 to 1"):
        batches(rank=2, world_size=2)
    with pytest.raises(ValueError, match="world_size"):
        batches().load_state_dict(batches(world_size=2).state_dict())


def run_rank(rank, peer, results):
    source, rng, shards = (
        batches(rank=rank, world_size=2, batches=60),
        np.random.default_rng(rank),
        [],
    )
    for shard in source:
        losses = rng.normal(size=4) * shard
        peer.send(losses)
        theirs = peer.recv()
        source.update([theirs, losses] if rank else [losses, theirs])
        shards.append(shard)
    results.put((shards, source.sampler.statistics().counts(), source.sampler.probabilities()))


def test_two_processes_share_statistics_and_draw_disjoint_shards():
    spawn = multiprocessing.get_context("spawn")
    results = spawn.Queue()
    ranks = [
        spawn.Process(target=run_rank, args=(r, end, results), daemon=True)
        for r, end in enumerate(spawn.Pipe())
    ]
    for rank in ranks:
        rank.start()
    (ours, counts, probabilities), (theirs, *same) = (results.get(timeout=120) for _ in ranks)
    assert all(len({*a, *b}) == 8 for a, b in zip(ours, theirs, strict=True))
    np.testing.assert_array_equal(counts, np.bincount(np.ravel([ours, theirs])))
    np.testing.assert_equal([counts, probabilities], same)
    assert probabilities[30:].mean() > 1.5 * probabilities[:10].mean()
