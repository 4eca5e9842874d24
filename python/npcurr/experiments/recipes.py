"""The layers between the defaults and what the user asks for."""

from typing import Any

Layer = dict[str, Any]

_PUBLISHED: Layer = {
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
}

PRESETS: dict[str, Layer] = {
    "default": {},
    "mihai2024": _PUBLISHED
    | {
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
    "depth": 8,
    "steps": 3000,
    "batch_size": 16,
    "learning_rate": 4e-3,
    "weight_decay": 0.05,
}
_GP: Layer = {"steps": 6000, "batch_size": 16, "weight_decay": 0.05}
_TRANSFORMER_ON_GP: Layer = {"steps": 12_000, "distribution": "mixture"}
"""With a GP's hyperparameters unknown, the best prediction is no Gaussian."""
_TABLE: Layer = {
    "model": "tnp",
    "width": 16,
    "depth": 1,
    "steps": 960,
    "batch_size": 16,
    "optimiser": "adamw",
    "weight_decay": 0.1,
}
STOPPING_EARLY: Layer = {"patience": 5}
"""For a table, unless the caller says how long to train."""
_GOING_ON: Layer = {"learning_rate": 1e-3, "weight_decay": 0.05}
"""Gentle enough that a trained model keeps what it knows."""


def recipe(model: str | None, tasks: Any, has_curriculum: bool, is_trained: bool) -> Layer:
    """Our tuned settings for a model on some tasks. `tasks` is None for a table."""
    layer = _TRANSFORMER if model == "tnp" else {}
    if tasks is None:
        layer = _TABLE
    elif isinstance(tasks, str) and tasks in ("gp-rbf", "gp-matern", "gp-periodic"):
        layer = (
            layer
            | _GP
            | (_TRANSFORMER_ON_GP if model == "tnp" else {})
            | {"stream": not has_curriculum}
        )
    return layer | _GOING_ON if is_trained else layer
