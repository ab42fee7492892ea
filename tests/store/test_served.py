"""Two servers with homes of their own share PostgreSQL and S3. The model is scripted."""

import httpx
import openai
import pytest
from support.filled_store import LARGE
from support.scripts import python
from support.serving import serving
from support.stores import rows_as_bytes

from workings.models import ScriptedModel
from workings.settings import load_settings

pytestmark = pytest.mark.slow

# In hex, so that redaction could not hide a secret that it found.
CODE = """import os
data = open('data.bin', 'rb').read()
open('twice.bin', 'wb').write(data * 2)
print(len(data), repr(os.environ).encode().hex())"""


def test_a_run_on_one_server_is_read_graded_and_deleted_on_the_other(on_servers, s3, blob_url, tmp_path):
    model = ScriptedModel([python(CODE), *["It has 102400 bytes, and 77.5 rows."] * 2])
    with (
        serving(model=model, sandboxes=1) as first,
        serving(model=model, sandboxes=1, settings=load_settings(home=tmp_path)) as second,
        openai.OpenAI(base_url=f"{first.url}/v1", api_key=first.other_key, max_retries=0) as client,
        httpx.Client(
            base_url=second.url, headers={"authorization": f"Bearer {first.other_key}"}, timeout=60
        ) as api,
    ):
        file = client.files.create(file=("data.bin", LARGE), purpose="user_data")
        tools = [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": [file.id]}}]
        logs = ["code_interpreter_call.outputs"]
        response = client.responses.create(model="x", input="How large?", tools=tools, include=logs)
        size, variables = response.output[0].outputs[0].logs.split()
        assert size == "102400" and b"PATH" in bytes.fromhex(variables)
        for secret in (b"canary", b"dummy-secret"):
            assert secret not in bytes.fromhex(variables) + rows_as_bytes()

        assert api.get(f"/v1/responses/{response.id}").json()["status"] == "completed"
        assert api.get(f"/v1/files/{file.id}/content").content == LARGE
        (run,) = api.get("/api/traces?flagged=true").json()["data"]
        trace = f"/traces/{run['id']}"
        assert api.get(f"/api{trace}/artifacts/twice.bin").content == LARGE * 2
        assert LARGE * 2 in map(s3.read, s3.keys(blob_url))
        assert api.post(f"/api{trace}/grades").json()["verdict"] == "fail"
        query = {"query": "SELECT code FROM steps JOIN grades USING (trace_id)"}
        assert api.post("/api/sql", json=query).json()["rows"] == [[CODE]]
        another = {"authorization": f"Bearer {second.key}"}
        assert api.post("/api/sql", json=query, headers=another).json()["rows"] == []
        for page, text in {"/traces?q=LARGE": "How large?", trace: "twice.bin", "/review": "77.5"}.items():
            assert text in api.get(page).text, page
        assert api.delete(f"/api{trace}").status_code == 200
        assert run["id"] not in api.get("/api/traces").text
    assert [
        path
        for home in (tmp_path, load_settings().home)
        for path in home.glob("store/**/*")
        if path.is_file()
    ] == []
