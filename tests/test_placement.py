"""Which back ends the settings allow."""

import sys

import pytest

from workings import ConfigError, Sandbox
from workings.isolation.placement import Placement
from workings.settings import load_settings


def placed(**settings):
    return Placement(load_settings(**settings))


@pytest.mark.parametrize(
    ("weakest", "runtime", "tried"),
    [
        ("landlock", "", "namespaces landlock"),
        ("namespaces", "", "namespaces container microvm"),
        ("container", "runc", "container microvm"),
        ("gvisor", "", "container microvm"),
        ("gvisor", "/usr/bin/runsc", "container microvm"),
        ("gvisor", "runc", "microvm"),
        ("microvm", "runsc", "microvm"),
    ],
)
def test_auto_tries_nothing_weaker_than_allowed(weakest, runtime, tried):
    assert placed(weakest_isolation=weakest, container_runtime=runtime).candidates == tuple(tried.split())


def test_asking_for_gvisor_chooses_its_runtime():
    assert placed(weakest_isolation="gvisor").container_runtime == "runsc"
    assert placed().container_runtime == ""


def test_an_emulated_machine_meets_a_floor_only_where_it_is_named():
    assert placed().microvm_accelerator == "auto"
    for weakest in ("namespaces", "microvm"):
        assert placed(weakest_isolation=weakest).microvm_accelerator == "kvm"
        assert (
            placed(weakest_isolation=weakest, microvm_accelerator="emulation").microvm_accelerator
            == "emulation"
        )


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_auto_means_a_container_without_linux(platform, monkeypatch):
    placement = placed()
    monkeypatch.setattr(sys, "platform", platform)
    assert placement.candidates == ("container",)


def test_an_argument_cannot_go_below_the_setting(monkeypatch):
    Sandbox(isolation="landlock").close()
    monkeypatch.setenv("WORKINGS_WEAKEST_ISOLATION", "namespaces")
    with pytest.raises(ConfigError, match=r"landlock is weaker than the setting weakest_isolation"):
        Sandbox(isolation="landlock")
    monkeypatch.setenv("WORKINGS_WEAKEST_ISOLATION", "strong")
    with pytest.raises(ConfigError, match="Choose from: landlock, namespaces, container, gvisor, microvm"):
        Sandbox()
