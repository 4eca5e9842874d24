"""Builds the reference from the docstrings: python docs/reference.py [FOLDER]"""

import importlib
import sys
from pathlib import Path

import pdoc

PARTS = ["samplers", "genetic", "tasks", "models", "curricula"]
PARTS += ["experiments.settings", "experiments.studies.options"]
MODULES = ["npcurr", *(f"npcurr.{part}" for part in PARTS)]

# Some names load on first use, and pdoc sees only those that a module already holds.
for module in map(importlib.import_module, MODULES):
    vars(module).update({name: getattr(module, name) for name in getattr(module, "__all__", ())})
pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc(*MODULES, output_directory=Path(sys.argv[1] if len(sys.argv) > 1 else "site"))
