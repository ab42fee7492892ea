"""Imports a grader that a rubric names. This runs the user's own code, here on the host."""

import contextlib
import hashlib
import importlib
import inspect
import sys
from pathlib import Path
from types import ModuleType

from workings.errors import InputError
from workings.grading.rubrics.grader import Grader
from workings.grading.yaml_file import suggestion


def import_grader(reference: str, folder: Path) -> tuple[type[Grader], str]:
    """The class named by `file.py:Class` or `module:Class`, and a hash of the file that defines it."""
    where, _, name = reference.rpartition(":")
    path = folder / Path(where).expanduser()
    if where.endswith(".py") and not path.is_file():
        raise InputError(f"there is no file {path}. The path is relative to the rubric's folder.")
    # As for a script, the modules beside it can be imported. They come last, so that they shadow nothing.
    beside = str((path.parent if where.endswith(".py") else folder).resolve())
    if beside not in sys.path:
        sys.path.append(beside)
    try:
        module = module_from_file(path.resolve()) if where.endswith(".py") else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {where}: {type(error).__name__}: {error}") from None

    graders = {key: value for key, value in vars(module).items() if _is_grader(value)}
    if name in vars(module) and name not in graders:
        raise InputError(f"{name} must be a subclass of workings.Grader with a method `grade(self, run)`.")
    if name not in graders:
        advice = suggestion(name, graders) if graders else "It has no subclass of workings.Grader."
        raise InputError(f"{where} has no class {name!r:.80}. {advice}")
    source = b""
    with contextlib.suppress(OSError, TypeError):  # without a file, only its `version` tells of a change
        source = Path(inspect.getfile(graders[name])).read_bytes().replace(b"\r\n", b"\n")
    return graders[name], hashlib.sha256(source).hexdigest()


def _is_grader(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Grader) and not inspect.isabstract(value)


def module_from_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = f"workings_grader_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        sys.modules[name] = module  # dataclasses look their module up
        try:
            # Not through the import system, whose cache can miss an edit made within the same second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
