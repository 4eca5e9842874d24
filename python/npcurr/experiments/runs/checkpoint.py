"""The checkpoint format: one `.npz` of arrays, with a JSON manifest of the tree around them.

It holds no pickle and opens without JAX. `docs/runs.md` describes it.
"""

import io
import json
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from npcurr.errors import InputError
from npcurr.experiments import migrations

FORMAT = 2
_MANIFEST = "manifest.json"
_ARRAY, _TUPLE = "$array", "$tuple"
_LARGE_PARTS = ("model", "trainer")


class Damaged(Exception):
    """The file is not a whole checkpoint."""


def write(file: IO[bytes], tree: Mapping[str, Any]) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def store(node: Any, name: str) -> Any:
            if isinstance(node, Mapping) and all(isinstance(key, str) for key in node):
                return {key: store(child, f"{name}/{key}") for key, child in node.items()}
            if isinstance(node, list | tuple):
                items = [store(child, f"{name}/{index}") for index, child in enumerate(node)]
                return items if isinstance(node, list) else {_TUPLE: items}
            if node is None or isinstance(node, bool | int | float | str):
                return node
            array = np.asarray(node)
            if array.dtype.hasobject or isinstance(node, bytes):
                raise InputError(
                    f"cannot save {name}, a {type(node).__name__}: state must be made of arrays, "
                    "numbers, strings, lists, tuples, and dicts with string keys"
                )
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
            return {_ARRAY: name}

        state = {key: store(child, key) for key, child in tree.items()}
        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "state": state}))


def read(path: Path, parts: Collection[str] | None = None) -> dict[str, Any]:
    """The saved tree in the present format; with `parts`, less its other large parts.

    Every byte used is checked against a CRC.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] not in (1, FORMAT):
                raise InputError(
                    f"{path} has format {manifest['format']}, but this version of npcurr reads "
                    f"formats up to {FORMAT}; upgrade npcurr"
                )

            def restore(node: Any) -> Any:
                if isinstance(node, list):
                    return [restore(child) for child in node]
                if not isinstance(node, dict):
                    return node
                if _TUPLE in node:
                    return tuple(restore(node[_TUPLE]))
                if _ARRAY in node:
                    # Reading the whole member is what makes zipfile check it.
                    return np.load(io.BytesIO(archive.read(f"{node[_ARRAY]}.npy")))
                return {key: restore(child) for key, child in node.items()}

            skipped = () if parts is None else set(_LARGE_PARTS) - set(parts)
            tree = {
                key: restore(node) for key, node in manifest["state"].items() if key not in skipped
            }
            return migrations.checkpoint(tree) if manifest["format"] == 1 else tree
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    # A flipped bit in a zip's headers surfaces as nearly any kind of exception.
    except Exception as error:
        raise Damaged(f"{path} is damaged ({error})") from error
