"""The settings as keywords, so that an editor can complete them. A test keeps the two in step."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict


class Options(TypedDict, total=False):
    data: Any
    preset: Literal["default", "mihai2024", "yoner2024"]
    seed: int
    steps: int
    batch_size: int
    id: str | Sequence[str]
    x: str | Sequence[str]
    y: str | Sequence[str]
    covariates: str | Sequence[str]
    group: str | Sequence[str]
    folds: int
    y_range: Sequence[float]
    window: str | float
    log_y: bool
    augment: float
    patience: int
    separator: str
    decimal: Literal[".", ","]
    thousands: Literal[",", ".", " ", "'"]
    date_format: str
    encoding: str
    skip_rows: int
    missing: str | float | Sequence[str | float]
    sheet: str
    pool_size: int
    stream: bool
    context: int
    targets: int
    vary_context: bool
    resplit: bool
    scale: bool
    width: int
    depth: int
    distribution: Literal["gaussian", "student", "mixture"]
    neighbours: int
    resolution: Sequence[int]
    max_std: float
    posterior: bool
    kl_weight: float
    optimiser: Literal["muon", "adamw"]
    learning_rate: float
    schedule: Literal["linear", "constant"]
    weight_decay: float
    clip_value: float
    clip_norm: float
    burn_in: float
    epsilon: float | Literal["mean"]
    max_ratio: float
    temperature: float
    staleness: float
    focus: float
    regret_margin: float
    screener: Literal["pooled", "published"]
    screener_burn_in: float
    screener_margin: float
    round_every: int
    round_share: float
    evolved_share: float
    archive: bool
    fitness: Literal["regret", "rmse"]
    population: int
    generations: int
    elite: float
    mutation_rate: float
    selection: Literal["roulette", "rank", "tournament"]
    block_steps: int
    draw_ahead: bool
    devices: int
    latent_samples: int
    widen: bool
    keep: Literal["last", "lowest_loss"]
    eval_every: int
    eval_tasks: int
    checkpoint_every: float


class StudyOptions(Options, total=False):
    tasks: Any
    model: Any
    strategy: Any
    init: Any
    seeds: int
    metric: Literal["nll", "rmse", "mse", "crps", "worst_10_nll"]
    budgets: Sequence[float]
    charge_passes: bool
    suite_tasks: int
    workers: int
    scheduler: str
