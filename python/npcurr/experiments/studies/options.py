"""A study's own settings, beside those that its runs share."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from npcurr.bounds import explain
from npcurr.errors import InputError
from npcurr.experiments.settings import Strict


class Design(Strict):
    """What a study asks."""

    seeds: int = Field(10, ge=2, le=1000)
    """How many seeds each variant runs, from --seed on."""
    metric: Literal["nll", "rmse", "mse", "crps", "worst_10_nll"] = "nll"
    """The one metric that the verdict rests on."""
    budgets: tuple[Annotated[float, Field(ge=0.01, le=100)], ...] = ()
    """Also run the first variant for these multiples of the steps, and state each speed-up."""
    charge_passes: bool = False
    """Shorten genetic runs, so that three of their extra forward passes count as one visit."""
    suite_tasks: int | None = Field(None, ge=0, le=1280)
    """Tasks in each row of the suites, or 0 for no suites. By default 64 on the task sets that the
    suites were made for, and 0 on others."""


class Workers(Strict):
    """Where a study runs. It changes no result."""

    workers: int | None = Field(None, ge=1, le=1024)
    """Runs at once on this machine; by default up to 4 for each GPU, or else one a core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the runs."""


def split_options(options: dict[str, Any]) -> tuple[Design, Workers, dict[str, Any]]:
    """The design, the workers, and what is left for the runs. None stands for the default."""
    rest = {name: value for name, value in options.items() if value is not None}
    design, workers = (
        {name: rest.pop(name) for name in kind.model_fields if name in rest}
        for kind in (Design, Workers)
    )
    if len(workers) > 1:
        raise InputError("give either workers or a scheduler, which has its own")
    try:
        return Design(**design), Workers(**workers), rest
    except ValidationError as error:
        raise InputError(explain(error)) from None
