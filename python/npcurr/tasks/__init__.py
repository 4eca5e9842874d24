"""What a model learns from: your arrays, a simulator, or families of functions."""

from npcurr.tasks.arrays import ArrayTasks
from npcurr.tasks.batch import Tasks
from npcurr.tasks.families import Family, Gene
from npcurr.tasks.sets import Component, TaskSet
from npcurr.tasks.simulator import Simulator
from npcurr.tasks.source import RenewableSource, Source, SourceOptions

__all__ = [
    "ArrayTasks",
    "Component",
    "Family",
    "Gene",
    "RenewableSource",
    "Simulator",
    "Source",
    "SourceOptions",
    "TaskSet",
    "Tasks",
]
