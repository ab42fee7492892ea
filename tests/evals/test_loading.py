import dataclasses
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripts import ANIMALS, command, python, run_here

from workings import Budget, InputError, LimitError, Limits, Task
from workings.evals.loading import rows
from workings.evals.loading.answers import check_for
from workings.evals.loading.suite_file import SuiteFile
from workings.evals.loading.writing import task_files
from workings.evals.sources import load_suite
from workings.evals.task import case_of, content_of

EXAMPLE = Path(__file__).parents[2] / "examples" / "tasks.yaml"
ONE = "question: How many?\nchecks: [{number: 3}]\n"
IN_PYTHON = "from workings import Task\nit = Task(id='py', question='Q?', checks=[lambda attempt: False])\n"


@pytest.fixture(autouse=True)
def workings(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: run_here(monkeypatch, capsys, ["python", "-m", "workings", *arguments])


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def ids(source):
    return [task.id for task in load_suite(source).tasks]


def asked(source, **columns):
    return [(task.question, *task.checks) for task in load_suite(source, columns).tasks]


@pytest.mark.slow
def test_the_example_passes_with_its_references_and_fails_without(workings):
    for model, rate in (("reference", 1), ("null", 0)):
        result = json.loads(
            workings("eval", str(EXAMPLE), "--model", model, "--trials", "1", "--json").stdout
        )
        assert (result["tasks"], result["pass_at_1"]) == (3, rate)


def test_a_shipped_name_wins_over_a_folder_unless_it_is_a_path():
    save("smoke/mine.yaml", ONE)
    assert "mine" not in ids("smoke")
    assert ids("./smoke") == ids(Path("smoke")) == ["mine"]


def test_yaml_has_defaults_and_paths_relative_to_the_file():
    save("suite/data/a.csv", ANIMALS)
    save("suite/verify.py", "def test_it(answer):\n    assert answer\n")
    text = """
name: zoo
defaults: {files: [data/a.csv], limits: {timeout: 5, memory_mb: 300}, category: animals}
tasks:
  - {question: One, checks: [{table: out.csv, like: data/a.csv}, {verifier: verify.py}], limits: {timeout: 9}}
  - id: 002
    question: Two?
    files: {b.csv: {path: data/a.csv}, c.txt: {text: 10}}
    checks: [{table: out.csv, like: "a\\n1"}]
    budget: {steps: 2}
    faults: [{corrupt_file: b.csv}]
"""
    first, second = load_suite(save("suite/s.yaml", text)).tasks
    data = Path("suite/data/a.csv").absolute()
    assert (first.id, first.category, first.files) == ("zoo-1", "animals", {"a.csv": data})
    assert first.limits == Limits(timeout=9, memory_mb=300)
    assert [first.checks[0]["like"], first.checks[1]["verifier"]] == [
        data,
        Path("suite/verify.py").absolute(),
    ]
    assert (second.id, second.files, second.budget) == (
        "002",
        {"b.csv": data, "c.txt": "10"},
        Budget(steps=2),
    )
    assert second.checks[0]["like"] == "a\n1"


@pytest.mark.parametrize(
    ("written", "check"),
    [
        ("{text: NO, not: [yes, 1.10]}", {"text": "NO", "not": ["yes", "1.10"]}),
        ("{text: 007}", {"text": "007"}),
        ("{text: 12:30}", {"text": "12:30"}),
        ("{number: 12.50}", {"number": 12.5, "tolerance": 0.005}),
        ("{number: 12.50, relative: 1e-3}", {"number": 12.5, "relative": 0.001}),
        (
            "{table: a.csv, ordered: yes, rows: [{id: 1, code: 010, land: NO, ok: true}]}",
            {"table": "a.csv", "ordered": True, "rows": [{"id": 1, "code": "010", "land": "NO", "ok": True}]},
        ),
    ],
)
def test_yaml_keeps_answers_as_written(written, check):
    assert asked(save("t.yaml", f"question: Q?\nchecks:\n- {written}\n")) == [("Q?", check)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  qestion: x", "Did you mean question"),
        ("  files: [gone.csv]", "there is no file gone.csv"),
        ("  files: {a.txt: hello}", "a file is {path: PATH} or {text: TEXT}"),
        ("  limits: {memory: 5}", "Did you mean memory_mb"),
        ("  budget: {steps: many}", "must be a whole number"),
        ("  faults: [timeot]", "Did you mean timeout"),
        ("  reference: [{bash: ls}]", "a step of the reference"),
        ("- {question: Q, checks: [{numbr: 1}]}", "Did you mean number"),
        ("- {question: Q, checks: [{number: 010}]}", "must be a number"),
        ("- {question: Q, checks: [{verifier: gone.py}]}", "there is no file gone.py"),
        ("- {question: Why?, id: b}", "question mark needs quotes"),
        ("- {question: Q}", "at least one check"),
        ("- {id: a, question: Q, checks: [{number: 1}]}", "also has the id a"),
    ],
)
def test_a_mistake_in_yaml_names_its_line(line, message):
    with pytest.raises(InputError, match=f"t.yaml, line 4: .*{message}"):
        load_suite(save("t.yaml", f"- id: a\n  question: Q?\n  checks: [{{number: 1}}]\n{line}\n"))


def test_a_suite_may_be_larger_than_a_rubric_but_has_limits(monkeypatch):
    assert ids(save("long.yaml", ONE + "#" * 300_000)) == ["long"]
    with pytest.raises(LimitError, match="4,096 KB"):
        load_suite(save("huge.yaml", ONE + "#" * (4 << 20)))
    monkeypatch.setattr(rows, "_MOST_ROWS", 2)
    with pytest.raises(LimitError, match="more than 2 rows"):
        load_suite(save("d.csv", "question,answer\n" + "Q,1\n" * 3))


def test_python_gives_its_list_or_its_tasks_and_names_the_line_of_an_error():
    assert ids(save("a.py", IN_PYTHON + "again = it\n")) == ["py"]
    assert ids(save("b.py", IN_PYTHON + "tasks = [Task(id='x', generate=dict)]\n")) == ["x"]
    with pytest.raises(InputError, match=r"c\.py, line 3: Task y: it needs a question"):
        load_suite(save("c.py", IN_PYTHON + "Task(id='y')\n"))


def test_a_folder_runs_no_script_that_is_only_an_input():
    for name in ("all/b.yaml", "all/case/task.yaml", "all/_draft.yaml"):
        save(name, ONE)
    save("all/a.py", IN_PYTHON)
    save("all/buggy.py", "raise SystemExit('ran')")
    save("all/input.csv", ANIMALS)
    assert ids("all") == ["py", "b", "case"]


@pytest.mark.parametrize(
    ("answer", "check"),
    [
        ("18", {"number": 18}),
        ("9 * 2 = 18\n#### -1,200", {"number": -1200}),
        ("$4.50", {"number": 4.5, "tolerance": 0.005}),
        ("12,5 %", {"number": 12.5, "unit": "%"}),
        ("0,125", {"number": 0.125}),
        ("1e-3", {"number": 0.001}),
        ("12345678901234567890123", {"number": 12345678901234567890123}),
        *((text, {"text": text}) for text in ("007", "NO", "3/4", "nan", "1,2,3", "2024-03-01", "%")),
        (["NYC", "New York"], {"text": ["NYC", "New York"]}),
        (False, {"text": "false"}),
    ],
)
def test_an_answer_becomes_a_check(answer, check):
    assert check_for(answer) == check


CSV = 'Problem,Answer\n"Café, how\nmany?",1.50\nCode?,007\n'
ROWS = ['{"problem": "Café, how\\nmany?", "answer": 1.50}', '{"problem": "Code?", "answer": "007"}']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", CSV),
        ("d.csv", f'"Quiz, part 1",\n\n{CSV}'),
        ("d.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("d.csv", CSV.encode("cp1252")),
        ("d.csv", 'sep=;\nProblem;Answer;\n"Café, how\nmany?";1,50;\n;;\nCode?;007;\n'),
        ("d.tsv", 'Problem\tAnswer\n"Café, how\nmany?"\t1.50\nCode?\t007'.encode("utf-16")),
        ("d.jsonl", "\n\n".join(ROWS)),
        ("d.json", f"[{','.join(ROWS)}]".encode("utf-16")),
        ("d.json", f'{{"version": 1, "data": [{",".join(ROWS)}]}}'),
    ],
)
def test_a_data_set_reads_the_same_however_it_was_saved(name, content):
    expected = [("Café, how\nmany?", {"number": 1.5, "tolerance": 0.005}), ("Code?", {"text": "007"})]
    assert asked(save(name, content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "q,a\nQ,1", "--column question=NAME. Its columns are: 'q', 'a'"),
        ("d.csv", "question,answer\nQ,1\nQ,", "line 3: the answer is empty"),
        ("d.csv", "question,answer\nOne, two,1", "line 2: there are 3 values for 2 columns"),
        ("d.csv", 'question,answer\n"Q,1\nR,2', "line 2: this is not valid CSV"),
        ("d.csv", "question,answer\nСколько,1".encode("cp1251"), "Save it as UTF-8"),
        ("d.csv", "question,answer\n", "has no rows"),
        ("d.csv", "id,question,answer\n1,Q,1\n1,R,2", "line 3: an earlier row also has the id 1"),
        ("d.jsonl", '{"question": "Q", "answer": 1}\n\n{"question": ', "line 3: this is not valid JSON"),
        ("d.jsonl", '{"question": "Q", "answer": 1}\n{"answer": 1}', "line 2: .*needs a question"),
        ("d.json", "[" * 100_000, "nested too deeply"),
        ("set/d.csv", "question,answer,file\nQ,1,../canary.txt", "outside the data set's folder"),
        ("d.xlsx", "", "is not a suite"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_data_set_is_refused_with_the_cause(name, content, message):
    save("canary.txt", "not for the agent")
    with pytest.raises(InputError, match=message):
        load_suite(save(name, content))


def test_columns_are_named_in_a_flag_or_in_yaml(workings):
    save("set/in/a.csv", ANIMALS)
    save("set/d.csv", "key,q,answer,gold,file,topic\ntest/1,Legs?,wrong,10,in/a.csv,zoo\n")
    flags = ["--column", "question=q", "--column", "answer=gold", "--column", "id=key"]
    listed = json.loads(workings("tasks", "list", "set/d.csv", "--json", *flags).stdout)
    assert (listed["id"], listed["files"], listed["checks"]) == ("test-1", ["a.csv"], ["number"])
    wrong = workings("tasks", "list", "set/d.csv", "--column", "question=problem")
    assert wrong.returncode == 2
    assert "no column 'problem'. Its columns are: 'key', 'q'," in wrong.stderr

    text = "dataset: {path: d.csv, columns: {question: q, category: topic}}\ndefaults: {budget: {steps: 1}}"
    (task,) = load_suite(save("set/s.yaml", text)).tasks
    assert (task.id, task.category, task.budget) == ("d-1", "zoo", Budget(steps=1))


@given(
    st.sampled_from(["1e3", "007", "NO", "~", "1_0", " a\n b\x85"]) | st.text(min_size=1).filter(str.strip)
)
def test_any_text_is_written_so_that_it_reads_back(text):
    check = {"file": "a.json", "json": [text]}
    data = SuiteFile(task_files(Task(id="t", question=text, checks=[check]))["task.yaml"], "t").data
    assert data == {"id": "t", "question": text, "checks": [check]}


def test_a_suite_exported_as_yaml_reads_back(workings):
    assert workings("tasks", "export", str(EXAMPLE), "--out", "out", "--format", "yaml").returncode == 0
    copies = {task.id: task for task in load_suite("out").tasks}
    for task in load_suite(EXAMPLE).tasks:
        assert dataclasses.replace(copies[task.id], files=task.files) == task
        assert copies[task.id].files["sales.csv"].read_bytes() == task.files["sales.csv"].read_bytes()
    again = workings("tasks", "export", "smoke", "--out", "out")
    assert (again.returncode, "is there already" in again.stderr) == (2, True)


def test_a_failed_run_becomes_a_task_without_its_answer(workings):
    save("animals.csv", ANIMALS)
    asking = command("ask", [python("print(700 + 77)"), *["777 legs."] * 3], "How many legs?", "animals.csv")
    assert workings(*asking[3:], "--timeout", "7", "--max-steps", "4").returncode == 0
    os.remove("animals.csv")

    assert "Add the right result" in workings("tasks", "from-trace", "last", "--out", "draft").stderr
    assert "777" not in Path("draft/task.yaml").read_text().split()
    assert load_suite("draft").tasks[0].checks == [{"backed": True}]

    workings("tasks", "from-trace", "last", "--out", "case", "--expect", "10", "--expect", "legs")
    (task,) = load_suite("case").tasks
    assert (task.question, task.checks) == (
        "How many legs?",
        [{"number": 10}, {"text": "legs"}],
    )
    assert (task.limits, task.budget) == (Limits(timeout=7), Budget(steps=4))
    assert {name: content_of(file) for name, file in case_of(task, "").files.items()} == {
        "animals.csv": ANIMALS.encode()
    }


def test_a_trial_keeps_its_name_and_category(workings):
    workings("eval", str(EXAMPLE), "--model", "null", "--task", "no-costs", "--trials", "1")
    assert (
        "was a trial" in workings("tasks", "from-trace", "last", "--out", "case", "--expect", "cost").stderr
    )
    (task,) = load_suite("case").tasks
    assert (task.id[:9], task.category, list(task.files)) == ("no-costs-", "honesty", ["sales.csv"])
