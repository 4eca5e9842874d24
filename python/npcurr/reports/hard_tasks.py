"""Searches the genes' space for the tasks that a run's model does worst on."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd

from npcurr import files, seeds
from npcurr.curricula.protocols import Explorer
from npcurr.evaluation.joint import task_nll
from npcurr.reports.fits import MOST_PANELS, draw_fits
from npcurr.reports.weaknesses import NOT_GENES, PICTURE, TABLE
from npcurr.tables.writer import save_table
from npcurr.tasks import RenewableSource, Tasks, TaskSet
from npcurr.training.trainer import Trainer

_RANDOM_TASKS = 640


def write_weaknesses(folder: Path, trainer: Trainer) -> None:
    """Scores random genomes, and those that the run's pool found hardest. The worst come first."""
    source, rng = trainer.source, seeds.generator(0, "weaknesses")
    if not (isinstance(source, RenewableSource) and source.task_set.genes):
        return
    own, clean = source.task_set, source.task_set.tested
    found = [("chance", clean, clean.random_genomes(_RANDOM_TASKS, rng))]
    if isinstance(trainer.pool, Explorer):
        found.append(("evolution", own, trainer.pool.hardest()))
    frame = pd.concat([_genes(*one[1:]).assign(found_by=one[0]) for one in found])
    batches = [task_set.draw_tasks(genomes, rng) for _, task_set, genomes in found]
    tasks: Tasks = jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
    model = trainer.best_predictor()
    frame["nll"] = task_nll(tasks, model.predict_tasks(tasks))
    worst = np.argsort(-frame["nll"].to_numpy(), kind="stable")
    save_table(frame.iloc[worst][[*NOT_GENES, *frame.columns.drop(NOT_GENES)]], folder / TABLE)
    files.write_figure(folder / PICTURE, draw_fits(model, tasks.take(worst[:MOST_PANELS])))


def _genes(task_set: TaskSet, genomes: np.ndarray) -> pd.DataFrame:
    """A column for each gene, which is empty where the gene's family is not the task's."""
    active = task_set.component_of(genomes)
    columns: dict[str, np.ndarray] = {}
    for index, (component, values) in enumerate(task_set.genes_by_component(genomes)):
        prefix = f"{component.family.name}: " * (len(task_set.components) > 1)
        for gene, own in zip(component.family.genes, values.T, strict=True):
            name = prefix + gene.name + " (gene)" * (gene.name in NOT_GENES)
            columns[name] = np.where(active == index, own, columns.get(name, np.nan))
    return pd.DataFrame(columns).assign(kind=np.array(task_set.labels)[active])
