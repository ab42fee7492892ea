"""Every error that the package raises on purpose.

WorkingsError
├── ConfigError           a setting, a flag or a missing extra
├── InputError            a file or an argument that cannot be used
│   ├── NotFoundError     no such trace, conversation, workspace or sandbox file
│   └── LimitError        it is past a stated limit
├── SandboxError          the sandbox is closed or broken
│   ├── IsolationError    no jail could be set up, so nothing ran
│   └── CapacityError     there is no room for another sandbox now
├── ModelError            the model could not be loaded or did not answer
└── StoreError            the database or the blobs cannot be used
"""


class WorkingsError(Exception):
    """The base of every error below. Its message is written for the user."""


class ConfigError(WorkingsError):
    """A setting or flag is wrong, or an optional part is not installed."""


class InputError(WorkingsError):
    """A file or an argument cannot be used."""


class NotFoundError(InputError):
    """The named trace, conversation, workspace or sandbox file does not exist."""


class LimitError(InputError):
    """The input is past a stated limit."""


class SandboxError(WorkingsError):
    """The sandbox is closed or broken. An error in the code that it runs is a result, not an exception."""


class IsolationError(SandboxError):
    """No jail could be set up on this machine, so nothing ran."""

    def __init__(self, message: str, causes: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.causes = causes or {}
        """Why each back end that was tried does not work."""


class CapacityError(SandboxError):
    """There is no room for another sandbox now. It may work once others have closed."""


class ModelError(WorkingsError):
    """The model could not be loaded or did not answer."""


class StoreError(WorkingsError):
    """The database or the blobs cannot be used."""
