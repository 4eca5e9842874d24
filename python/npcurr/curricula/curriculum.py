"""A curriculum as at most one sampler, one weighter and one pool, in any of their forms."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from npcurr.curricula.pools import Fresh
from npcurr.curricula.protocols import Pool, Sampler, Setup, Weighter
from npcurr.curricula.samplers import Uniform
from npcurr.descriptions import label
from npcurr.errors import InputError

_ROUND_SHARE_BESIDE_A_SAMPLER = 0.06
_KIND_BY_METHOD = {
    "make_sampler": "sampler",
    "make_pool": "pool",
    "sample": "sampler",
    "weigh": "weighter",
    "renew": "pool",
}


def kind_of(part: Any) -> str:
    """A part's methods show which question it answers."""
    for method, kind in _KIND_BY_METHOD.items():
        if hasattr(part, method):
            return kind
    raise InputError(
        f"{label(part)} is not a part of a curriculum: a sampler has a `sample` or `make_sampler` "
        "method, a weighter `weigh`, and a pool `renew` or `make_pool`"
    )


@dataclass(frozen=True)
class Curriculum:
    """Each part is an object of options, a class, or a working part, which is then copied."""

    sampler: Any = field(default_factory=Uniform)
    weighter: Any = None
    pool: Any = None

    @classmethod
    def of(cls, parts: Iterable[Any]) -> "Curriculum":
        found: dict[str, Any] = {}
        for part in parts:
            if (kind := kind_of(part)) in found:
                raise InputError(
                    f"{label(found[kind])} and {label(part)} are both {kind}s; a strategy joins at "
                    "most one sampler, one weighter and one pool"
                )
            # A class of options stands for its defaults.
            is_options = isinstance(part, type) and hasattr(part, f"make_{kind}")
            found[kind] = part() if is_options else part
        pool, learns = found.get("pool"), not isinstance(found.get("sampler", Uniform()), Uniform)
        if learns and isinstance(pool, Fresh) and pool.round_share is None:
            found["pool"] = replace(pool, round_share=_ROUND_SHARE_BESIDE_A_SAMPLER)
        return cls(**found)

    def make_sampler(self, setup: Setup) -> Sampler:
        size = setup.source.size
        if hasattr(self.sampler, "make_sampler"):
            return _checked(_instance(self.sampler).make_sampler(setup), Sampler)
        made = _instance(_checked(self.sampler, Sampler), size, seed=setup.seed_for("sampler"))
        if not isinstance(self.sampler, type) and hasattr(made, "__len__") and len(made) != size:
            raise InputError(
                f"the sampler is for {len(made):,} tasks, but the run trains on {size:,}; give its "
                "class, and the run will make it"
            )
        return made

    def make_weighter(self) -> Weighter | None:
        return None if self.weighter is None else _instance(_checked(self.weighter, Weighter))

    def make_pool(self, setup: Setup) -> Pool | None:
        if self.pool is None:
            return None
        source = setup.renewable
        if hasattr(self.pool, "make_pool"):
            return _checked(_instance(self.pool).make_pool(setup), Pool)
        seed = setup.seed_for("pool")
        return _instance(_checked(self.pool, Pool), source.task_set, source.size, seed=seed)


def _instance(part: Any, *arguments: Any, **keywords: Any) -> Any:
    return part(*arguments, **keywords) if isinstance(part, type) else copy.deepcopy(part)


def _checked(part: Any, protocol: type) -> Any:
    """A missing method is found now, not at the first checkpoint."""
    missing = [m for m in dir(protocol) if not m.startswith("_") and not hasattr(part, m)]
    if missing:
        raise InputError(
            f"{label(part)} lacks {', '.join(missing)}, which a {protocol.__name__} needs"
        )
    return part
