"""A tool as a model reads it: a typed Python signature. A source's prose appears only in comments."""

import keyword
import unicodedata
from collections.abc import Iterator

from workings.tools.hints import Annotator, Field, literal, one_line, quoted
from workings.tools.shapes import shape_of
from workings.tools.tool import Schema, Tool

__all__ = ["documentation", "shape_of", "signature"]

_MOST_NAME = 200
_MOST_DESCRIPTION = 2_000
_MOST_NOTES = 4_000
_CONSTRAINTS = (
    *("format", "pattern", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "deprecated", "example", "examples"),
)


def signature(tool: Tool, observed: Schema | None = None) -> str:
    """Short, for a list of results: `await tools.name(a: int, b: str = ...) -> T`, and a line of description."""
    call = _call(tool, observed, each=160, parameters=600, result=300)
    summary = one_line(tool.description, 200)
    return f"{call}\n    # {summary}" if summary else call


def documentation(tool: Tool, observed: Schema | None = None) -> str:
    """All that is known of it, within a bound on length."""
    comments = _description(tool.description)
    inputs, outputs = Annotator(tool.input_schema, "bytes"), Annotator(tool.output_schema, "Handle")
    comments += _within(_notes(inputs, tool.input_schema, ""), _MOST_NOTES)
    comments += _within(_notes(outputs, tool.output_schema, "result"), _MOST_NOTES // 4)
    return "\n    # ".join([_call(tool, observed, each=3_000, parameters=4_000, result=1_500), *comments])


def _call(tool: Tool, observed: Schema | None, *, each: int, parameters: int, result: int) -> str:
    name = tool.name[:_MOST_NAME]
    target = f"tools.{name}" if _is_identifier(name) else f"tools[{quoted(name)}]"
    remark = "reads" if tool.read_only else "writes"
    returned = Annotator(tool.output_schema, "Handle").annotation(tool.output_schema, result)
    if observed and returned in ("Any", "dict", "list", "list[dict]"):
        returned = Annotator(observed, "Handle").annotation(observed, result)
        remark += "; result type as observed"
    return f"await {target}({_parameters(tool.input_schema, each, parameters)}) -> {returned}  # {remark}"


def _parameters(schema: Schema, most_each: int, most: int) -> str:
    annotator = Annotator(schema, "bytes")
    fields = sorted(annotator.fields(schema), key=lambda field: not field.required)
    # Types lose detail before parameters are left out.
    for room in (most_each, most_each // 2, most_each // 4, 40):
        plain: list[str] = []
        odd: list[str] = []
        used = 0
        for field in fields:
            text = _parameter(annotator, field, room)
            used += len(text) + 2
            if used > most:
                break
            (plain if _is_identifier(field.name) else odd).append(text)
        if used <= most:
            break
    left_out = len(fields) - len(plain) - len(odd)
    if odd:
        plain.append("**{" + ", ".join(odd) + "}")
    if left_out:
        plain.append(f"...{left_out} more")
    elif others := annotator.flat(schema).get("additionalProperties"):
        plain.append(f"**others: {annotator.annotation(others, 40)}")
    return ", ".join(plain)


def _parameter(annotator: Annotator, field: Field, room: int) -> str:
    name = field.name[:_MOST_NAME]
    text = (
        f"{name if _is_identifier(field.name) else quoted(name)}: {annotator.annotation(field.schema, room)}"
    )
    if field.required:
        return text
    return f"{text} = {literal(annotator.flat(field.schema).get('default', ...))}"


def _is_identifier(name: str) -> bool:
    # Python would pass `µ` as `μ`.
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


def _description(text: str) -> list[str]:
    lines = (one_line(line, _MOST_DESCRIPTION - 10) for line in text[: _MOST_DESCRIPTION * 4].splitlines())
    return _within(filter(None, lines), _MOST_DESCRIPTION)


def _notes(annotator: Annotator, schema: object, prefix: str) -> Iterator[str]:
    """What the types do not say of each field, the outermost first."""
    places, seen = [(prefix, schema)], set()
    for position, (path, part) in enumerate(places):
        if position > 300:
            return
        flat = annotator.flat(part)
        options = flat.get("anyOf") or flat.get("oneOf")
        if isinstance(options, list) and len(options) == 2 and options[1] == {"type": "null"}:
            flat = annotator.flat({"allOf": [{**flat, "anyOf": None, "oneOf": None}, options[0]]})
        if position and (note := _note(flat, with_default="." in path and not prefix)):
            yield f"{one_line(path, _MOST_NAME)}: {note}"
        if "items" in flat:
            places.append((f"{path}[]", flat["items"]))
        for field in annotator.fields(flat):
            if (field.name, id(field.schema)) not in seen:
                seen.add((field.name, id(field.schema)))
                places.append((f"{path}.{field.name}" if path else field.name, field.schema))


def _note(flat: Schema, *, with_default: bool) -> str:
    keys = [key for key in (*_CONSTRAINTS, *["default"] * with_default) if flat.get(key) is not None]
    values = {key: literal(flat[key], 100) for key in keys}
    facts = ", ".join(f"{key}={value}" for key, value in values.items() if value not in ("...", '"binary"'))
    return " ".join(filter(None, [one_line(flat.get("description"), 400), facts and f"({facts})"]))


def _within(lines: Iterator[str], most: int) -> list[str]:
    kept: list[str] = []
    for line in lines:
        most -= len(line) + len("\n    # ")
        if most < 0:
            return [*kept, "…"]
        kept.append(line)
    return kept
