"""Settings as flags in groups, and flags as the keywords of the public functions."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter
from pydantic import BaseModel, create_model

from npcurr.experiments import settings

_SECTIONS = [base for base in reversed(settings.Settings.__bases__) if issubclass(base, BaseModel)]
_GROUPS = {base: Group(base.__doc__ or "", sort_key=place) for place, base in enumerate(_SECTIONS)}
COMMON = Parameter(group=_GROUPS[settings.Common])
READING = Parameter(name="*", group=_GROUPS[settings.Reading])
STUDY = Parameter(name="*", group=Group("The study", sort_key=0.5))
TRUST = Parameter(
    help="Modules that the run's files may import, which runs their code. Needed for a run with a "
    "model, tasks or a strategy of your own."
)

if TYPE_CHECKING:
    Flags = settings.Settings
else:
    Flags = create_model(
        "Flags",
        __base__=settings.Strict,
        **{
            name: (
                Annotated[
                    str | None if name in settings.NAMED else field.annotation,
                    Parameter(group=_GROUPS[base]),
                ],
                field,
            )
            for base in _SECTIONS
            for name, field in base.model_fields.items()
        },
    )


def given(flags: BaseModel | None) -> dict[str, Any]:
    """Only what the user typed, so that a default never overrides a file or a preset."""
    return flags.model_dump(exclude_unset=True) if flags else {}
