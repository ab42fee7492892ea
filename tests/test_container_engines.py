"""What is made of an engine's answers. A script stands in for the engine, with the fields of Docker's `info`."""

import json

import pytest

from workings import IsolationError, Sandbox
from workings.isolation.container.engine import working_engines
from workings.isolation.placement import Placement
from workings.settings import load_settings

DOCKER = {
    "OSType": "linux",
    "NCPU": 8,
    "MemoryLimit": True,
    "PidsLimit": True,
    "CpuCfsQuota": False,
    "DefaultRuntime": "runc",
    "Runtimes": {"runc": {"path": "runc"}, "io.containerd.runc.v2": {"path": "runc"}},
}


@pytest.fixture
def answering(tmp_path, monkeypatch):
    def install(answer):
        program = tmp_path / "engine"
        program.write_text(f"#!/bin/sh\ncat <<'END'\n{json.dumps(answer)}\nEND\n")
        program.chmod(0o755)
        monkeypatch.setenv("WORKINGS_CONTAINER_ENGINE", str(program))

    return install


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"ServerErrors": ["Cannot connect"]}, r"does not answer \(Cannot connect\); start it"),
        (DOCKER | {"OSType": "windows"}, "does not run Linux containers"),
        (DOCKER, "no runtime called runsc.*`runsc install`"),
        ({"host": {"serviceIsRemote": True}}, "remote Podman cannot be told to use runsc"),
        ([], "does not answer"),
        ({"host": {"cpus": 2}}, "does not answer"),
    ],
)
def test_an_unfit_engine_is_named_with_its_remedy(answering, monkeypatch, answer, cause):
    answering(answer)
    monkeypatch.setenv("WORKINGS_CONTAINER_RUNTIME", "runsc")
    with pytest.raises(IsolationError, match=cause):
        Sandbox(isolation="container").start()


def test_a_missing_engine_is_named(monkeypatch):
    monkeypatch.setenv("WORKINGS_CONTAINER_ENGINE", "no-such-engine")
    with pytest.raises(IsolationError, match="no-such-engine, which the setting container_engine names"):
        Sandbox(isolation="container").start()


def test_an_engine_that_was_unfit_is_asked_again(answering):
    for answer, cause in (
        ({"ServerErrors": ["Starting"]}, "Starting"),
        (DOCKER | {"OSType": "windows"}, "Linux"),
    ):
        answering(answer)
        with pytest.raises(IsolationError, match=cause):
            Sandbox(isolation="container").start()


def test_docker_gets_its_runtime_after_run_and_none_of_podmans_options(answering):
    answering(DOCKER | {"Runtimes": {"runsc": {}}})
    (engine,) = working_engines(Placement(load_settings(container_runtime="runsc")), [])
    assert (engine.kind, engine.controllers, engine.cpus) == ("docker", {"memory", "pids"}, 8)
    words = engine.run_command("name", 5, "image")
    assert words[1:3] == ["run", "--runtime=runsc"] and {"--pull=never", "--network=none"} <= set(words)
    assert not [
        word for word in words if word.startswith(("--runtime-flag", "--read-only-tmpfs", "--no-hosts"))
    ]
