"""The files of a run, and who may write them."""

import contextlib
import itertools
import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from npcurr import files
from npcurr.config.resolve import read_toml, to_toml, validate
from npcurr.config.settings import Settings
from npcurr.errors import InputError
from npcurr.runs import checkpoint

_log = logging.getLogger("npcurr")


@dataclass(frozen=True)
class Run:
    """A run's folder. It can stand wherever a path can."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def summary(self) -> dict[str, Any]:
        """The final scores, counts, timings and versions."""
        return json.loads((self.path / "summary.json").read_bytes())

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The learning curve."""
        return [json.loads(row) for row in (self.path / "metrics.jsonl").read_bytes().splitlines()]


class SavedModel(NamedTuple):
    settings: Settings
    state: dict[str, Any]


class RunFolder:
    def __init__(self, path: str | Path | Run) -> None:
        self.path = Path(path).expanduser()
        self._config = self.path / "config.toml"
        self._latest = self.path / "checkpoint.npz"
        self._previous = self.path / "checkpoint.previous.npz"
        self._latest_is_damaged = False

    @classmethod
    def with_new_name(cls, settings: Settings) -> "RunFolder":
        stem = files.safe_name(f"{settings.model}-{settings.tasks}-{settings.strategy}")
        with files.write_errors(Path("runs")):
            Path("runs").mkdir(exist_ok=True)
        for number in itertools.count(1):
            path = Path("runs", f"{stem}-{number}")
            with files.write_errors(path), contextlib.suppress(FileExistsError):
                path.mkdir()
                break
        return cls(path)

    def has_settings(self) -> bool:
        return self._config.is_file()

    def has_summary(self) -> bool:
        return (self.path / "summary.json").exists()

    def check_unused(self) -> None:
        if self.has_settings():
            raise InputError(
                f"{self.path} already holds a run; choose another folder, or continue it with "
                f"`npcurr resume`"
            )
        files.check_empty(self.path)

    def write_settings(self, settings: Settings) -> None:
        files.write_text(self._config, to_toml(settings))

    def read_settings(self, saved: Mapping[str, Any] | None) -> Settings:
        """The run's settings, provided that its file still says what its checkpoint does."""
        if not self.has_settings():
            raise InputError(f"{self.path} is not a run: it has no {self._config.name}")
        settings = validate(read_toml(self._config), f"{self._config}: ")
        for name, value in validate(saved["settings"]) if saved else ():
            if getattr(settings, name) != value:
                raise InputError(
                    f"{self._config} has changed since the run began: {name} was {value!r} and is "
                    f"now {getattr(settings, name)!r}. Change it back, or start a new run from it "
                    "with `npcurr train --config`"
                )
        return settings

    def write_checkpoint(self, state: Mapping[str, Any]) -> None:
        with files.replacing(
            self._latest, None if self._latest_is_damaged else self._previous
        ) as file:
            checkpoint.write(file, state)
        self._latest_is_damaged = False

    def read_checkpoint(self, parts: Collection[str] | None = None) -> dict[str, Any] | None:
        """The newest checkpoint that is whole, or None if none was ever written."""
        problems = []
        for path in filter(Path.exists, (self._latest, self._previous)):
            try:
                state = checkpoint.read(path, parts)
            except checkpoint.Damaged as damage:
                problems.append(str(damage))
                continue
            if problems:
                self._latest_is_damaged = True
                _log.warning("%s; using the earlier %s", problems[0], path.name)
            return state
        if problems:
            raise InputError(
                f"{'; '.join(problems)}, and there is no earlier good checkpoint. To repeat the "
                f"run, use `npcurr train --config {self._config}`"
            )
        return None

    def read_model(self) -> SavedModel:
        saved = self.read_checkpoint(["settings", "model", "step"])
        if saved is None or saved["step"] == 0:
            self.read_settings(None)
            raise InputError(f"{self.path} has no trained model yet; run `npcurr resume`")
        settings = validate(saved["settings"])
        if saved["step"] < settings.steps:
            _log.warning(
                "%s is unfinished: this is step %d of %d", self.path, saved["step"], settings.steps
            )
        return SavedModel(settings, saved["model"])

    def is_finished(self) -> bool:
        """The summary is written last. A damaged last checkpoint leaves the run to finish again."""
        if not self.has_summary():
            self.read_settings(None)
            return False
        try:
            saved = checkpoint.read(self._latest)
        except checkpoint.Damaged:
            return False
        return saved["step"] == self.read_settings(saved).steps

    def write_metrics(self, rows: Sequence[Mapping[str, Any]]) -> None:
        files.write_text(
            self.path / "metrics.jsonl", "".join(files.to_json(r) + "\n" for r in rows)
        )

    def append_metrics(self, row: Mapping[str, Any]) -> None:
        """A torn line does no harm: resuming rewrites the file from the checkpoint's rows."""
        path = self.path / "metrics.jsonl"
        with files.write_errors(path), path.open("a", encoding="utf-8") as file:
            file.write(files.to_json(row) + "\n")

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        files.write_json(self.path / "summary.json", summary)
