import itertools
import multiprocessing

import numpy as np
import pytest

from npcurr.samplers import ActiveBiasSampler, BatchSampler, Indexed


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


def test_a_batch_may_come_back_in_another_order():
    source = batches()
    passes = []
    for _ in range(2):
        passes.append([])
        for batch in source:
            source.update(np.ones(4), sorted(batch))
            passes[-1].append(batch)
    assert not any(batch in passes[0] for batch in passes[1])
    with pytest.raises(ValueError, match="no batch is waiting"):
        source.skip()


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="no batch is waiting"):
        batches().update(np.ones(4))
    with pytest.raises(ValueError, match="no batch is waiting"):
        batches().skip()
    with pytest.raises(ValueError, match="rank must be from 0 to 1"):
        batches(rank=2, world_size=2)
    with pytest.raises(ValueError, match="world_size"):
        batches().load_state_dict(batches(world_size=2).state_dict())


def test_named_batches_may_be_reported_together_and_in_any_order():
    source = batches()
    first, second, third = itertools.islice(source, 3)
    source.update(np.array(third + first) + 0.5, third + first)
    np.testing.assert_array_equal(source.sampler.statistics().means()[first], np.add(first, 0.5))
    assert next(iter(source)) == second


def test_a_report_of_one_rank_or_of_part_of_a_batch_is_refused():
    source = batches(world_size=2)
    shard = next(iter(source))
    with pytest.raises(ValueError, match="all 2 ranks"):
        source.update(np.ones(4), shard)
    with pytest.raises(ValueError, match="not whole batches of 4"):
        source.update(np.ones(3), shard[:3])
    assert not source.sampler.statistics().counts().any()


def test_reports_that_fall_behind_are_refused():
    source = batches(batches=100)
    with pytest.raises(ValueError, match="some were never reported"):
        for _ in itertools.islice(source, 1, None, 2):
            source.update(np.ones(4))


def test_a_pass_that_is_begun_and_dropped_keeps_the_restored_place():
    source, restored = batches(), batches()
    drawn = iter(source)
    ahead = list(itertools.islice(drawn, 5))
    source.skip()
    restored.load_state_dict(source.state_dict())
    next(iter(restored))
    assert list(restored) == ahead[1:] + list(drawn)


def test_an_index_never_replaces_an_examples_own_field():
    with pytest.raises(ValueError, match="another key"):
        Indexed([{"index": 7}])[0]
    assert Indexed([{"index": 7}], "row")[0] == {"index": 7, "row": 0}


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
