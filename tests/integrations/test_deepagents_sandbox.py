import re

import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from support.langchain_models import calling, chat_model, results
from support.model_servers import ModelServer, Turn

from workings import Limits, Sandbox, integrations
from workings.integrations.deepagents_paths import Places

ROWS = "seq -f 'row %g of the output' 20000"


@pytest.fixture(params=["namespaces", "landlock"])
def box(request):
    with Sandbox(isolation=request.param) as made:
        yield made


@pytest.fixture
def files(box):
    return integrations.DeepAgentsSandbox(box)


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def paths(found):
    return sorted(each["path"] for each in found)


@pytest.mark.parametrize("way", ["sync", "async in a composite"])
async def test_an_agent_reads_back_the_output_that_was_offloaded(box, files, server, way):
    saved = "/large_tool_results/call_1_0"
    server.will(
        calling("execute", command=ROWS),
        calling("read_file", file_path=saved, offset=9_999, limit=1),
        calling("grep", pattern="row 12345 ", path="/large_tool_results/", output_mode="content"),
        calling("grep", pattern="row 12345 "),
        calling("glob", pattern="/large_tool_results/*"),
        calling("ls", path="/large_tool_results"),
        calling("execute", command=f"grep -c '^row' {saved}"),
        calling("run_python", code=f"open('.deepagents{saved}').readline()"),
        calling("write_file", file_path="/report.md", content="Lost?"),
        Turn("Done."),
    )
    backend = files if way == "sync" else CompositeBackend(files, {"/memories/": StateBackend()})
    agent = create_deep_agent(chat_model(server), backend=backend, tools=[integrations.langchain_tool(box)])
    question = {"messages": "Look."}
    state = agent.invoke(question) if way == "sync" else await agent.ainvoke(question)
    stub, read, grep, anywhere, glob, listed, count, cell, refused = (each.text for each in results(state))
    assert saved in stub and len(stub) < 5000
    assert "row 10000 of" in read and "row 10001 of" not in read
    assert saved in grep and "row 12345 of the output" in grep
    assert (anywhere, glob, listed) == (saved, str([saved]), str([saved]))
    assert count.startswith("20000\n") and "row 1 of" in cell
    assert "permission_denied. Files belong in /mnt/data" in refused


def test_a_summarized_conversation_can_be_read_back(files, server):
    summaries = SummarizationMiddleware(
        FakeListChatModel(responses=["They talked."]),
        backend=files,
        trigger=("messages", 3),
        keep=("messages", 1),
    )
    agent = create_deep_agent(
        chat_model(server), backend=files, middleware=[summaries], checkpointer=InMemorySaver()
    )
    # Long enough that adding to the history is an edit too large for one command.
    for word in ("first", "second", "third"):
        server.will(Turn("Noted."))
        agent.invoke(
            {"messages": f"The {word} word.\n" + "слово\n" * 8000}, {"configurable": {"thread_id": "1"}}
        )
    history = re.search(r"/conversation_history/\S+\.md", str(server.requests[-1].body["messages"]))[0]
    for word in ("first", "second"):
        assert paths(files.grep(f"The {word} word.", "/conversation_history").matches) == [history]
    assert "The first word." in files.read(history, limit=20).file_data["content"]


def test_its_own_folders_take_every_operation_and_go_with_the_files(box, files):
    assert [each.error for each in files.upload_files([("/blobs/a", b"\0\xff"), ("/blobs", b"")])] == [
        None,
        "is_directory",
    ]
    note = "/conversation_history/a b.md"
    assert files.write(note, "one").path == note
    assert files.edit(note, "one", "two").path == note
    assert {"/blobs", "/conversation_history", "/mnt/data"} <= set(paths(files.ls("/").entries))
    with box.fork() as twin:
        copies = integrations.DeepAgentsSandbox(twin).download_files(["/blobs/a", note])
    assert [(each.path, each.content) for each in copies] == [("/blobs/a", b"\0\xff"), (note, b"two")]
    assert files.delete(note).path == note
    for result in (files.delete(note), files.read(note), files.edit(note, "a", "b"), files.ls(note)):
        assert f"'{note}'" in result.error
    assert all("invalid_path" in files.delete(path).error for path in ("", "/"))
    assert files.download_files(["/blobs/a"])[0].content


def test_glob_and_write_keep_the_contract_of_deepagents(files):
    # `json.py` would hide the module that the scripts of deepagents import.
    for name in ("a1.txt", "a2.txt", "a10.txt", ".hidden", "deep/b.txt", "json.py"):
        files.write(f"/mnt/data/{name}", "raise SystemExit")
    for pattern, names in {
        "*.txt": ["a1.txt", "a10.txt", "a2.txt", "deep/b.txt"],
        "a?.txt": ["a1.txt", "a2.txt"],
        "a[2-3].txt": ["a2.txt"],
        ".*": [".hidden"],
        "dee*": [],
        "/mnt/data/deep/*": ["deep/b.txt"],
    }.items():
        assert paths(files.glob(pattern).matches) == [f"/mnt/data/{name}" for name in names]
    assert files.write("/mnt/data/a1.txt", "new").error is None
    assert files.execute("cat /mnt/data/a1.txt").output == "new"


def test_the_host_stays_out_of_reach(files, tmp_path):
    (canary := tmp_path / "canary").write_text("on the host")
    for path in (str(canary), f"/large_tool_results/../..{canary}"):
        assert files.read(path).error and files.download_files([path])[0].error
        files.write(path, "changed")
        files.delete(path)
    assert canary.read_text() == "on the host"


def test_limits_hold_and_are_told():
    with Sandbox(limits=Limits(timeout=2, output_bytes=4096)) as box:
        files = integrations.DeepAgentsSandbox(box)
        late = files.execute("printf early; sleep 100", timeout=3600)
        assert late.exit_code == 124 and re.match("early\n.*limit of 2 s", late.output)
        failed = files.execute("echo out; echo err >&2; exit 3", timeout=0)
        assert (failed.output, failed.exit_code, failed.truncated) == ("out\nerr\n", 3, False)
        assert files.execute(f"{ROWS} | tee rows; touch $(seq 300)").truncated
        assert files.grep("row", "/mnt/data/rows").truncated
        assert "fewer lines" in files.read("/mnt/data/rows").error
        assert "too many" in files.ls("/mnt/data").error and "too many" in files.glob("*").error
        assert "NUL" in files.execute("echo \0").output
        long = files.execute(f"wc -c <<'END'\n{'x' * 200_000}\nEND\nls -A | grep workings")
        assert long.output == "200001\n"


@pytest.mark.parametrize(
    ("command", "real"),
    [
        ("cat /large_tool_results/a '/mnt/data'", "cat /w/.deepagents/large_tool_results/a '/w'"),
        ("x=/conversation_history;", "x=/w/.deepagents/conversation_history;"),
        ("ls ./mnt/data a/mnt/data ~/mnt/data ${A}/mnt/data /mnt/database /mnt/data.csv /blobs", None),
    ],
)
def test_only_whole_folders_are_replaced_in_a_command(command, real):
    assert Places("/w").in_command(command) == (real or command)
