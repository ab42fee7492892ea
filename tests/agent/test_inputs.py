import os

import pytest
from support.scripts import call

from workings.agent import ask
from workings.errors import InputError, LimitError
from workings.models import ScriptedModel
from workings.sandbox import Limits
from workings.sandbox.inputs import find_inputs
from workings.settings import load_settings


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("a/x.csv", "a/deep/北区.txt", "a/.env", "b/x.csv", "c/a"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("n\n1\n")
    (tmp_path / "a/link.csv").symlink_to(tmp_path / "b/x.csv")
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.chdir(tmp_path)


def test_a_folder_keeps_its_layout_without_hidden_files_or_links():
    model = ScriptedModel([call("shell", command="find . -type f | sort"), "Done."])
    ask("List.", ["a", "b/x.csv", "./b/x.csv"], model=model)
    assert model.requests[-1].messages[-1].text.split()[1:-1] == ["./a/deep/北区.txt", "./a/x.csv", "./x.csv"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["nope.csv"], "no file or folder nope.csv"),
        (["a/x.csv", "b/x.csv"], "both be named x.csv"),
        (["a", "c/a"], "both be named a"),
        (["empty"], "has no files"),
        (["pipe"], "not a regular file"),
        ([b"bytes"], "by its path"),
        ([""], "by its path"),
    ],
)
def test_bad_files_are_named_before_the_model_is_looked_for(files, message):
    with pytest.raises(InputError, match=message):
        ask("Go.", files, model="no-such-model")


def test_files_past_the_sandboxs_limits_are_refused(tmp_path):
    (tmp_path / "big").write_bytes(bytes(2 << 20))
    with pytest.raises(LimitError, match="limit for a file is 1 MB"):
        find_inputs(["big"], Limits(upload_mb=1), load_settings())
    with pytest.raises(LimitError, match="more than the sandbox holds"):
        find_inputs(["a"], Limits(files=1), load_settings())
