"""Every setting of a run, declared once for the flag, the file and the function."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from npcurr.tables import options

Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Steps = Annotated[int, Field(ge=1, le=1_000_000_000)]
Points = Annotated[int, Field(ge=1, le=16_384)]


Columns = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Texts = Annotated[
    list[Annotated[str, BeforeValidator(str)]],
    BeforeValidator(lambda v: [v] if isinstance(v, str | int | float) else v),
]


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )


class Reading(Strict):
    """How a table is written."""

    separator: str | None = None
    """Tables: what parts the columns; by default the reader finds it."""
    decimal: Literal[".", ","] | None = None
    """Tables: the decimal mark; by default the one that a column's values show."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """Tables: the mark between groups of three digits."""
    date_format: str | None = None
    """Tables: the form of dates that are not year-month-day, such as %d/%m/%Y."""
    encoding: str = "utf-8"
    """Tables: the text's encoding: any that Python knows, such as cp1252 or utf-16."""
    skip_rows: int | None = Field(None, ge=0, le=1_000_000)
    """Tables: lines above the header; by default the reader finds them."""
    missing: Texts = []
    """Tables: more texts or numbers that stand for a missing value, such as -999."""
    sheet: str | None = None
    """Tables: a workbook's sheet; by default the one that has the wanted columns."""


class _Training(Strict):
    """The defaults here are the recipe of `np` on `families`; `recipes` has the others."""

    strategy: str = "uniform"
    """The curriculum: uniform, regret, active_bias, replay, screenernet, fresh, genetic or your own
    module:Class. Join a sampler, a weighter and a pool with +."""
    tasks: str = "families"
    """The task set: families, noisy, fourier, junk, redundant, dirty, gp-rbf, gp-matern,
    gp-periodic or module:NAME."""
    model: str = "np"
    """np, cnp, anp, tnp or your own module:Class."""
    preset: Literal["default", "mihai2024", "yoner2024"] = "default"
    """Our recipe, or a thesis's published settings."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Fixes the initial weights, the pool and every draw."""
    steps: Steps = 2000
    """Optimiser steps."""
    batch_size: int = Field(32, ge=1, le=65_536)
    """Tasks in a step."""

    data: Annotated[str, BeforeValidator(str)] | None = None
    """Tables: a CSV, TSV, Parquet or Excel file with one row for each point, or - for standard
    input, in place of a task set."""
    id: Columns = []
    """Tables: the columns that tell series apart."""
    x: Columns = []
    """Tables: the input columns, numbers or dates."""
    y: Columns = []
    """Tables: the columns to predict."""
    group: Columns = []
    """Tables: series that agree in these columns stay on one side of the train/test split."""
    window: Annotated[str, BeforeValidator(str)] | None = None
    """Tables: cut series into windows of this length in the first x, such as 24 or 7d."""
    log_y: bool = False
    """Tables: model the logarithm of y."""
    augment: Share = 0.2
    """Tables: the most of a series' variance that a visit swaps for a draw from the population."""

    pool_size: int = Field(12_800, ge=1, le=10_000_000)
    """Tasks in the pool."""
    stream: bool = False
    """Train on new tasks at every step, in place of a pool."""
    context: Points | None = None
    """Context points in a task, if not the task set's own number."""
    targets: Points | None = None
    """Target points in a task, if not the task set's own number."""
    resplit: bool = True
    """Split a task's points into context and targets anew at each visit."""
    scale: bool = True
    """Standardise x and y, by the training tasks."""

    width: int = Field(64, ge=16, le=4096, multiple_of=8)
    """The width of the model's embeddings."""
    depth: int = Field(2, ge=1, le=64)
    """Decoder blocks, or transformer layers."""
    init: Literal["tuned", "published"] = "tuned"
    """The initial weights. The published ones stall for thousands of steps."""
    max_std: float = Field(float("inf"), gt=0)
    """A cap on the model's standard deviations."""
    posterior: bool = False
    """Train a latent model on a latent drawn from context and targets, as the theses do. The
    targets then leak through it, which leaves predictions overconfident."""
    kl_weight: NotNegative = 1e-4
    """The weight of a latent model's KL term."""
    latent_samples: int = Field(4, ge=1, le=256)
    """Latent samples in a latent model's predictive mixture."""

    optimiser: Literal["muon", "adamw"] = "muon"
    """Muon updates the hidden matrices and leaves the rest to Adam."""
    learning_rate: Positive = 3e-3
    """The peak learning rate."""
    schedule: Literal["linear", "constant"] = "linear"
    """A short warm-up and linear decay to zero, or one rate throughout."""
    weight_decay: NotNegative = 0.4
    """Decoupled weight decay; with Muon, of the hidden matrices only."""
    clip_value: float = Field(float("inf"), gt=0)
    """A bound on each element of the gradient."""
    clip_norm: float = Field(1.0, gt=0)
    """A bound on the gradient's norm."""

    burn_in: Share = 0.4
    """Active Bias: the share of the run spent on shuffled epochs."""
    epsilon: Annotated[NotNegative, Field(le=1e100)] | Literal["mean"] = "mean"
    """Active Bias: added to every score. "mean" is the mean score, whatever the loss's scale."""
    max_ratio: float = Field(10.0, gt=1)
    """Active Bias: the most that a task is drawn, as a multiple of its uniform share, or inf."""
    temperature: Positive = 2.0
    """Replay: β in rank^(-1/β)."""
    staleness: Share = 0.1
    """Replay: the share of draws that go by time since the last visit."""
    focus: Share = 0.4
    """Regret: the most of the draws that follow the regrets."""
    regret_margin: Positive = Field(0.75, le=1e6)
    """Regret: in nats, the headroom from which a task counts as wholly learnable."""
    screener: Literal["pooled", "published"] = "pooled"
    """ScreenerNet: a network that pools over points, or the thesis's, which reads them in order."""
    screener_burn_in: Share = 0.1
    """ScreenerNet: the share of the run in which it learns while all weights are 1."""
    screener_margin: Positive = 1.5
    """ScreenerNet: M, the error at which a task's weight reaches 1."""

    round_every: int = Field(4096, ge=1)
    """fresh and genetic: visits between replacements, rounded up to whole blocks."""
    round_share: Share = Field(0.06, gt=0)
    """fresh and genetic: the share of the pool that a round replaces, oldest first."""
    evolved_share: Share = 0.3
    """genetic: the share of new tasks that are evolved; the rest are random."""
    population: int = Field(75, ge=2, le=100_000)
    """genetic: genomes in a generation."""
    generations: int = Field(10, ge=0, le=10_000)
    """genetic: generations bred in a round."""
    elite: Share = 0.35
    """genetic: the share of a generation that survives unchanged."""
    mutation_rate: Share = 0.2
    """genetic: the chance that a child's gene mutates."""
    selection: Literal["roulette", "rank", "tournament"] = "roulette"
    """genetic: how parents are chosen."""

    block_steps: int = Field(16, ge=1, le=10_000)
    """Steps that the device runs between two turns of the curriculum. It changes results."""
    draw_ahead: bool = True
    """Draw each block while the last one runs, so the curriculum sees losses one block later."""
    devices: int | None = Field(None, ge=1, le=1024)
    """Devices that share a batch; by default one GPU, or a CPU core for every 8 tasks. It changes
    rounding."""
    eval_every: Steps | None = None
    """Steps between points of the learning curve, rounded up to whole blocks; by default a tenth
    of the run."""
    eval_tasks: int = Field(225, ge=1)
    """Test tasks behind each point of the learning curve. The final scores use all."""
    checkpoint_every: NotNegative = 30.0
    """Seconds between checkpoints, or more if saving would take over 0.5% of the time. With 0,
    every block is saved."""


class Settings(Reading, _Training):
    """All of them. Pydantic lists the last base's fields first, and the help follows it."""

    def subject(self) -> str:
        """The name of the task set, or of the table's file."""
        return Path(self.data).name if self.data else self.tasks

    def outputs(self) -> list[str]:
        """The names of a table's outputs, as they are modelled and scored."""
        return [f"log {name}" if self.log_y else name for name in self.y]

    def reading(self) -> options.Reading:
        return options.Reading(**{name: getattr(self, name) for name in Reading.model_fields})

    def columns(self) -> options.Columns:
        return options.Columns(self.id, self.x, self.y, self.group, self.window, self.log_y)
