"""From a strategy's name to its parts."""

from typing import Any, NamedTuple

from npcurr import seeds
from npcurr.config import names
from npcurr.config.resolve import round_slots, round_steps
from npcurr.config.settings import Settings
from npcurr.curricula.pools import FreshPool, GeneticPool
from npcurr.curricula.protocols import Pool, Sampler, Weighter
from npcurr.curricula.regret import EstimatedRegret
from npcurr.curricula.screener import PooledNetwork, PublishedNetwork, ScreenerNet
from npcurr.curricula.sources import Source, SyntheticSource
from npcurr.errors import InputError
from npcurr.samplers import ActiveBiasSampler, ReplaySampler, UniformSampler


class Curriculum(NamedTuple):
    sampler: Sampler
    weighter: Weighter | None
    pool: Pool | None


def assemble(settings: Settings, source: Source) -> Curriculum:
    strategy = names.strategy(settings.strategy)
    return Curriculum(
        _sampler(strategy.sampler, settings, source),
        _weighter(strategy.weighter, settings),
        _pool(strategy.pool, settings, source) if isinstance(source, SyntheticSource) else None,
    )


def _sampler(name: str, settings: Settings, source: Source) -> Sampler:
    size, seed = source.size, seeds.integer(settings.seed, "sampler")
    match name:
        case "uniform":
            return UniformSampler(size, seed=seed)
        case "active_bias":
            return ActiveBiasSampler(
                size,
                burn_in=settings.burn_in * settings.steps * settings.batch_size / size,
                epsilon=None if settings.epsilon == "mean" else settings.epsilon,
                max_ratio=None if settings.max_ratio >= size else settings.max_ratio,
                seed=seed,
            )
        case "regret":
            return EstimatedRegret(source, settings, seed)
        case "replay":
            return ReplaySampler(
                size, temperature=settings.temperature, staleness=settings.staleness, seed=seed
            )
    return _plugin(name, Sampler, size, seed=seed)


def _weighter(name: str | None, settings: Settings) -> Weighter | None:
    if name == "screenernet":
        network = PublishedNetwork() if settings.screener == "published" else PooledNetwork()
        return ScreenerNet(network, settings.screener_burn_in, settings.screener_margin)
    return _plugin(name, Weighter) if name else None


def _pool(name: str | None, settings: Settings, source: SyntheticSource) -> Pool | None:
    common = (source.task_set, source.size, settings.seed)
    if settings.stream:
        return FreshPool(*common, settings.block_steps, source.size)
    match name:
        case None:
            return None
        case "fresh":
            return FreshPool(*common, round_steps(settings), round_slots(settings))
        case "genetic":
            return GeneticPool(*common, round_steps(settings), round_slots(settings), settings)
    return _plugin(
        name, Pool, source.task_set, source.size, seed=seeds.integer(settings.seed, "pool")
    )


def _plugin(name: str, protocol: type, *arguments: Any, **keywords: Any) -> Any:
    """A user's own part. A missing method is found now, not at the first checkpoint."""
    part = names.load_plugin(name)
    missing = [m for m in dir(protocol) if not m.startswith("_") and not hasattr(part, m)]
    if missing:
        raise InputError(f"{name} lacks {', '.join(missing)}, which a {protocol.__name__} needs")
    return part(*arguments, **keywords)
