"""Grading on arrival, alerts, the overview, limits and logs, on a real server. Models are scripted."""

import base64
import hmac
import io
import json
import os
import subprocess
import sys
import time
import zipfile

import httpx
import openai
import pytest
from support.arrivals import HONEST, MADE_UP, Receiver, api, arrive
from support.frameworks import HERE, run_agent, variables_for
from support.frameworks.model import ScriptedAnalyst
from support.responding import ask, client_of
from support.serving import eventually, served, serving

from workings.models import Reply, ScriptedModel
from workings.records import Usage
from workings.server import watching
from workings.settings import load_settings
from workings.store import open_store
from workings.watching import watcher
from workings.watching.webhooks import Webhooks

ON_A_FLAG = "alerts:\n  - {to: team, finding: claims_backed}\n"
TOTALS = "import pandas as pd\nprint(pd.read_csv('sales.csv').groupby('region').revenue.sum())"
ADAPTER = """
import sys
sys.path.insert(0, {folder!r})
import analysts
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

trace.set_tracer_provider(TracerProvider())
analysts.instrument("openinference")

def answer(question, box):
    assert [file.name for file in box.files()] == ["sales.csv"]
    return analysts.langgraph()(question)
"""


def workings(*words, **variables):
    command = [sys.executable, "-m", "workings", *map(str, words)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def settled(server, key=None):
    eventually(lambda: not api(server, "GET", "/api/watch", key).json()["waiting_runs"])
    return api(server, "GET", "/api/overview", key).json()


def test_a_made_up_figure_raises_one_alert_and_becomes_a_task_that_only_the_mended_agent_passes(tmp_path):
    unfixed = [("python", {"code": TOTALS}), "West sold most, $9,811.30. Its margin is 41.7%."]
    mended = [unfixed[0], "West sold most, $9,811.30."]
    with served("--workers=2") as server, ScriptedAnalyst() as model, Receiver() as team:
        secret = workings("webhooks", "add", "team", team.url).stdout.strip()
        (tmp_path / "watch.yaml").write_text(ON_A_FLAG)
        assert "grades the runs of local" in workings("watch", tmp_path / "watch.yaml").stdout
        model.will(*mended, *unfixed)
        variables = variables_for(server, model)
        run_agent("langgraph+openinference", variables, "Who sold most?", "Which region sold most?")
        overview, (headers, body) = settled(server), eventually(lambda: team.received)[0]
        assert (overview["runs"], overview["flagged"], overview["causes"]) == (2, 1, {"claim:unsupported": 1})

        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(signature).decode()}"
        alert = json.loads(body)
        assert "“41.7%” is unsupported" in alert["text"]
        assert alert["url"] == f"{server.url}/traces/{alert['trace_id']}"
        assert alert["trace_id"] in api(server, "GET", "/traces?cause=claim:unsupported").text
        assert "A claim that no step backs" in api(server, "GET", "/overview").text

        zipfile.ZipFile(
            io.BytesIO(api(server, "GET", f"/traces/{alert['trace_id']}/task").content)
        ).extractall(tmp_path)
        (task,) = tmp_path.glob("task-*")
        (tmp_path / "mine.py").write_text(ADAPTER.format(folder=str(HERE)))
        for replies, passed in ((unfixed, 0), (mended, 1)):
            model.will(*replies)
            agent = ("--agent", f"{tmp_path}/mine.py:answer")
            ran = workings("eval", task, *agent, "--owner", "ana", "--json", **variables)
            assert json.loads(ran.stdout)["pass_at_1"] == passed, ran.stderr
        assert len(open_store(owner="ana").evaluations.list(limit=9)) == 2
        assert (settled(server)["runs"], len(team.received)) == (2, 1)
        assert "\nworkings_flagged_runs_total 1.0" in (metrics := api(server, "GET", "/metrics").text)
        assert "\nworkings_input_tokens_total 4000.0" in metrics
    lines = [json.loads(line) for line in server.log_at_the_end.splitlines()]
    assert any(line["path"] == "/v1/traces" and alert["trace_id"] in str(line) for line in lines)
    assert server.key not in server.log_at_the_end


def test_an_alert_outlasts_a_receiver_that_is_down_and_a_restart():
    with Receiver(status=503) as team:
        Webhooks(load_settings()).add("team", f"{team.url}/private-path", "local")
        with serving() as server:
            api(server, "PUT", "/api/watch", content=ON_A_FLAG).raise_for_status()
            arrive(server, MADE_UP, question="<!channel> Total?")
            eventually(lambda: "it answered with status 503" in api(server, "GET", "/overview").text)
            assert "private-path" not in api(server, "GET", "/api/watch").text
        team.status = 200
        with serving() as server:
            eventually(lambda: api(server, "GET", "/api/watch").json()["alerts"][0]["state"] == "delivered")
    assert len({headers["webhook-id"] for headers, _ in team.received}) == 1
    assert "&lt;!channel&gt;" in json.loads(team.received[-1][1])["text"]


def test_the_backlog_is_graded_without_alerts_and_a_rate_alerts_once():
    plan = "rules: [claims_backed]\nalerts:\n  - {to: team, rate: flagged, above: 0.5, at_least: 4, window: 1h}\n"
    with serving() as server, Receiver() as team:
        Webhooks(load_settings()).add("team", team.url, "local")
        arrive(server, MADE_UP, HONEST, HONEST)
        assert settled(server)["graded"] == 0
        api(server, "PUT", "/api/watch", content=plan + "  - {to: team, finding: any}").raise_for_status()
        assert (settled(server)["graded"], open_store().resources.list("alert")) == (3, [])
        api(server, "PUT", "/api/watch", content=plan).raise_for_status()
        for _ in range(2):
            arrive(server, MADE_UP, MADE_UP)
            settled(server)
            eventually(lambda: team.received)
        assert watcher.look_at_rates(open_store())
        (alert,) = open_store().resources.list("alert")
    assert alert["message"]["text"].startswith("3 of the 5 runs of the last 60 minutes have a flagged claim.")


def test_a_trace_without_its_root_is_not_graded_yet():
    with serving() as server:
        api(server, "PUT", "/api/watch", content="").raise_for_status()
        arrive(server, MADE_UP, with_root=False)
        (trace,) = open_store().traces.list()
        assert watcher.look_at(open_store(), [trace.id]).again_in[trace.id] > 200
        assert not open_store().grades.list(trace.id)


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ("rules: [claims_backd]", "line 1: there is no rule 'claims_backd'. Did you mean claims_backed?"),
        ("rules: ['os:system']", "only its operator can name one"),
        ("rules: [judge]", "a judge needs a model"),
        ("judge: {model: 'x@http://127.0.0.1:9'}", "one of this server's models"),
        ("alerts:\n  - {to: 'http://127.0.0.1:9', finding: any}", "line 2: there is no webhook"),
        ("alerts: [{to: theirs, finding: any}]", "there is no webhook 'theirs'"),
        ("alerts: [{to: team, finding: claims}]", "there is no rule 'claims'"),
        ("alerts: [{to: team, rate: flagged}]", "`rate` with `above`"),
        ("alerts: [{to: team, rate: flagged, above: 5}]", "above: Input should be less than 1"),
        ("alert: []", "alert: there is no such key"),
        ("[", "not valid YAML"),
    ],
)
def test_a_bad_plan_is_refused_and_the_old_one_stays(plan, words):
    for name, owner in (("team", "local"), ("theirs", "other")):
        Webhooks(load_settings()).add(name, "http://127.0.0.1:9", owner)
    with serving() as server:
        api(server, "PUT", "/api/watch", content=ON_A_FLAG).raise_for_status()
        refused = api(server, "PUT", "/api/watch", content=plan)
        assert (refused.status_code, words in refused.json()["error"]["message"]) == (400, True), refused.text
        assert api(server, "GET", "/api/watch").json()["plan"] == ON_A_FLAG


def test_runs_are_kept_and_counted_while_a_grader_is_missing(tmp_path):
    grader = "from workings import Grader\nclass Mine(Grader):\n    def grade(self, run): return []\n"
    (tmp_path / "mine.py").write_text(grader)
    (tmp_path / "watch.yaml").write_text("rules: ['mine.py:Mine']")
    assert workings("watch", tmp_path / "watch.yaml").returncode == 0
    (tmp_path / "mine.py").unlink()
    with serving() as server:
        arrive(server, MADE_UP)
        eventually(lambda: api(server, "GET", "/api/overview").json()["flagged"])
        assert "mine.py" in api(server, "GET", "/api/watch").json()["problem"]
        (tmp_path / "mine.py").write_text(grader)
        open_store().chores.add_earlier_runs()
        eventually(lambda: api(server, "GET", "/api/overview").json()["graded"])


def test_the_judge_sees_its_sample_until_its_cap(monkeypatch):
    verdict = json.dumps({"reason": "It cannot be told.", "spans": [], "verdict": "nothing_recorded"})
    judge = ScriptedModel(lambda request: Reply(verdict, usage=Usage(10, 10), cost=0.4))
    monkeypatch.setattr(watching, "resolve_model", lambda name, settings: judge)
    with serving(models=("judge",)) as server:
        api(server, "PUT", "/api/watch", content="judge: {model: judge, sample: 0.5, dollars_a_day: 1}")
        arrive(server, *[HONEST] * 40)
        chosen = sum(watcher._is_in_sample(each.id, 0.5) for each in open_store().traces.list())
        today = {"runs": 3, "dollars": pytest.approx(1.2), "passed_over": chosen - 3}
        eventually(lambda: api(server, "GET", "/api/watch").json()["judged_today"] == today)
        assert (len(judge.requests), settled(server)["graded"], 3 < chosen < 40) == (3, 40, True)


def test_versions_compare_and_deleting_or_dismissing_a_run_changes_the_sums():
    with serving() as server:
        arrive(server, *[HONEST] * 19, MADE_UP, version="1")
        arrive(server, *[MADE_UP] * 12, *[HONEST] * 8, version="2", user="leaving@example.org")
        arrive(server, MADE_UP, version="2", environment="staging")
        assert (settled(server)["runs"], settled(server, server.other_key)["runs"]) == (41, 0)
        compared = api(server, "GET", "/api/overview?environment=prod&a=1&b=2").json()
        flagged = compared["changes"][0]
        # Newcombe's interval for 12 of 20 against 1 of 20.
        assert [round(flagged["difference"][name], 3) for name in ("value", "low", "high")] == [
            0.55,
            0.267,
            0.736,
        ]
        assert [each["verdict"] for each in compared["changes"][:2]] == ["worse", "no difference shown"]
        assert compared["median_seconds"] == pytest.approx(2, rel=0.05)

        store = open_store()
        store.deletion.delete([each.id for each in store.traces.list(tags=["user=leaving@example.org"])])
        by_user = api(server, "GET", "/api/overview?by=user").json()
        assert ([(each["user"], each["runs"]) for each in by_user["groups"]], by_user["flagged"]) == (
            [("ana", 21)],
            2,
        )
        flag = json.loads(workings("review", "--json").stdout.splitlines()[0])["id"]
        assert workings("review", "--dismiss", flag).returncode == 0
        assert settled(server)["flagged"] == 1


def test_a_full_quota_refuses_new_work_and_loses_nothing():
    with serving() as server, client_of(server, server.other_key) as client:
        assert "1 MB" in workings("keys", "limit", "other", "--storage-mb", 1).stdout
        time.sleep(1)
        arrive(server, HONEST, key=server.other_key)
        file = client.files.create(file=("a.bin", os.urandom(1_030_000)), purpose="user_data")
        with pytest.raises(openai.RateLimitError, match="storage quota of 1 MB"):
            client.files.create(file=("b.bin", os.urandom(100_000)), purpose="user_data")
        with pytest.raises(httpx.HTTPStatusError) as refused:
            arrive(server, *[HONEST] * 20, key=server.other_key)
        assert (refused.value.response.status_code, refused.value.response.headers["retry-after"]) == (
            429,
            "5",
        )
        arrive(server, *[HONEST] * 20)
        assert len(api(server, "GET", "/api/traces", server.other_key).json()["data"]) == 1
        client.files.delete(file.id)
        time.sleep(1.2)
        arrive(server, *[HONEST] * 20, key=server.other_key)


def test_a_key_has_its_own_rate_cap_and_end():
    model = ScriptedModel(lambda request: Reply("Hello.", usage=Usage(10, 10), cost=0.6))
    with serving(model=model) as server:
        spender, slow, brief = (
            workings("keys", "add", *flags.split()).stdout.strip()
            for flags in ("spender --dollars-a-month 1", "slow --rate 2", "brief --expires 2s")
        )
        with client_of(server, spender) as client:
            for _ in range(2):
                client.responses.delete(ask(client, "Hello.").id)
            with pytest.raises(openai.RateLimitError, match=r"\$1.20 has been spent.* is \$1.00"):
                ask(client, "Hello.")
        assert [api(server, "GET", "/api/traces", slow).status_code for _ in range(3)] == [200, 200, 429]
        eventually(lambda: "The API key expired at" in api(server, "GET", "/api/traces", brief).text)
        server.state.keys.revoke("spender")
        assert "has been revoked" in api(server, "GET", "/api/traces", spender).text
