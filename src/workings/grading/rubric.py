"""A rubric: named rules from a YAML file, and a version that changes with anything that could change a grade."""

import hashlib
import inspect
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from workings.errors import InputError
from workings.grading.grader import Grader
from workings.grading.judge import DEFAULT_QUESTION, Judge
from workings.grading.options import checked_options
from workings.grading.rules import BUILT_IN
from workings.grading.user_graders import import_grader
from workings.models import Model, ModelInfo, resolve_model
from workings.store.database import plain
from workings.text import suggestion
from workings.trace.origin import package_version
from workings.yaml_file import Location, YamlFile

_DEFAULT = Path(__file__).with_name("default.yaml")
OF_A_WATCH = ("judge", "alerts")
"""Keys that only `workings watch` reads."""
_NAME_CHARACTERS = 100
_SHAPE = "A rubric has a line `rules:`, and under it a line such as `- claims_backed` for each rule."


@dataclass(frozen=True)
class Rule:
    name: str
    description: str
    grader: Grader
    definition: object = None
    """JSON data with all that its verdicts depend on, apart from the grader's version."""


@dataclass(frozen=True)
class Rubric:
    name: str
    rules: tuple[Rule, ...]

    @property
    def judge(self) -> ModelInfo | None:
        return next((rule.grader.model.info for rule in self.rules if isinstance(rule.grader, Judge)), None)

    @cached_property
    def version(self) -> str:
        rules = [
            [rule.name, rule.description, str(rule.grader.version), rule.definition] for rule in self.rules
        ]
        content = json.dumps([self.name, rules, package_version()], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]


def load_rubric(path: Path | None = None, model: str | Model | None = None) -> Rubric:
    """The rubric in a file, or the default one. With a model, one that has no judge gets a general one."""
    path = path or _DEFAULT
    file = YamlFile.read(path)
    entries = _entries(file)
    name = _name(file, ("name",), file.data.get("name") or path.stem)
    if model is not None and not any(entry["rule"] == "judge" for entry in entries):
        entries.append({"rule": "judge"})
        name += "+judge"

    # The model is loaded last: that may take minutes, and should not end in a complaint about a typo.
    drafts = _drafts(file, entries, path.parent)
    for draft in drafts:
        if draft.kind is Judge and model is None:
            raise file.error(draft.at, "a judge needs a model. Pass --model, or take this rule out.")
    rules = {draft.name: draft.build() for draft in drafts if draft.kind is not Judge}
    if model is not None:
        judge = resolve_model(model)
        rules |= {draft.name: draft.build(judge) for draft in drafts if draft.kind is Judge}
    return Rubric(name, tuple(rules[draft.name] for draft in drafts))


class SplitRubric:
    """One whose judges see only some runs. They are then a rubric of their own. Without a folder, only our rules."""

    def __init__(self, file: YamlFile, folder: Path | None, name: str) -> None:
        self._file, has_rules = file, "rules" in file.data
        self._drafts = _drafts(file, _entries(file), folder) if has_rules else []
        self._name = _name(file, ("name",), file.data.get("name") or name)
        own = tuple(draft.build() for draft in self._drafts if draft.kind is not Judge)
        self.for_all = Rubric(self._name, own) if own else load_rubric()
        self.name_of_judges = f"{self._name}+judge"
        self.judges = [draft.name for draft in self._drafts if draft.kind is Judge]

    def judged_by(self, model: Model) -> Rubric:
        """A general judge, if it has none."""
        judges = [draft for draft in self._drafts if draft.kind is Judge]
        judges = judges or [_Draft(self._file, (), {"rule": "judge"}, None)]
        return Rubric(self.name_of_judges, tuple(draft.build(model) for draft in judges))


def _drafts(file: YamlFile, entries: list[dict[str, Any]], folder: Path | None) -> list["_Draft"]:
    drafts = [_Draft(file, ("rules", index), entry, folder) for index, entry in enumerate(entries)]
    for index, draft in enumerate(drafts):
        if any(draft.name == earlier.name for earlier in drafts[:index]):
            raise file.error(draft.at, f"two rules are called {draft.name}. Give this one a `name:`.")
    return drafts


def _entries(file: YamlFile) -> list[dict[str, Any]]:
    if not isinstance(file.data, dict):
        raise file.error((), f"this is not a rubric. {_SHAPE}")
    for key in file.data.keys() - {"name", "rules", *OF_A_WATCH}:
        raise file.error((key,), f"a rubric has no key {key!r:.80}. {suggestion(key, ['name', 'rules'])}")
    listed = file.data.get("rules")
    if not listed or not isinstance(listed, list):
        raise file.error(("rules",), f"there is no list of rules. {_SHAPE}")
    entries = [{"rule": entry} if isinstance(entry, str) else entry for entry in listed]
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("rule"), str):
            meant = (
                next((key for key in entry if key in BUILT_IN), "NAME") if isinstance(entry, dict) else "NAME"
            )
            advice = f"Write `- rule: {meant}`, with its options on the lines below."
            raise file.error(("rules", index), f"this does not say which rule it is. {advice}")
    return entries


def _name(file: YamlFile, at: Location, given: object) -> str:
    name = plain(" ".join(str(given).split()))
    if isinstance(given, list | dict) or not 0 < len(name) <= _NAME_CHARACTERS:
        raise file.error(at, f"a name is text of 1 to {_NAME_CHARACTERS} characters.")
    return name


class _Draft:
    """One rule of a file, checked but not yet constructed."""

    def __init__(self, file: YamlFile, at: Location, entry: dict[str, Any], folder: Path | None) -> None:
        self._file, self.at, self._given = file, at, dict(entry)
        self._reference = self._given.pop("rule")
        self.kind, self._source_hash = self._find(folder)
        self.name = _name(file, (*at, "name"), self._given.pop("name", self._reference.rpartition(":")[2]))
        self._description = str(self._given.pop("description", None) or "").strip()
        supplied = ["model"] if self.kind is Judge else []
        self._options = checked_options(self.kind, self._given, file, at, supplied)

    def build(self, model: Model | None = None) -> Rule:
        try:
            grader = self.kind(**self._options, **({"model": model} if model else {}))
        except (Exception, SystemExit) as error:
            raise self._file.error(self.at, f"{self.name}: {str(error) or type(error).__name__}") from None
        judged_by = model and [model.info.provider, model.info.name]
        definition = [self._reference, self._given, self._source_hash, judged_by]
        return Rule(self.name, self._description or self._own_description(), grader, definition)

    def _own_description(self) -> str:
        if self.kind is Judge:
            return str(self._options.get("question", DEFAULT_QUESTION)).strip()
        summary = inspect.cleandoc(self.kind.__doc__ or "").partition("\n")[0]
        is_generated = summary.startswith(f"{self.kind.__name__}(")  # by @dataclass
        return "" if is_generated else summary

    def _find(self, folder: Path | None) -> tuple[type[Grader], str]:
        reference, at = self._reference, (*self.at, "rule")
        if reference in BUILT_IN:
            return BUILT_IN[reference], ""
        if ":" not in reference:
            advice = f"{suggestion(reference, BUILT_IN)} Your own is written file.py:Class or module:Class."
            raise self._file.error(at, f"there is no rule {reference!r:.80}. {advice}")
        if folder is None:
            raise self._file.error(
                at, "a grader of your own runs as the server, so only its operator can name one."
            )
        try:
            return import_grader(reference, folder)
        except InputError as error:
            raise self._file.error(at, str(error)) from None
