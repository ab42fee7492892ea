"""`workings doctor`."""

import json
import subprocess
import sys

import pytest

from workings.store.blobs import owner_folder

pytestmark = pytest.mark.slow


@pytest.fixture
def doctor():
    """In a new process each time, since a program remembers which back ends have failed."""

    def ask():
        done = subprocess.run([sys.executable, "-m", "workings", "doctor", "--json"], capture_output=True)
        report = json.loads(done.stdout)
        assert done.returncode == (0 if report["ok"] else 1)
        return report, {(found["part"], found["name"]): found for found in report["findings"]}

    return ask


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.setenv("WORKINGS_CONTAINER_ENGINE", "absent-engine")
    monkeypatch.setenv("WORKINGS_MICROVM_KERNEL", "/absent/kernel")


def test_every_kind_of_isolation_is_tried_and_says_what_it_lacks(doctor, no_engine):
    report, found = doctor()
    assert (report["ok"], report["isolation"]) == (True, "namespaces")
    assert {part for part, _ in found} == {"isolation", "libraries", "store", "model"}
    works = {name: each["works"] for (part, name), each in found.items() if part == "isolation"}
    assert works == {
        "namespaces": True,
        "landlock": True,
        "container": False,
        "gvisor": False,
        "microvm": False,
    }
    assert "absent-engine" in found["isolation", "gvisor"]["detail"]


def test_what_works_but_is_too_weak_is_not_chosen(doctor, no_engine, monkeypatch):
    monkeypatch.setenv("WORKINGS_WEAKEST_ISOLATION", "container")
    report, found = doctor()
    assert (report["ok"], report["isolation"]) == (False, None)
    assert found["isolation", "namespaces"]["works"]
    assert "Not allowed" in found["isolation", "namespaces"]["detail"]
    assert "Not allowed" not in found["isolation", "container"]["detail"]


def test_a_wrong_setting_is_a_finding(doctor, monkeypatch):
    monkeypatch.setenv("WORKINGS_PYTHON", "/absent/python")
    report, found = doctor()
    assert not report["ok"] and "/absent/python" in found["settings", "for sandboxes"]["detail"]


def test_the_place_for_large_files_is_tried_and_left_empty(doctor, no_engine, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKINGS_BLOB_URL", (tmp_path / "blobs").as_uri())
    report, found = doctor()
    assert report["ok"] and found["store", "for large files"]["works"]
    assert not any(path.is_file() for path in (tmp_path / "blobs").rglob("*"))

    (tmp_path / owner_folder("local")).touch()  # so it opens, but takes no file
    monkeypatch.setenv("WORKINGS_BLOB_URL", tmp_path.as_uri())
    report, found = doctor()
    assert not report["ok"] and "Cannot store a file" in found["store", "for large files"]["detail"]
