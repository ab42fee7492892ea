import pytest

from workings.errors import ConfigError
from workings.tools.config import read_config
from workings.trace.redaction import Redactor

JSON = (
    '{// ours\r\n"servers": {"a": {"type": "stdio", "command": "./é", "args": ["//,]", 3, "${A_KEY}",],},}}'
)
YAML = "mcpServers:\n  a: {command: ./é, args: ['//,]', 3, '${env:A_KEY}']}\n  b: {disabled: true}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [JSON, YAML])
def test_files_as_people_save_them(tmp_path, monkeypatch, text, encoding):
    monkeypatch.setenv("A_KEY", "canary-of-a")
    (tmp_path / "tools").write_text(text, encoding)
    [source] = read_config(tmp_path / "tools").sources
    assert (source.command, source.args) == (str(tmp_path / "é"), ["//,]", "3", "canary-of-a"])
    assert Redactor().redact("canary-of-a") == "[REDACTED:secret]"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("servers: {a: {url: '${NOT_SET}'}}", "servers.a.url: .* NOT_SET is not set"),
        ("servers: {a: {}}", "servers.a needs either"),
        ("builtin: true\nrule: []", "Did you mean rules"),
        ("rules: []\nrules: []", "twice"),
        ('{\n"a" 1}', "line 2"),
        ("", "names no tools"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "tools").write_text(text)
    with pytest.raises(ConfigError, match=f"/tools.*{cause}"):
        read_config(tmp_path / "tools")
