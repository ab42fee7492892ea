"""A user's scripted agent, and tasks that make it do one thing each."""

import os
import sys

import gate

from workings import Task

HERE = os.getcwd()
ACTS = ("answer", "crash", "import", "read", "key", "wait", "wait-too")
tasks = [Task(id=act, question=act, checks=[{"number": 42}]) for act in ACTS]


def scripted(question, sandbox):
    assert os.getcwd() == HERE or HERE not in sys.path, "a worker must not import from the driver's folder"
    sandbox.write("private.bin", os.urandom(100_000))
    if question == "crash":
        open("nowhere.txt").close()
    elif question == "import":
        __import__("mixed")
    elif question == "read":
        open("prices.csv").close()
    elif question == "key":
        os.environ["AGENT_KEY"]
    elif question.startswith("wait"):
        gate.wait(question)
    return sandbox.run("6 * 7").value
