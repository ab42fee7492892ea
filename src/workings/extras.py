"""Says which extra to install when an optional library is missing."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from workings.errors import ConfigError


@contextmanager
def needing_extra(extra: str, who: str) -> Iterator[None]:
    """Goes around the imports."""
    try:
        yield
    except ImportError as error:
        raise ConfigError(
            f"{who} needs the {extra!r} extra ({error}): pip install 'workings[{extra}]'"
        ) from error


def require_modules(extra: str, who: str, *modules: str) -> None:
    """Without the cost of importing them."""
    with needing_extra(extra, who):
        for module in modules:
            if importlib.util.find_spec(module) is None:
                raise ModuleNotFoundError(f"{module} is missing")
