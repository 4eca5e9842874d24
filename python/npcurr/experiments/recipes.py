"""The layers between the defaults and what the user asks for."""

from typing import Any

from npcurr.tasks import ArrayTasks, Simulator
from npcurr.tasks.gaussian_processes import GaussianProcessSet

Layer = dict[str, Any]

_PUBLISHED: Layer = {
    "model": "np",
    "stream": False,
    "vary_context": False,
    "widen": False,
    "resplit": False,
    "scale": False,
    "init": "published",
    "max_std": 5.0,
    "posterior": True,
    "kl_weight": 1e-4,
    "latent_samples": 1,
    "optimiser": "adamw",
    "learning_rate": 1e-3,
    "schedule": "constant",
    "weight_decay": 1e-6,
    "clip_value": 0.1,
    "burn_in": 0.5,
    "epsilon": 0.05,
    "max_ratio": float("inf"),
    "screener": "published",
    "draw_ahead": False,
    "round_every": 4096,
    "evolved_share": 0.3,
    "archive": False,
    "fitness": "rmse",
    "population": 75,
    "generations": 10,
    "mutation_rate": 0.2,
    "selection": "roulette",
}

PRESETS: dict[str, Layer] = {
    "default": {},
    "mihai2024": _PUBLISHED
    | {
        "keep": "lowest_loss",
        "round_share": 0.06,
        "steps": 15_000,
        "batch_size": 128,
        "block_steps": 100,
        "eval_every": 500,
        "eval_tasks": 1280,
    },
    "yoner2024": _PUBLISHED
    | {
        "strategy": "genetic",
        "tasks": "fourier",
        "steps": 1000,
        "batch_size": 64,
        "pool_size": 10_000,
        "round_share": 1.0,
        "block_steps": 8,
        "eval_every": 8,
        "eval_tasks": 1000,
    },
}

_TRANSFORMER: Layer = {
    "width": 32,
    "depth": 2,
    "distribution": "mixture",
    "steps": 2000,
    "batch_size": 16,
    "learning_rate": 6e-3,
    "weight_decay": 0.05,
}
_CONVOLUTIONAL: Layer = {
    "width": 32,
    "depth": 1,
    "distribution": "mixture",
    "steps": 3000,
    "weight_decay": 0.05,
}
_GP: Layer = {"steps": 6000, "batch_size": 16, "weight_decay": 0.05}
_TABLE: Layer = {
    "model": "tnp",
    "width": 16,
    "depth": 1,
    "neighbours": 0,
    "steps": 960,
    "batch_size": 16,
    "optimiser": "adamw",
    "weight_decay": 0.1,
}
STOPPING_EARLY: Layer = {"patience": 5}
"""For a table, unless the caller says how long to train."""
SHORT_LIVED: Layer = {"pool_size": 4096}
"""For a pool whose tasks need only one visit: each round replaces all of it."""
_GOING_ON: Layer = {"learning_rate": 1e-3, "weight_decay": 0.05}
"""Gentle enough that a trained model keeps what it knows."""
_VISITS_TO_AN_IMAGE = 40
_IMAGE_STEPS = (1000, 14_000)
"""The least, and the most for 28 by 28 pixels. Larger images take fewer steps, which cost more."""


def usual_model(tasks: Any) -> str:
    """The theses' on a task set, and on the caller's own data the one that suits its shape."""
    if isinstance(tasks, ArrayTasks) and tasks.grid:
        return "convcnp"
    return "tnp" if isinstance(tasks, ArrayTasks | Simulator) else "np"


def recipe(model: str | None, tasks: Any, has_curriculum: bool, is_trained: bool) -> Layer:
    """Our tuned settings for a model on some tasks. `tasks` is None for a table."""
    layer = {"tnp": _TRANSFORMER, "convcnp": _CONVOLUTIONAL}.get(str(model), {})
    if tasks is None:
        layer = _TABLE
    elif isinstance(tasks, GaussianProcessSet):
        layer = layer | _GP | {"stream": not has_curriculum}
    elif isinstance(tasks, ArrayTasks) and tasks.grid:
        layer = layer | {"y_range": tasks.grid.bounds()}
        layer |= {"steps": _steps_on_images(tasks)} if model == "convcnp" else _few_points(tasks)
    return layer | _GOING_ON if is_trained else layer


def _steps_on_images(tasks: ArrayTasks) -> int:
    least, most = _IMAGE_STEPS
    assert tasks.grid
    affordable = most * 28**2 // min(max(len(tasks.grid.x), 28**2), 64**2)
    return min(max(len(tasks) * _VISITS_TO_AN_IMAGE // 32, least), affordable)


def _few_points(tasks: ArrayTasks) -> Layer:
    """For the models whose cost grows with the context."""
    return {"context": 96, "targets": 48} if tasks.grid and len(tasks.grid.x) > 144 else {}
