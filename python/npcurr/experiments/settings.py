"""Every setting of a run, declared once for the flag, the file and the function.

Each class is one group of `npcurr train --help`, under the first line of its docstring. The
defaults are the recipe of `np` on `families`; `recipes` has the others.
"""

from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from npcurr import descriptions
from npcurr.bounds import (
    Epsilon,
    Generations,
    Margin,
    NotNegative,
    Population,
    Positive,
    PositiveCount,
    PositiveShare,
    Ratio,
    Share,
)
from npcurr.curricula import ActiveBias, Genetic, Regret, Replay
from npcurr.tables import options

Steps = Annotated[int, Field(ge=1, le=1_000_000_000)]
Points = Annotated[int, Field(ge=1, le=16_384)]
Columns = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Texts = Annotated[
    list[Annotated[str, BeforeValidator(str)]],
    BeforeValidator(lambda v: [v] if isinstance(v, str | int | float) else v),
]
Named = Annotated[Any, BeforeValidator(lambda v: fspath(v) if isinstance(v, PathLike) else v)]
"""A name or a path; in Python an object too, and in a run's files that object's description."""
NAMED = ("strategy", "tasks", "data", "model", "init")


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )


class Common(Strict):
    """Common options"""

    strategy: Named = "uniform"
    """The curriculum: uniform, regret, learnable, active_bias, replay, screenernet, fresh, genetic
    or your own module:Class. Join a sampler, a weighter and a pool with +."""
    tasks: Named = None
    """A task set (families, the default; noisy, fourier, junk, redundant, dirty, sir,
    lotka-volterra, gp-rbf, gp-matern, gp-periodic), your own module:NAME, or an .npz file with the
    arrays x and y."""
    data: Named = None
    """A table with one row for each point, in place of a task set: a CSV, TSV, Parquet or Excel
    file, or - for standard input."""
    model: Named = "np"
    """np, cnp, anp, tnp, convcnp or your own module:Class. The default is np on a task set, convcnp
    on images and fields, and tnp on your other tasks and tables."""
    init: Named = "tuned"
    """The first weights: the folder of a trained model to go on from, or random ones, tuned or
    published. The published ones stall for thousands of steps."""
    preset: Literal["default", "mihai2024", "yoner2024"] = "default"
    """Our recipe, or a thesis's published settings."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Fixes the initial weights, the pool and every draw."""
    steps: Steps = 2600
    """Optimiser steps."""
    batch_size: int = Field(32, ge=1, le=65_536)
    """Tasks in a step."""
    y_range: Annotated[list[float], Field(max_length=2)] = []
    """The least and the greatest possible y; either may be inf. By default a table's least is 0 if
    no y is negative, and images are bounded where their values pile up."""


class Table(Strict):
    """A table's columns"""

    id: Columns = []
    """The columns that tell series apart."""
    x: Columns = []
    """The input columns, numbers or dates."""
    y: Columns = []
    """The columns to predict."""
    covariates: Columns = []
    """Columns of numbers or categories that are known wherever y is wanted."""
    group: Columns = []
    """Series that agree in these columns are held out together."""
    folds: int = Field(4, ge=2, le=16)
    """The series are held out in this many parts, each from a network of its own."""
    window: Annotated[str, BeforeValidator(str)] | None = None
    """Cut series into windows of this length in the first x, such as 24 or 7d."""
    log_y: bool = False
    """Model the logarithm of y, in place of a transform that is learnt."""
    augment: Share = 0.0
    """The most of a series' variance that a visit swaps for a draw from the population."""
    patience: int = Field(0, ge=0, le=12)
    """Stop after this many of the run's 12 checks bring no gain on held-out series; 0 for never.
    It is 5 unless steps is given."""


class Reading(Strict):
    """How a table is written"""

    separator: str | None = None
    """What parts the columns; by default the reader finds it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark; by default the one that a column's values show."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """The mark between groups of three digits."""
    date_format: str | None = None
    """The form of dates that are not year-month-day, such as %d/%m/%Y."""
    encoding: str = "utf-8"
    """The text's encoding: any that Python knows, such as cp1252 or utf-16."""
    skip_rows: int | None = Field(None, ge=0, le=1_000_000)
    """Lines above the header; by default the reader finds them."""
    missing: Texts = []
    """More texts or numbers that stand for a missing value, such as -999."""
    sheet: str | None = None
    """A workbook's sheet; by default the one that has the wanted columns."""


class TaskShapes(Strict):
    """Task sets, simulators and arrays"""

    pool_size: int = Field(12_800, ge=1, le=10_000_000)
    """Tasks drawn for the pool; 4,096 under fresh or genetic alone. Arrays have their own."""
    stream: bool = False
    """Train on new tasks at every step, in place of a pool."""
    context: Points | None = None
    """Context points in a test task, if not the tasks' own number."""
    targets: Points | None = None
    """Target points in a task, if not the tasks' own number."""
    vary_context: bool = True
    """Train on contexts of every size, from none to nearly all of a task's points."""
    resplit: bool = True
    """Split a task's points into context and targets anew at each visit."""
    scale: bool = True
    """Standardise x and y, by the training tasks."""


class Architecture(Strict):
    """Built-in models"""

    width: int = Field(64, ge=16, le=4096, multiple_of=8)
    """The width of the model's embeddings."""
    depth: int = Field(2, ge=1, le=64)
    """Decoder blocks, or transformer layers."""
    distribution: Literal["gaussian", "student", "mixture"] = "gaussian"
    """What is predicted: a Gaussian, Student's heavy-tailed t, or a mixture of 3 Gaussians."""
    neighbours: int = Field(12, ge=0, le=32)
    """tnp: how many points of the context each point is kriged from; 0 for a plain transformer."""
    resolution: Annotated[list[Annotated[int, Field(ge=2)]], Field(max_length=2)] = []
    """convcnp: its grid's nodes along each axis of x; by default those of the tasks' own grid, up
    to 64, or else 128, or 32 by 32."""
    max_std: float = Field(float("inf"), gt=0)
    """A cap on the model's standard deviations."""
    posterior: bool = False
    """Train a latent model on a latent drawn from context and targets, as the theses do. The
    targets then leak through it, which leaves predictions overconfident."""
    kl_weight: NotNegative = 1e-4
    """The weight of a latent model's KL term."""


class Optimisation(Strict):
    """The optimiser"""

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


class Strategies(Strict):
    """Built-in strategies"""

    burn_in: Share = ActiveBias.burn_in
    """active_bias: the share of the run spent on shuffled epochs."""
    epsilon: Epsilon = ActiveBias.epsilon
    """active_bias: added to every score. "mean" is the mean score, whatever the loss's scale."""
    max_ratio: Ratio = ActiveBias.max_ratio
    """active_bias: the most that a task is drawn, as a multiple of its uniform share, or inf."""
    temperature: Positive = Replay.temperature
    """replay: β in rank^(-1/β)."""
    staleness: Share = Replay.staleness
    """replay: the share of draws that go by time since the last visit."""
    focus: Share = Regret.focus
    """regret: the most of the draws that follow the regrets."""
    regret_margin: Margin = Regret.regret_margin
    """regret: in nats, the headroom from which a task counts as wholly learnable."""
    screener: Literal["pooled", "published"] = "pooled"
    """screenernet: a network that pools over points, or the thesis's, which reads them in order."""
    screener_burn_in: Share = 0.1
    """screenernet: the share of the run in which it learns while all weights are 1."""
    screener_margin: Positive = 1.5
    """screenernet: M, the error at which a task's weight reaches 1."""
    round_every: PositiveCount = Genetic.round_every
    """fresh and genetic: visits between replacements, rounded up to whole blocks."""
    round_share: PositiveShare | None = None
    """fresh and genetic: the share of the pool that a round replaces, oldest first; by default a
    task for each visit, or 6% beside a sampler other than uniform."""
    evolved_share: Share = Genetic.evolved_share
    """genetic: the share of new tasks that are evolved; under regret, less unless most are dull."""
    archive: bool = Genetic.archive
    """genetic: keep the hardest genome of each niche from round to round."""
    fitness: Literal["regret", "rmse"] = Genetic.fitness
    """genetic: what counts as hard: the NLL above that of the family's easy tasks, or the RMSE."""
    population: Population = Genetic.population
    """genetic: genomes in a generation, and niches in the archive."""
    generations: Generations = Genetic.generations
    """genetic: generations bred in a round."""
    elite: Share = Genetic.elite
    """genetic: without an archive, the share of a generation that survives unchanged."""
    mutation_rate: Share = Genetic.mutation_rate
    """genetic: the chance that a child's gene mutates."""
    selection: Literal["roulette", "rank", "tournament"] = Genetic.selection
    """genetic: how parents are chosen."""


class Running(Strict):
    """Devices, scores and checkpoints"""

    block_steps: int = Field(16, ge=1, le=10_000)
    """Steps that the device runs between two turns of the curriculum. It changes results."""
    draw_ahead: bool = True
    """Draw each block while the last one runs, so the curriculum sees losses one block later."""
    devices: int | None = Field(None, ge=1, le=1024)
    """Devices that share a batch; by default one GPU, or a CPU core for every 8 tasks. It changes
    rounding."""
    latent_samples: int = Field(4, ge=1, le=256)
    """Latent samples in a latent model's predictive mixture."""
    widen: bool = True
    """Widen predictions where the model fails to predict its own context, and past the x of
    training. Tables do not use it."""
    keep: Literal["last", "lowest_loss"] = "last"
    """Which weights are saved and scored: the last, or as in Mihai's thesis, those that had the
    lowest loss on one training batch."""
    eval_every: Steps | None = None
    """Steps between points of the learning curve, rounded up to whole blocks; by default a tenth
    of the run."""
    eval_tasks: int = Field(225, ge=1)
    """Test tasks behind each point of the learning curve, of which at most 1,280 are used. The
    final scores use all."""
    checkpoint_every: NotNegative = 30.0
    """Seconds between checkpoints, or more if saving would take over 0.5% of the time. With 0,
    every block is saved."""


class Settings(Running, Strategies, Optimisation, Architecture, TaskShapes, Reading, Table, Common):
    """All of them. Pydantic lists the last base's fields first."""

    def stored(self) -> dict[str, Any]:
        """As files hold them: objects are described, and what is unset or unused is left out."""
        unused = () if isinstance(self.model, str) else Architecture.model_fields
        return {
            name: descriptions.describe(value)
            for name, value in self
            if value is not None and name not in unused
        }

    @property
    def is_table(self) -> bool:
        return self.data is not None

    @property
    def goes_on(self) -> bool:
        """Whether the first weights are a trained model's."""
        return not (isinstance(self.init, str) and self.init in ("tuned", "published"))

    def subject(self) -> str:
        """The name of the task set, or of the file or object that holds the tasks."""
        return Path(descriptions.label(self.data if self.is_table else self.tasks)).name

    def reading(self) -> options.Reading:
        return options.Reading(**{name: getattr(self, name) for name in Reading.model_fields})

    def columns(self) -> options.Columns:
        return options.Columns(
            self.id, self.x, self.y, self.group, self.window, self.log_y, self.covariates
        )
