"""The tools that an MCP client sees. Nothing here depends on the catalog, so the list never grows with it."""

from typing import Any

from mcp import types

from workings.agent import prompts
from workings.sandbox import AsyncSandbox

_PYTHON = (
    "Run Python in a sandbox. Variables and files persist between calls. You get what it prints, its last "
    "expression and any open figures. Long output is cut, so print only what you need. Print your results or "
    "end with an expression, not both: some clients show only the expression."
)
_CODE_MODE = """
The code can call further tools: find them with search_tools, then `await tools.name(argument=value)`. \
Results are plain Python values. Loop and filter in the code, run independent calls with `asyncio.gather`, \
and catch failures with `except ToolError`. A binary result is a handle: `.read()` it, `display(handle)` it, \
or pass it to another tool.
If a program fails after making calls, mend it and run it with `resume` set to its cell id: finished calls \
then give their recorded results, and are not made again. Some calls need the user's approval, which only the \
user can give."""
_SHELL = "Run a shell command in the sandbox's working folder."
_SHELL_TOOLS = """ `tools NAME '{"argument": 1}'` calls a tool that search_tools found, and prints JSON."""
_PATH = {"type": "string", "description": "In the sandbox's working folder."}


def declared_tools(box: AsyncSandbox, *, code_mode: bool) -> list[types.Tool]:
    network = prompts.NETWORK.format(hosts=", ".join(box.network)) if box.network else prompts.NO_NETWORK
    runs_code = types.ToolAnnotations(
        read_only_hint=False, destructive_hint=True, open_world_hint=code_mode or bool(box.network)
    )
    writes = types.ToolAnnotations(
        read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False
    )
    reads = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    resume = {"resume": {"type": "string", "description": "The cell id of the failed program to go on from."}}
    tools = [
        _tool(
            "run_python",
            f"{_PYTHON} {network}{_CODE_MODE if code_mode else ''}",
            runs_code,
            {"code": {"type": "string"}},
            resume if code_mode else {},
        ),
        _tool(
            "run_shell",
            _SHELL + _SHELL_TOOLS * code_mode,
            runs_code,
            {"command": {"type": "string"}},
            resume if code_mode else {},
        ),
        _tool(
            "write_file",
            "Create or replace a file in the sandbox.",
            writes,
            {"path": _PATH, "content": {"type": "string"}},
            {"encoding": {"type": "string", "enum": ["text", "base64"], "default": "text"}},
        ),
        _tool(
            "read_file",
            "Read a file of the sandbox: text a page at a time, a PNG or JPEG as an image, or any file as base64.",
            reads,
            {"path": _PATH},
            {
                "encoding": {"type": "string", "enum": ["auto", "base64"], "default": "auto"},
                "offset": _offset("For text: the character to start at."),
            },
        ),
        _tool("list_files", "List the sandbox's files.", reads, {}, {"offset": _offset("How many to skip.")}),
    ]
    discovery = [
        _tool(
            "search_tools",
            "Find tools that run_python's code can call. Gives their Python signatures.",
            reads,
            {"queries": _texts("A few words for each thing that you need to do.")},
            {"limit": {"type": "integer", "minimum": 1, "maximum": 20, "default": 5}},
        ),
        _tool(
            "describe_tools",
            "The full documentation of tools that search_tools found.",
            reads,
            {"names": _texts("As search_tools gave them.")},
            {},
        ),
    ]
    return tools + discovery if code_mode else tools


def _tool(
    name: str, about: str, hints: types.ToolAnnotations, required: dict[str, Any], optional: dict[str, Any]
) -> types.Tool:
    schema = {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }
    return types.Tool(name=name, description=about, input_schema=schema, annotations=hints)


def _texts(about: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 20, "description": about}


def _offset(about: str) -> dict[str, Any]:
    return {"type": "integer", "minimum": 0, "default": 0, "description": about}
