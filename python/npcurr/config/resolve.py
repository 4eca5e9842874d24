"""From flags, a file and a preset to complete, checked settings."""

import difflib
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from npcurr.config import names
from npcurr.config.recipes import PRESETS, TABLE, recipe
from npcurr.config.settings import Settings
from npcurr.errors import InputError

_CURVE_POINTS = 10
_LEAST_VISITS_FOR_A_VARIANCE = 3
_MOST_VISITS_IN_A_BLOCK = 2**22
_TABLE_SETTINGS = ("id", "x", "y", "group", "window", "log_y")


def resolve(options: Mapping[str, Any], config: str | Path | None = None) -> Settings:
    """Options override the file, the file the preset, and the preset our recipe."""
    given = {name: value for name, value in options.items() if value is not None}
    from_file = read_toml(Path(config)) if config else {}
    validate(from_file, f"{config}: ")
    given = from_file | given
    table_layer = {"tasks": TABLE, "model": "tnp"} if "data" in given else {}
    given = table_layer | PRESETS[validate(given).preset] | given
    asked = validate(given)
    strategy = names.strategy(asked.strategy)
    names.check_model(asked.model)
    if asked.data is None:
        _refuse_unused(asked, _TABLE_SETTINGS, "applies to a table; give one with --data")
        names.task_set(asked.tasks, asked.context, asked.targets)
    else:
        _check_table(asked, strategy)
    has_curriculum = strategy._replace(weighter=None) != names.Strategy() or "pool_size" in given
    settings = validate(recipe(asked.model, asked.tasks, has_curriculum) | given)
    _check_combination(settings, strategy)
    return settings


def validate(values: Mapping[str, Any], source: str = "") -> Settings:
    """Settings from exactly these values, or one line about the first that is wrong."""
    for name, value in values.items():
        field = Settings.model_fields.get(name)
        if field is None:
            near = difflib.get_close_matches(name.lower(), Settings.model_fields)
            hint = f"did you mean {' or '.join(near)}?" if near else "see `npcurr train --help`"
            raise InputError(f"{source}unknown setting {name!r}; {hint}")
        if isinstance(value, bool) and field.annotation is not bool:
            raise InputError(f"{source}{name} cannot be true or false")
    try:
        return Settings(**values)
    except ValidationError as error:
        raise InputError(source + explain(error)) from None


def explain(error: ValidationError) -> str:
    """One line about the first setting that is wrong."""
    first = error.errors()[0]
    name = first["loc"][0]
    rules = [e["msg"].removeprefix("Input ") for e in error.errors() if e["loc"][0] == name]
    return f"{name} {' or '.join(rules)}, got {first['input']!r}"


def read_toml(path: Path) -> dict[str, Any]:
    """A file's settings. Names may be spelled as flags are, with hyphens."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, which TOML requires; save it as UTF-8") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    settings = {name.replace("-", "_"): value for name, value in values.items()}
    if len(settings) < len(values):
        raise InputError(f"{path} gives one setting twice, with a hyphen and with an underscore")
    return settings


def to_toml(settings: Settings) -> str:
    return tomli_w.dumps(settings.model_dump(exclude_none=True))


def eval_steps(settings: Settings) -> int:
    """Steps between two points of the learning curve."""
    interval = settings.eval_every or settings.steps / _CURVE_POINTS
    return math.ceil(interval / settings.block_steps) * settings.block_steps


def round_steps(settings: Settings) -> int:
    """Steps between two rounds of a changing pool."""
    block_visits = settings.block_steps * settings.batch_size
    return math.ceil(settings.round_every / block_visits) * settings.block_steps


def round_slots(settings: Settings) -> int:
    """How many slots a round replaces."""
    return max(1, round(settings.round_share * settings.pool_size))


def _refuse_unused(settings: Settings, unused: tuple[str, ...], reason: str) -> None:
    for name in unused:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise InputError(f"{name} {reason}")


def _check_table(settings: Settings, strategy: names.Strategy) -> None:
    if settings.tasks != TABLE:
        raise InputError(f"give either a table (--data) or a task set ({settings.tasks}), not both")
    if strategy.pool:
        raise InputError(
            f"{strategy.pool} makes new tasks from a family's parameters, which a table's series "
            "do not have; use a sampler or a weighter"
        )
    _refuse_unused(
        settings,
        ("preset", "context", "targets", "stream", "pool_size", "scale", "resplit"),
        "does not apply to a table",
    )
    if not (settings.x and settings.y):
        raise InputError("a table needs --x and --y, and --id to tell its series apart")
    columns = [name.strip().casefold() for name in settings.id + settings.x + settings.y]
    if repeated := next((name for name in columns if columns.count(name) > 1), None):
        raise InputError(f"column {repeated!r} is named more than once among --id, --x and --y")


def _check_combination(settings: Settings, strategy: names.Strategy) -> None:
    if settings.block_steps * settings.batch_size > _MOST_VISITS_IN_A_BLOCK:
        raise InputError(
            f"block_steps times batch_size must be at most {_MOST_VISITS_IN_A_BLOCK:,}"
        )
    if settings.stream and (strategy.pool or strategy.sampler != "uniform"):
        raise InputError(
            f"{strategy.pool or strategy.sampler} needs a pool of tasks, which `stream` does away "
            "with; turn stream off"
        )
    if strategy.sampler == "active_bias" and strategy.pool in ("fresh", "genetic"):
        visits = round_steps(settings) * settings.batch_size / round_slots(settings)
        if visits < _LEAST_VISITS_FOR_A_VARIANCE:
            raise InputError(
                f"active_bias needs about {_LEAST_VISITS_FOR_A_VARIANCE} visits to a task to know "
                f"its variance, but {strategy.pool} would replace tasks after {visits:.1f}; lower "
                "round_share or raise round_every"
            )
