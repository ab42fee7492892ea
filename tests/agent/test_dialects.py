import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workings.agent.dialects import FencedCode, LiveReply, NativeCalls
from workings.agent.events import CodeWritten, PlanStated
from workings.models import Delta, Message, Reply, ToolCall


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        ("Plan.\n```python\nx = 1\n```\nOutput: 5", "python", {"code": "x = 1"}),
        ("```Py \r\nx = 1\r\n```", "python", {"code": "x = 1"}),
        ("```python\nx = 1", "python", {"code": "x = 1"}),
        ("```python\nx = 1```", "python", {"code": "x = 1"}),
        ("```python\nprint('```')\n```", "python", {"code": "print('```')"}),
        ("1. Run:\n   ```python\n   if x:\n     y\n   ```", "python", {"code": "if x:\n  y"}),
        ("```text\nhi\n```\n```bash\nls\n```", "shell", {"command": "ls"}),
        ('```editor\n{"command": "view", "path": "a"}\n```', "editor", {"command": "view", "path": "a"}),
        ("```ask_user\nWhich?\n```", "ask_user", {"question": "Which?"}),
    ],
)
def test_the_first_block_that_names_an_action_is_the_call(text, name, arguments):
    (call,) = FencedCode().read(Reply(text)).tool_calls
    assert (call.name, call.arguments) == (name, arguments)


@pytest.mark.parametrize("text", ["It is 5.", "A table:\n```\na 1\n```", "Use:\n```text\nprint(1)\n```"])
def test_other_replies_are_answers(text):
    assert FencedCode().read(Reply(text)) == Message("assistant", text)


@given(st.text('a`\n "\\é', min_size=1).map(str.strip).filter(bool))
def test_a_stored_call_reads_back_from_its_fence(code):
    message = Message("assistant", "Plan.", tool_calls=(ToolCall("a", "python", {"code": code}),))
    (written,) = FencedCode().request([message]).messages
    assert FencedCode().read(Reply(written.text)).tool_calls[0].arguments == {"code": code}


@pytest.mark.parametrize("native", [True, False])
def test_code_is_shown_exactly_however_it_is_split(native):
    code, seen = 'print("é😀\\n")\nx = 1', []
    live = LiveReply(NativeCalls() if native else FencedCode(), seen.append)
    for character in "Plan." if native else f"Plan.\n```python\n{code}\n```\nOutput: 9":
        live.add(Delta(character))
    for character in json.dumps({"code": code}) if native else "":
        live.add(Delta(character, "python", "a"))
    assert seen[0] == PlanStated("Plan.")
    assert all(isinstance(event, CodeWritten) for event in seen[1:])
    assert "".join(event.text for event in seen[1:]) == code
