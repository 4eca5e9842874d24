"""What the command line tells JAX before it loads. The library itself leaves all this alone."""

import contextlib
import os
import re
import warnings
from pathlib import Path
from typing import Any

import platformdirs

_CACHE_BYTES = 500_000_000
_DAMAGED = r"Error reading persistent compilation cache entry for '(\w+)'"


def prepare_for_jax() -> None:
    """Keep compiled programs between commands, unless the user has their own arrangement."""
    # JAX goes on when an entry cannot be written; that needs no remark.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    _replace_damaged_entries()
    # Recording where each operation came from slows every start, and serves only a profiler.
    os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := _private_cache()):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def _replace_damaged_entries() -> None:
    """JAX warns of an entry that it cannot read, compiles afresh, and saves the result only if
    the entry is gone by then. The warning names the program, but not which of its entries."""
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (damaged := re.match(_DAMAGED, str(message))):
            show(message, *details, **more)
        elif folder := os.environ.get("JAX_COMPILATION_CACHE_DIR"):
            for entry in Path(folder).glob(f"{damaged[1]}-*-cache"):
                with contextlib.suppress(OSError):
                    entry.unlink()

    warnings.filterwarnings("always", _DAMAGED)
    warnings.showwarning = remove_or_show


def _private_cache() -> str | None:
    """The cache holds code that gets run, so one that someone else could write to is not used."""
    folder = platformdirs.user_cache_path("npcurr") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    # Windows has no owners of this kind; its per-user cache folder is private by its access list.
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        return None
    return str(folder) if os.access(folder, os.W_OK) else None
