import http.server
import os
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workings.errors import ConfigError
from workings.tools.clauses import clauses
from workings.tools.search import Index
from workings.tools.tool import Tool


def tool(name, description="", **more):
    return Tool(name=name, description=description, call=None, **more)


def names(index, *queries, limit=5):
    return [each.name for each in index.search(queries, limit)]


LABEL = {"properties": {"hexColour": {"description": "Shown on the badge", "enum": ["crimson"]}}}
TOOLS = [
    tool("getHTTPStatus", "Pings a site."),
    tool("listURLs"),
    tool("send_email", "Delivers a message to a mailbox."),
    tool("forecast", "Tomorrow's weather in a city.", source="meteo", original_name="get-outlook"),
    tool("open_issue", "Reports a bug on GitHub.", input_schema={"$defs": {"Label": LABEL}}),
    tool("about"),
    tool("zh", "查询城市的天气预报"),
    tool("ja", "カレンダーに予定を追加します"),
    tool("ko", "파일을 삭제합니다"),
    tool("th", "ค้นหาร้านอาหารใกล้เคียง"),
    tool("ru", "Отправляет сообщения пользователям"),
    tool("el", "Αναζήτηση βιβλίων"),
    tool("ar", "البحث عن الفنادق"),
    tool("hi", "किताबें खोजें"),
    tool("fr", "Réserve un hôtel à Łódź"),
]


@pytest.fixture(scope="module")
def index():
    return Index(TOOLS)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("http status", "getHTTPStatus"),
        ("url", "listURLs"),
        ("sending emails", "send_email"),
        ("sendEmail", "send_email"),
        ("ＥＭＡＩＬ", "send_email"),
        ("meteo", "forecast"),
        ("outlook", "forecast"),
        ("github", "open_issue"),
        ("colour", "open_issue"),
        ("badges", "open_issue"),
        ("crimson", "open_issue"),
        ("about", "about"),
        ("明天天气怎么样", "zh"),
        ("城", "zh"),
        ("予定の追加", "ja"),
        ("파일 삭제", "ko"),
        ("ร้านอาหาร", "th"),
        ("сообщение пользователю", "ru"),
        ("ΒΙΒΛΙΑ", "el"),
        ("فنادق", "ar"),
        ("किताब", "hi"),
        ("hotel", "fr"),
        ("lodz", "fr"),
    ],
)
def test_finds_only_the_tool_that_matches(index, query, expected):
    assert names(index, query) == [expected]


@pytest.mark.parametrize("query", ["", "  ", "the of a", "?!", "zebra", "\ud800"])
def test_nothing_matches(index, query):
    assert names(index, query) == []


def test_nothing_to_search(index):
    assert names(Index([]), "email") == names(Index([tool("_")]), "email") == names(index) == []
    assert names(index, "email", limit=0) == names(index, "email", limit=-1) == []


@pytest.mark.parametrize("query", ["read_file", "READ_FILE", "`tools.read_file()`", "fs.read-file"])
def test_an_exact_name_comes_first(query):
    exact = tool("read_file", "Gives " + "many other words " * 20, source="fs", original_name="read-file")
    index = Index([tool("file_read", "Read file, read file.", source="fs"), exact])
    assert names(index, "file read fs") == ["file_read", "read_file"]
    assert names(index, query) == ["read_file", "file_read"]


def test_queries_take_turns_without_repeats():
    index = Index(
        [tool("a1", "apple"), tool("a2", "apple pie"), tool("a3", "apple pie dish"), tool("p", "pear")]
    )
    assert names(index, "apple", "zebra", "pear", "apples", limit=2) == ["a1", "p", "a2"]


def test_many_parameters_do_not_bury_a_tool():
    many = {"properties": {f"option{n}": {"description": "Narrows the results further"} for n in range(40)}}
    mention = {"properties": {"invoice": {}}}
    index = Index([tool("refund", input_schema=mention), tool("list_invoices", input_schema=many), *TOOLS])
    assert names(index, "invoice") == ["list_invoices", "refund"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Read the sheet, plot sales and then mail Ana.", ["Read the sheet", "plot sales", "mail Ana."]),
        ("list issues\nclose old ones", ["list issues", "close old ones"]),
        ("Open a.b/this-and-that.csv. Add 1,000.5", ["Open a.b/this-and-that.csv", "Add 1,000.5"]),
        ("查询天气，发送邮件。", ["查询天气", "发送邮件"]),
        ("copy and paste text", []),
        ("send an email", []),
        (", and then. ", []),
    ],
)
def test_clauses(text, expected):
    assert clauses(text) == expected


def test_many_clauses_are_joined_and_none_is_lost():
    steps = [f"do step {n}" for n in range(150)]
    found = clauses(", ".join(steps))
    assert len(found) <= 16
    assert ", ".join(found) == ", ".join(steps)


def test_doing_one_part_beats_a_little_of_each():
    index = Index(
        [tool("t1", "red pear"), tool("t2", "green apple"), tool("t3", "red apple"), tool("t4", "green pear")]
    )
    assert names(index, "red apple green pear", limit=2) == ["t1", "t2"]
    assert names(index, "red apple and green pear", limit=2) == ["t3", "t4"]


def test_a_name_counts_for_more_than_a_mention():
    index = Index([tool("archive", "Stores an invoice."), tool("invoice", "Bills a customer monthly.")])
    assert names(index, "an invoice") == ["invoice", "archive"]


def test_a_source_lifts_its_tools_that_match():
    index = Index(
        [
            tool("save_game", source="one"),
            tool("save_deck", source="two"),
            tool("add_slide", source="two"),
            tool("set_theme", source="two"),
            tool("move_piece", source="one"),
            tool("show_board", source="one"),
        ]
    )
    assert names(index, "save slides") == ["add_slide", "save_deck", "save_game"]


def test_a_large_source_does_not_bury_the_best_match():
    large = [tool(f"other{n}", "Does more.", source="api") for n in range(300)]
    small = [tool(f"order{n}", "Cancel refund.", source=f"shop{n}") for n in range(8)]
    index = Index([*large, *small, tool("order", "Cancel refund.", source="api")])
    assert "order" in names(index, "cancel order refund", limit=3)


def test_a_schema_that_holds_itself():
    schema = {"properties": {"branch": None}, "enum": 3, "$defs": []}
    schema["items"] = schema
    assert names(Index([tool("walk", input_schema=schema)]), "branch") == ["walk"]


@given(st.text(), st.text())
def test_any_text_is_searchable(description, query):
    index = Index([tool("one", f"{description} needle"), tool("two")])
    assert "one" in names(index, f"needle {query}")


@pytest.mark.parametrize(("module", "extra"), [("bm25s", "tools"), ("onnxruntime", "embeddings")])
def test_a_missing_extra_is_named(monkeypatch, module, extra):
    Index([])
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=rf"workings\[{extra}\]"):
        Index(TOOLS, embeddings=True)


@pytest.mark.slow
def test_embeddings_find_what_shares_no_word(index):
    by_meaning = Index(TOOLS, embeddings=True)
    assert names(index, "will it rain") == []
    assert names(by_meaning, "will it rain")[0] == "forecast"
    assert "open_issue" in names(by_meaning, "crimson", limit=3)
    assert names(by_meaning, "about")[0] == "about"
    assert names(by_meaning, "天气") == ["zh"]
    assert names(by_meaning, "weather \ud800 " * 5000)[0] == "forecast"
    assert names(by_meaning, "") == names(Index([], embeddings=True), "rain") == []


@pytest.mark.slow
def test_embeddings_reach_the_end_of_a_long_request():
    request = "Deliver my message to her mailbox. " * 25 + "Will it rain or snow?"
    assert {"send_email", "forecast"} <= set(names(Index(TOOLS, embeddings=True), request, limit=3))


@pytest.mark.slow
def test_a_damaged_model_is_explained(monkeypatch, tmp_path):
    folder = tmp_path / "models/Xenova--all-MiniLM-L6-v2"
    (folder / "onnx").mkdir(parents=True)
    (folder / "onnx/model.onnx").touch()
    (folder / "tokenizer.json").touch()
    monkeypatch.setenv("WORKINGS_CACHE", str(tmp_path))
    with pytest.raises(ConfigError, match="delete the folder"):
        Index(TOOLS, embeddings=True)


@pytest.mark.slow
def test_a_failed_download_is_explained(tmp_path):
    class EmptyHub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        changes = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1"}
        changes |= {"WORKINGS_CACHE": str(tmp_path), "HF_HOME": str(tmp_path)}
        code = "from workings.tools.search import Index; Index([], embeddings=True)"
        done = subprocess.run(
            [sys.executable, "-c", code], env=os.environ | changes, capture_output=True, text=True
        )
        hub.shutdown()
    assert "ConfigError: Search with embeddings needs Xenova/all-MiniLM-L6-v2" in done.stderr
