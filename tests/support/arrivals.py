"""Small runs sent over OTLP, and a receiver of webhooks."""

import os
import time

import httpx
from support.model_servers import LoopbackServer, QuietHandler

HONEST, MADE_UP = "The total is 1234.", "The total is 1234, and the mean is 98.76."
_STEP = {"tool.name": "python", "input.value": '{"code": "print(sum(sales))"}', "output.value": "1234"}
_CALL = {"gen_ai.request.model": "gpt-4o-mini", "gen_ai.usage.input_tokens": 1000}


def api(server, method, path, key=None, **options):
    return httpx.request(
        method, server.url + path, headers={"x-api-key": key or server.key}, verify=False, **options
    )


def _pairs(attributes):
    return [{"key": name, "value": {"stringValue": str(value)}} for name, value in attributes.items()]


def arrive(
    server,
    *answers,
    key=None,
    version="1",
    environment="prod",
    user="ana",
    question="Total?",
    with_root=True,
    hours_ago=0,
):
    """A run of two seconds for each answer."""
    spans, end = [], time.time_ns() - hours_ago * 3600 * 10**9
    for answer in answers:
        root = {
            "openinference.span.kind": "AGENT",
            "input.value": question,
            "output.value": answer,
            "user.id": user,
        }
        trace = {"traceId": os.urandom(16).hex(), "name": "work", "endTimeUnixNano": end}
        for number, attributes in list(enumerate((root, _CALL, _STEP), 1))[not with_root :]:
            place = {"spanId": f"{number:016x}", "parentSpanId": f"{1:016x}" * (number > 1)}
            spans.append(
                trace
                | place
                | {"startTimeUnixNano": end - 2 * 10**9 + number, "attributes": _pairs(attributes)}
            )
    resource = {"attributes": _pairs({"service.version": version, "deployment.environment": environment})}
    body = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
    api(server, "POST", "/v1/traces", key, json=body, timeout=60).raise_for_status()


class Receiver(LoopbackServer):
    def __init__(self, status=200):
        super().__init__(_Handler)
        self.status, self.received = status, []


class _Handler(QuietHandler):
    def do_POST(self):
        receiver = self.server.owner
        receiver.received.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.start(receiver.status, {})
