"""The `npcurr` command. Results go to standard output, progress and errors to standard error."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

import npcurr
from npcurr.cli.environment import prepare_for_jax
from npcurr.errors import InputError, Interrupted, RunError
from npcurr.machine import collect_garbage_rarely

_COMMANDS = {
    "train": (
        "Train a model under a curriculum.\n\nFlags override the file, the file the preset, and "
        "the preset the defaults. The defaults shown are those of np on families."
    ),
    "resume": "Continue a run from its last checkpoint.",
    "evaluate": "Score a run's model on a task set, a suite or a table.",
    "predict": "Predict new series from their first few points.",
    "compare": (
        "Say whether a curriculum or a setting helps, from runs paired by seed.\n\nThe same "
        "command finishes what is missing, and more seeds or strategies add to the study."
    ),
    "report": "Write the HTML report of a run or a study.",
    "reproduce": (
        "Re-run a thesis, and test its claims.\n\nIt also takes the options of train, such as "
        "--steps for a quick look."
    ),
}


def _app() -> App:
    app = App(
        name="npcurr",
        help="Neural Processes trained in JAX under curricula whose bookkeeping runs in Rust.",
        version=lambda: npcurr.__version__,
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
        default_parameter=Parameter(negative_iterable=(), consume_multiple=True),
    )
    for name, summary in _COMMANDS.items():
        app.command(f"npcurr.cli.{name}:{name}", name=name, help=summary, help_format="markdown")
    return app


def _exit(message: object, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def _one_line(error: CycloptsError) -> str:
    from pydantic import ValidationError

    from npcurr.bounds import explain

    cause = error.__cause__ or error.__context__
    return explain(cause) if isinstance(cause, ValidationError) else str(error)


def main(arguments: Sequence[str] | None = None) -> None:
    logging.basicConfig(format="%(message)s")
    # A user's own module usually lies in the folder they run from. Installed ones come first.
    sys.path.append(str(Path.cwd()))
    collect_garbage_rarely()
    prepare_for_jax()
    try:
        _app()(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        _exit(f"error: {_one_line(error)}", 2)
    except InputError as error:
        _exit(f"error: {error}", 2)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Flushing at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except RunError as error:
        _exit(f"error: {error}", 1)
    except Interrupted as stop:
        _exit(stop, 128 + stop.signal_number)
    except KeyboardInterrupt:
        _exit("Stopped.", 128 + signal.SIGINT)
