"""From flags, a file and a preset to complete, checked settings."""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from npcurr import descriptions
from npcurr.bounds import explain
from npcurr.curricula import ActiveBias, Fresh, Uniform
from npcurr.curricula.curriculum import Curriculum
from npcurr.errors import InputError
from npcurr.experiments import assembly, migrations, names
from npcurr.experiments.recipes import PRESETS, SHORT_LIVED, STOPPING_EARLY, recipe, usual_model
from npcurr.experiments.settings import NAMED, Architecture, Settings, Strategies, Table

_LEAST_VISITS_FOR_A_VARIANCE = 3
_MOST_VISITS_IN_A_BLOCK = 2**22


def resolve(
    options: Mapping[str, Any],
    config: str | Path | None = None,
    trust: Collection[str] = (),
    defaults: Mapping[str, Any] | None = None,
) -> Settings:
    """Options override the file, the file the preset, and the preset our recipe.

    `trust` is for the model that `init` names, and `defaults` override the recipe and the preset.
    Only a study has those, and its runs never stop early, so that their curves compare.
    """
    given = {name: value for name, value in options.items() if value is not None}
    given = _from_file(config, given) | given
    asked = validate(given)
    given |= _full_paths(asked)
    if asked.goes_on:
        given |= _inherited(given, trust)
    _check_model(given, asked)
    preset, kept = PRESETS[asked.preset], dict(defaults or {})
    given = {name: kept.get(name, value) for name, value in preset.items()} | given
    if not asked.is_table:
        given = {"tasks": "families"} | given
    asked = validate(given)

    parts, tasks = assembly.curriculum(asked), None
    _check_parts(options, asked, parts)
    if asked.is_table:
        _check_table(asked, parts)
    else:
        _refuse_unused(asked, Table.model_fields, "applies to a table; give one with --data")
        tasks = names.tasks(asked.tasks)
        given = {"model": usual_model(tasks)} | given
    has_curriculum = parts.pool or not isinstance(parts.sampler, Uniform) or "pool_size" in given
    model = names.model_name(given.get("model", "tnp"))
    layer = recipe(model, tasks, bool(has_curriculum), asked.goes_on)
    if isinstance(parts.pool, Fresh) and parts.pool.round_share is None:
        layer = layer | SHORT_LIVED
    if asked.is_table and "steps" not in given and defaults is None:
        layer = layer | STOPPING_EARLY
    settings = validate(layer | kept | given)
    _check_combination(settings, parts)
    return settings


def _from_file(config: str | Path | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The caller named the file, so what it names may be imported."""
    values = migrations.settings(read_toml(Path(config).expanduser())) if config else {}
    validate(values, f"{config}: ")
    for name in values.keys() & set(NAMED) - given.keys():
        try:
            values[name] = descriptions.rebuild(values[name], None)
        except InputError as error:
            raise InputError(f"{config}: {name}: {error}") from error
    return values


def _full_paths(asked: Settings) -> dict[str, Any]:
    """So that a run resumes from any working directory."""
    is_path = {
        "data": isinstance(asked.data, str) and asked.data != "-",
        "tasks": names.is_arrays_file(asked.tasks),
        "init": isinstance(asked.init, str) and asked.goes_on,
    }
    paths = (name for name in is_path if is_path[name])
    return {name: str(Path(getattr(asked, name)).expanduser().resolve()) for name in paths}


def _inherited(given: Mapping[str, Any], trust: Collection[str]) -> dict[str, Any]:
    """A run that goes on from a trained model has that model's network, unless given another."""
    from npcurr.experiments.trained import Trained

    init, asked = given["init"], given.get("model")
    if not isinstance(init, str | Trained):
        raise InputError(
            "init must be a trained model, its folder, tuned or published; got "
            + descriptions.label(init)
        )
    if asked is not None and not isinstance(asked, str):
        return {}
    parent = Trained.load(init, trust) if isinstance(init, str) else init
    if asked not in (None, parent.settings.model, names.model_name(parent.network)):
        raise InputError(
            f"init is a {descriptions.label(parent.network)}, so model cannot be {asked}"
        )
    return {"model": parent.network}


def _check_model(given: Mapping[str, Any], asked: Settings) -> None:
    own = names.own_model(given.get("model", "np"))
    if isinstance(given.get("model", "np"), str):
        return
    for name in Architecture.model_fields.keys() & given.keys():
        wanted = getattr(asked, name)
        held = getattr(own, name, wanted)
        held = list(held) if isinstance(held, tuple) else held
        is_named = name == "distribution" and descriptions.label(held) == names.HEADS[wanted]
        if held != wanted and not is_named:
            raise InputError(
                f"{name} is {wanted!r}, but the model is an object whose {name} is {held!r}"
            )


def _check_parts(options: Mapping[str, Any], asked: Settings, parts: Curriculum) -> None:
    """A part that was given as an object keeps its own options."""
    chosen = [name for name in Strategies.model_fields if options.get(name) is not None]
    for part in vars(parts).values():
        for name in chosen if descriptions.label(part) in names.PARTS.values() else ():
            wanted = getattr(asked, name)
            if (held := getattr(part, name, wanted)) != wanted:
                raise InputError(
                    f"{name} is {wanted!r}, but the strategy is an object whose {name} is {held!r}"
                )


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


def read_toml(path: Path) -> dict[str, Any]:
    """A file's settings. Names may be spelled as flags are, with hyphens."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        values = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, which TOML requires; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        # The line's repr shows what the eye misses, such as a no-break space.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
        raise InputError(f"{path} is not TOML: {error}: {line[:80]!r}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    settings = {name.replace("-", "_"): value for name, value in values.items()}
    if len(settings) < len(values):
        raise InputError(f"{path} gives one setting twice, with a hyphen and with an underscore")
    return settings


def _refuse_unused(settings: Settings, unused: Iterable[str], reason: str) -> None:
    for name in unused:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise InputError(f"{name} {reason}")


def _check_table(settings: Settings, parts: Curriculum) -> None:
    if settings.tasks is not None:
        raise InputError(
            f"give a table (--data) or tasks ({descriptions.label(settings.tasks)}), not both"
        )
    if parts.pool:
        raise InputError(
            f"{descriptions.label(parts.pool).lower()} makes new tasks from a family's "
            "parameters, which a table's series do not have; use a sampler or a weighter"
        )
    _refuse_unused(
        settings,
        ("preset", "context", "targets", "stream", "pool_size", "scale", "resplit", "keep"),
        "does not apply to a table",
    )
    if names.model_name(settings.model) == "convcnp":
        raise InputError("convcnp does not apply to a table; leave the model out, or use arrays")
    if not (settings.x and settings.y):
        raise InputError("a table needs --x and --y, and --id to tell its series apart")
    named = settings.id + settings.x + settings.y
    columns = [name.strip().casefold() for name in named]
    # A part of the id, such as the month, may well describe its series.
    columns += [name.strip().casefold() for name in settings.covariates if name not in settings.id]
    if repeated := next((name for name in columns if columns.count(name) > 1), None):
        raise InputError(
            f"column {repeated!r} is named more than once among --id, --x, --y and --covariates"
        )


def _check_combination(settings: Settings, parts: Curriculum) -> None:
    if settings.y_range and not (
        len(settings.y_range) == 2 and settings.y_range[0] < settings.y_range[1]
    ):
        raise InputError(f"y_range must be a least value and a greater one, got {settings.y_range}")
    if settings.block_steps * settings.batch_size > _MOST_VISITS_IN_A_BLOCK:
        raise InputError(
            f"block_steps times batch_size must be at most {_MOST_VISITS_IN_A_BLOCK:,}"
        )
    if settings.stream and (parts.pool or not isinstance(parts.sampler, Uniform)):
        raise InputError(
            f"{descriptions.label(settings.strategy)} needs a pool of tasks, which `stream` does "
            "away with; turn stream off"
        )
    if isinstance(parts.sampler, ActiveBias) and isinstance(parts.pool, Fresh):
        visits = parts.pool.round_steps(assembly.budget(settings)) * settings.batch_size
        visits_to_a_task = visits / parts.pool.round_slots(settings.pool_size)
        if visits_to_a_task < _LEAST_VISITS_FOR_A_VARIANCE:
            raise InputError(
                f"active_bias needs about {_LEAST_VISITS_FOR_A_VARIANCE} visits to a task to know "
                f"its variance, but the pool would replace tasks after {visits_to_a_task:.1f}; "
                "lower round_share or raise round_every"
            )
