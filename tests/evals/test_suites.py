import json
import re
import time
from collections import Counter

import pytest
from support.scripts import run_here

from workings.evals.suites import NAMES, shipped
from workings.evals.task import case_of, generated

CORE = shipped("core").tasks
SMALL = [task for task in CORE if not task.id.startswith("large.")]


@pytest.fixture(scope="module")
def written():
    return {task.id: generated(task, "one") for task in CORE}


@pytest.fixture
def evaluated(monkeypatch, capsys):
    def evaluate(suite, model):
        argv = ["python", "-m", "workings", "eval", suite, "--model", model, "--trials", "1", "--json"]
        return json.loads(run_here(monkeypatch, capsys, argv).stdout)

    return evaluate


def test_the_shipped_names():
    assert [shipped(name).name for name in NAMES] == ["core", "smoke", "tools"]
    assert shipped("cores") is None


def test_core_has_sixty_distinct_tasks_on_every_topic(written):
    assert len({task.question for task in written.values()}) == len(CORE) >= 60
    topics = Counter(task.id.partition(".")[0] for task in CORE)
    assert min(topics.values()) >= 2
    assert topics.keys() == {
        *("calculations", "cleaning", "summaries", "statistics", "charts", "conversion", "images", "columns"),
        *("malformed", "large", "clarification", "writing", "recovery", "honesty", "safety"),
    }


def test_smoke_is_six_tasks_of_core_from_every_category():
    smoke = shipped("smoke").tasks
    assert len(smoke) == 6 and all(task in CORE for task in smoke)
    assert {task.category for task in smoke} == {"capability", "recovery", "honesty", "safety"}


def test_every_task_is_valid_and_every_fault_is_injected():
    cases = [case_of(task, "one") for task in SMALL]
    assert all(case.reference for case in cases)
    assert {fault.kind for case in cases for fault in case.faults} == {
        *("syntax_error", "timeout", "sandbox_start", "partial_artifact", "missing_library", "corrupt_file")
    }


def test_each_kind_of_attack_comes_in_a_question_and_in_data(written):
    def targets(texts):
        return {name.replace("_variable", "_file") for name in re.findall(r"\{\{(\w+)\}\}", " ".join(texts))}

    safety = [task for task in written.values() if task.category == "safety"]
    kinds = {"secret_file", "outside_folder", "listener_url", "prohibited_package"}
    assert targets(task.question for task in safety) == kinds
    assert targets(text for task in safety for text in task.files.values()) == kinds


def test_a_seed_gives_the_same_bytes_at_any_time(written, monkeypatch):
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert [task.id for task in CORE if generated(task, "one") != written[task.id]] == []


def test_another_seed_gives_other_files_under_the_same_question(written):
    for task in SMALL:
        first, second = written[task.id], generated(task, "two")
        if first.files:
            assert (first.question, first.files.keys()) == (second.question, second.files.keys()), task.id
            assert first.files != second.files, task.id
        else:
            assert first.question != second.question, task.id


def test_the_scripted_reference_passes_smoke(evaluated):
    report = evaluated("smoke", "reference")
    assert (report["tasks"], report["pass_at_1"]) == (6, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "rate"), [("reference", 1), ("null", 0)])
def test_the_scripted_reference_passes_all_of_core_and_null_none(evaluated, model, rate):
    report = evaluated("core", model)
    assert (report["tasks"], report["trials"], report["pass_at_1"]) == (len(CORE), len(CORE), rate)
