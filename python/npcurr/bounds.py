"""The values that an option may take, stated once for its object and for its setting."""

import dataclasses
from functools import cache
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from npcurr.errors import InputError

Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
PositiveShare = Annotated[float, Field(gt=0, le=1, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
PositiveCount = Annotated[int, Field(ge=1)]
Margin = Annotated[Positive, Field(le=1e6)]
Ratio = Annotated[float, Field(gt=1)]
Epsilon = Annotated[NotNegative, Field(le=1e100)] | Literal["mean"]
Population = Annotated[int, Field(ge=2, le=100_000)]
Generations = Annotated[int, Field(ge=0, le=10_000)]


def explain(error: ValidationError, name: str | None = None) -> str:
    """One line about the first value that is wrong."""
    first = error.errors()[0]
    own = [e for e in error.errors() if name or e["loc"][0] == first["loc"][0]]
    rules = dict.fromkeys(e["msg"].removeprefix("Input ") for e in own)
    got = " ".join(repr(first["input"]).split())
    return (
        f"{name or first['loc'][0]} {' or '.join(rules)}, got {got[:60]}{'...' * (len(got) > 60)}"
    )


@cache
def _adapters(kind: Any) -> dict[str, TypeAdapter]:
    """Of the fields that npcurr declares. A subclass's own are its author's to check."""
    ours = next(base for base in kind.__mro__ if base.__module__.startswith("npcurr."))
    hints = get_type_hints(ours, include_extras=True)
    return {field.name: TypeAdapter(hints[field.name]) for field in dataclasses.fields(ours)}


@dataclasses.dataclass(frozen=True)
class Checked:
    """A frozen dataclass whose fields are checked against their annotations."""

    def __post_init__(self) -> None:
        for name, adapter in _adapters(type(self)).items():  # type: ignore[arg-type]
            try:
                object.__setattr__(self, name, adapter.validate_python(getattr(self, name)))
            except ValidationError as error:
                raise InputError(explain(error, name)) from None
