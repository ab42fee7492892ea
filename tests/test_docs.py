"""The docs' examples give the output that they show, their links lead somewhere, and references are current.

A page's fenced blocks run in order, in one folder:

- `python` is run. What it prints must match the `text` block that comes right after it, if there is one.
- In `console`, each line after a `$` is run, and must print the lines below it. It must exit with 0, unless
  `echo $?` follows.
- A block with `title="NAME"` is saved as that file.

In expected output, `...` stands for any text, and spacing is ignored.
"""

import ast
import asyncio
import contextlib
import inspect
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from workings.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
SERVER_PAGE = ROOT / "docs/server.md"
INTEGRATIONS_PAGE = ROOT / "docs/integrations.md"
RUN_APART = (SERVER_PAGE, INTEGRATIONS_PAGE)
REFERENCES = runpy.run_path(str(ROOT / "scripts/write_references.py"))
FENCED = re.compile(
    r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?', re.MULTILINE | re.DOTALL
)


class Block(NamedTuple):
    language: str
    file: str | None
    text: str
    output: str | None


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return [Block(*found.groups()) for found in FENCED.finditer(read(page))]


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def matches(expected, printed):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
    return bool(re.fullmatch(pattern, " ".join(printed.split())))


def check(source, expected, printed):
    assert matches(expected, printed), (
        f"{source}\n--- The page shows:\n{expected}\n--- It printed:\n{printed}"
    )


def run_python(block, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        result = eval(compile(block.text, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    if block.output is not None:
        check(block.text, block.output, printed.getvalue())


def run_command(line):
    """Its exit status, and what a terminal would show. Ours runs in this process, whose template is warm."""
    words = shlex.split(line)
    if words[0] != "workings":
        done = subprocess.run(line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode, done.stdout
    screen = io.StringIO()
    with contextlib.ExitStack() as stack:
        out = screen
        if words[-2] == ">":
            words, out = words[:-2], stack.enter_context(open(words[-1], "w", encoding="utf-8"))
        stack.enter_context(
            mock.patch.multiple(sys, argv=words, stdin=io.StringIO(), stdout=out, stderr=screen)
        )
        stop = stack.enter_context(pytest.raises(SystemExit))
        main()
    return stop.value.code or 0, screen.getvalue()


def run_console(block):
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]]
    assert steps, f"This has no command:\n{block.text}"
    status = None
    for (line, expected), (following, _) in zip(steps, [*steps[1:], ("", "")], strict=True):
        status, printed = (0, str(status)) if line == "echo $?" else run_command(line)
        check(line, expected, printed)
        assert status == 0 or following == "echo $?", f"{line} exited with {status}:\n{printed}"


def run_examples(page, **given):
    names = {"__name__": "__main__", **given}
    for block in blocks(page):
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "python":
            run_python(block, names)
        elif block.language == "console":
            run_console(block)


@pytest.fixture
def clone(tmp_path, tmp_path_factory, monkeypatch):
    """A folder with the examples. Where a page names no model, the quickstart's scripted one answers."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = tmp_path_factory.mktemp("model") / "script.json"
    script.write_text(next(b.text for b in blocks(ROOT / "docs/quickstart.md") if b.file == script.name))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORKINGS_MODEL", f"scripted:{script}")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("PATH", os.environ["PATH"])  # the command rewrites it


@for_each(
    [p for p in PAGES if p not in RUN_APART and {"python", "console"} & {b.language for b in blocks(p)}]
)
def test_the_examples_print_what_the_page_shows(page, clone):
    run_examples(page)


@pytest.mark.slow
def test_the_examples_for_the_server_print_what_the_page_shows(clone, monkeypatch):
    from support.serving import serving

    with serving() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        monkeypatch.setenv("E2B_API_URL", server.url)
        monkeypatch.setenv("E2B_SANDBOX_URL", server.url)
        monkeypatch.setenv("E2B_API_KEY", server.key)
        monkeypatch.setenv("E2B_DOMAIN", "localhost")
        run_examples(SERVER_PAGE)


@pytest.mark.slow
def test_the_examples_for_integrations_print_what_the_page_shows(clone, monkeypatch):
    from support import javascript
    from support.langchain_models import calling, chat_model
    from support.model_servers import ModelServer, Turn
    from support.serving import serving

    from workings.models import ScriptedModel

    total = "sales = load_table('sales.csv'); print(sales.groupby('region').revenue.sum())"
    west = "West sold most: 9,811.30."
    cells = {"Which": total, "How": "print(len(sales))"}

    def analyst(request):
        """Its second answer is what the cell printed, so it shows whether the variable was there."""
        if (last := request.messages[-1]).role == "user":
            code = next(code for word, code in reversed(cells.items()) if f"{word} " in last.text)
            return {"tool_calls": [{"name": "python", "arguments": {"code": code}}]}
        return west if "West" in last.text else f"It has {re.search('[0-9]+', last.text)[0]} rows."

    with serving(model=ScriptedModel(analyst)) as server, ModelServer() as provider:
        provider.will(
            calling("run_python", code=f"{total}; sales.revenue.plot();"),
            Turn(west),
            calling("execute", command="tail -n +2 sales.csv | wc -l > /mnt/data/count.txt"),
            Turn("Done."),
        )
        Path("package.json").write_text("{}")
        for name, value in (javascript.NPM_OPTIONS | javascript.variables_for(server)).items():
            monkeypatch.setenv(name, value)
        run_examples(INTEGRATIONS_PAGE, model=chat_model(provider))


@pytest.mark.parametrize(
    "example",
    [
        "```python\nprint(41)\n```\n\n```text\n42\n```\n",
        "```python\nprint(42, 43)\n```\n\n```text\n42\n```\n",
        "```console\n$ echo a b\n... c\n```\n",
        "```console\n$ workings show last\n...\n```\n",
        "```console\n$ true\n$ echo $?\n1\n```\n",
    ],
)
def test_a_wrong_example_fails(example, clone):
    Path("page.md").write_text(example)
    with pytest.raises(AssertionError):
        run_examples(Path("page.md"))


def test_the_commands_and_flags_that_pages_name_exist():
    """Also in the examples that are not run, since they need a real model or a server."""
    flags = {
        name: {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
        for name, command in REFERENCES["leaf_commands"]().items()
    }
    wrong = []
    for page in PAGES:
        for line in re.findall(r"(?:^ {4}|^|`|\$ )(workings [a-z][^`#\n]*)", read(page), re.MULTILINE):
            known = [
                flags[name] for name in flags if f"{line} ".startswith(f"{name} ") or name.startswith(line)
            ]
            if not known or set(re.findall(r"--[a-z-]+", line)) - known[0]:
                wrong.append(f"{page.name}: {line}")
    assert wrong == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", read(page)))
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', prose):
        yield (page.parent / name).resolve() if name else page, anchor


@for_each(PAGES)
def test_links_lead_to_files_and_headings(page):
    assert [(to, at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))] == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.resolve(), *(to for to, _ in links(index))}
    assert [page for page in ROOT.glob("docs/**/*.md") if page.resolve() not in listed] == []


def test_the_pages_that_the_source_names_exist():
    sources = [path for ending in ("py", "js", "html") for path in ROOT.glob(f"src/**/*.{ending}")]
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", read(path))}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_references_are_up_to_date():
    written = {path.resolve(): read(path) for path in ROOT.glob("docs/reference/*")}
    assert written == REFERENCES["pages"](), "Run .venv/bin/python scripts/write_references.py"
