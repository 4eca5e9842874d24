"""Writing files, one process at a time, so that a crash leaves the old content or the new."""

import contextlib
import errno
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import filelock

from npcurr.errors import InputError, RunError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PARTIAL = ".partial"
_LOCK = ".lock"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_WAITS_FOR_A_READER = (0, 0.05, 0.2, 1.0, 3.0)


class InUse(RunError):
    """Another process holds a file open, which on Windows keeps it from being replaced."""


def safe_name(text: str) -> str:
    """A name that every file system takes."""
    return re.sub(r"[^\w+-]", "_", text)


def is_same(first: Any, second: Any) -> bool:
    """Whether both name one file, through ~ or a link too. "-" names standard input."""
    if not all(isinstance(path, str | os.PathLike) for path in (first, second)):
        return False
    try:
        found = [
            os.fstat(0) if str(p) == "-" else Path(p).expanduser().stat() for p in (first, second)
        ]
    except OSError:
        return False
    return os.path.samestat(*found)


def output_path(path: str | os.PathLike, inputs: Iterable[Any]) -> Path:
    """Where to write, provided that this would overwrite none of the `inputs`."""
    found = Path(path).expanduser()
    if found.is_file() and any(is_same(found.absolute(), other) for other in inputs):
        raise InputError(f"{path} is an input; write to another file")
    return found


def check_empty(folder: Path) -> None:
    if folder.is_file() or any(
        entry.name != _LOCK and entry.suffix != PARTIAL for entry in folder.glob("*")
    ):
        raise InputError(f"{folder} exists and is not an empty folder; choose another")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system holds the lock, so it ends with the process, however that ends."""
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    with write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise RunError(f"another process is writing {folder}") from None
        except (NotImplementedError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
                raise
            raise RunError(
                f"the file system of {folder} has no locks, which keep two processes from writing "
                "one run; choose a folder on another"
            ) from error
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"cannot write {path}: {error.strerror or error}. What was saved before is intact."
        ) from error


@contextlib.contextmanager
def replacing(path: Path, keep_old_as: Path | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk."""
    if path.exists() and not path.is_file():
        # A pipe or a device cannot be replaced.
        with write_errors(path), path.open("wb") as file:
            yield file
        return
    path = path.resolve() if path.is_symlink() else path
    # Two writers must not share it. A checkpoint has one, whose next try clears what a kill left.
    partial = path.with_name(
        path.name + ("" if keep_old_as else f".{secrets.token_hex(4)}") + PARTIAL
    )
    try:
        with write_errors(path):
            with partial.open("wb") as file:
                # A private file stays private. There may be no old file, or no permissions.
                with contextlib.suppress(OSError):
                    shutil.copymode(path, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if keep_old_as and path.exists():
                _rename(path, keep_old_as)
            _rename(partial, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _rename(old: Path, new: Path) -> None:
    for wait in _WAITS_FOR_A_READER:
        time.sleep(wait)
        with contextlib.suppress(PermissionError):
            old.replace(new)
            return
    raise InUse(f"cannot replace {new}, which another program has open. It is intact.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"a picture must be a .png, .svg or .pdf file, got {path}")


def write_figure(path: Path, figure: "Figure") -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:])


def write_json(path: Path, value: Any) -> None:
    write_text(path, to_json(value, indent=2) + "\n")


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    parsed = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(parsed, indent=indent, ensure_ascii=False)


def version(path: str) -> tuple[int, ...] | None:
    """What changes whenever a file is written or replaced; None if it cannot be seen."""
    try:
        status = Path(path).expanduser().stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
