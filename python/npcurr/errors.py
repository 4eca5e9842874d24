"""The failures that are the caller's to mend. The command line prints them without a traceback."""


class InputError(ValueError):
    """A setting, file or array cannot be used as given. Nothing was changed."""


class RunError(RuntimeError):
    """A run cannot go on. What it had saved is intact."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped a run, which saved its state first."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return Interrupted, (str(self), self.signal_number)
