"""Flags as the keywords of the public functions."""

from typing import Any

from pydantic import BaseModel


def given(flags: BaseModel | None) -> dict[str, Any]:
    """Only what the user typed, so that a default never overrides a file or a preset."""
    return flags.model_dump(exclude_unset=True) if flags else {}
