"""Which of the GGUF files in a repository or folder is meant."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

# Best trade of size against quality first.
_PREFERRED = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0")
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)


def list_folder(folder: Path) -> list[str]:
    """The files under `folder`, relative to it, apart from hidden ones."""
    found = (path.relative_to(folder) for path in folder.rglob("*.[gG][gG][uU][fF]") if path.is_file())
    return [path.as_posix() for path in found if not any(part.startswith(".") for part in path.parts)]


def model_files(names: Iterable[str]) -> list[str]:
    """One name a model: its first shard, and no vision projectors."""
    return sorted(
        name
        for name in names
        if name.lower().endswith(".gguf") and "mmproj" not in name.lower() and shards(name)[0] == name
    )


def choose_file(names: Iterable[str], wanted: str | None) -> str | None:
    """The model with that file name or quantisation, else the usual one. None if there is no clear choice."""
    models = model_files(names)
    if wanted and wanted.lower().endswith(".gguf"):
        return next((name for name in models if wanted in (name, PurePosixPath(name).name)), None)
    if not wanted and len(models) == 1:
        return models[0]
    for quantisation in [wanted] if wanted else _PREFERRED:
        ending = re.compile(rf"(^|[-._/]){re.escape(quantisation)}\.gguf$", re.IGNORECASE)
        if matches := [name for name in models if ending.search(_SHARD.sub("", name))]:
            return matches[0] if len(matches) == 1 else None
    return None


def shards(name: str) -> list[str]:
    """Every file of the model that `name` is part of, in order."""
    match = _SHARD.search(name)
    if not match:
        return [name]
    count = max(int(match[2]), 1)
    return [_SHARD.sub(f"-{number:05}-of-{match[2]}", name) for number in range(1, count + 1)]


def explain_no_choice(place: str, names: Iterable[str], wanted: str | None) -> str:
    models = model_files(names)
    if not models:
        return f"{place} has no GGUF model. Name a repository, folder or file that holds one."
    problem = f"has no single match for {wanted!r}" if wanted else "has several models"
    return f"{place} {problem}. Name one of its files: {', '.join(models[:30])}"
