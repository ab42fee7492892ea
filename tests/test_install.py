"""The package works when it is installed outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.scripts import ANIMALS, python

ROOT = Path(__file__).parent.parent
UV = shutil.which("uv", path=str(ROOT / ".tools" / "bin")) or "uv"


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.exhaustive)])
def test_ask_runs_from_an_installed_package(source, tmp_path, monkeypatch):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    monkeypatch.setenv("WORKINGS_CACHE", str(tmp_path / "cache"))
    if source == "wheel":
        run(UV, "build", "--quiet", "--wheel", "--out-dir", "dist", ROOT)
    location = next(tmp_path.glob("dist/*.whl")).as_uri() if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(UV, "venv", "--quiet", "--python", sys.executable, "env")
    pins = ROOT / "requirements.lock"
    run(
        UV,
        "pip",
        "install",
        "--quiet",
        "--python",
        "env",
        "--constraint",
        pins,
        f"workings[all] @ {location}",
    )

    assert list(tmp_path.glob("env/lib/*/site-packages/workings/isolation/container/Containerfile"))

    (tmp_path / "animals.csv").write_text(ANIMALS)
    code = "t = load_table('animals.csv'); t.plot.bar(); print('legs', t.legs.sum())"
    (tmp_path / "script.json").write_text(json.dumps([python(code), "They have 10 legs."]))
    printed = run(
        "env/bin/workings", "ask", "Legs?", "animals.csv", "--model", "scripted:script.json", "--json"
    )
    result = json.loads(printed)
    assert [(claim["text"], claim["status"]) for claim in result["claims"]] == [("10", "computed")]
    assert (tmp_path / result["artifacts"][0]["path"]).read_bytes().startswith(b"\x89PNG")
