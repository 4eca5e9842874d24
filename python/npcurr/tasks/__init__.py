"""What a model learns from: families of functions, task sets, and batches of points."""

from npcurr.tasks.batch import Tasks
from npcurr.tasks.families import Family, Gene
from npcurr.tasks.sets import Component, TaskSet

__all__ = ["Component", "Family", "Gene", "TaskSet", "Tasks"]
