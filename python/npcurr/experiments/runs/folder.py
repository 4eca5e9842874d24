"""The files of a run, and who may write them."""

import contextlib
import itertools
import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from npcurr import descriptions, files, text
from npcurr.errors import InputError
from npcurr.experiments import migrations
from npcurr.experiments.resolve import read_toml, validate
from npcurr.experiments.runs import checkpoint
from npcurr.experiments.settings import Settings

_log = logging.getLogger("npcurr")


@dataclass(frozen=True)
class Run:
    """A run's folder. It can stand wherever a path can."""

    path: Path

    def __repr__(self) -> str:
        if not (self.path / "summary.json").exists():
            return f"Run({str(self.path)!r}, unfinished)"
        summary = self.summary
        nll = text.number(summary["test"]["nll"])
        return f"Run({str(self.path)!r}, {summary['steps']:,} steps, test NLL {nll})"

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


class RunFolder:
    def __init__(self, path: str | PathLike) -> None:
        if not isinstance(path, str | PathLike):
            raise InputError(f"expected a folder, got {type(path).__name__}")
        self.path = Path(path).expanduser()
        self._config = self.path / "config.toml"
        self._latest = self.path / "checkpoint.npz"
        self._previous = self.path / "checkpoint.previous.npz"
        self._model = self.path / "model.npz"
        self._latest_is_damaged = False

    @classmethod
    def with_new_name(cls, settings: Settings) -> "RunFolder":
        model, strategy = map(descriptions.label, (settings.model, settings.strategy))
        stem = files.safe_name(f"{model}-{Path(settings.subject()).stem}-{strategy}")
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
        files.write_text(self._config, tomli_w.dumps(settings.stored()))

    def read_settings(self, saved: Mapping[str, Any] | None) -> Settings:
        """The run's settings, provided that its file still says what its checkpoint does."""
        if not self.has_settings():
            raise InputError(f"{self.path} is not a run: it has no {self._config.name}")
        settings = validate(migrations.settings(read_toml(self._config)), f"{self._config}: ")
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

    def write_model(self, state: Mapping[str, Any]) -> None:
        """A model on its own. It replaces an earlier one, but never joins a run."""
        if self.has_settings():
            raise InputError(f"{self.path} holds a run; save the model in another folder")
        with files.write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with files.replacing(self._model) as file:
            checkpoint.write(file, state)

    def read_model(self) -> tuple[Settings, dict[str, Any]]:
        """Of a run, or one that was saved on its own."""
        if self._model.exists():
            try:
                alone = checkpoint.read(self._model)
            except checkpoint.Damaged as damage:
                raise InputError(str(damage)) from damage
            return validate(alone["settings"]), alone
        saved = self.read_checkpoint(["model"])
        if saved is None or saved["step"] == 0:
            self.read_settings(None)
            raise InputError(f"{self.path} has no trained model yet; run `npcurr resume`")
        settings = validate(saved["settings"])
        if not saved["finished"]:
            _log.warning(
                "%s is unfinished: this is step %d of %d", self.path, saved["step"], settings.steps
            )
        return settings, saved

    def is_finished(self) -> bool:
        """The summary is written last. A damaged last checkpoint leaves the run to finish again."""
        if not self.has_summary():
            self.read_settings(None)
            return False
        try:
            saved = checkpoint.read(self._latest)
        except checkpoint.Damaged:
            return False
        self.read_settings(saved)
        return saved["finished"]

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
