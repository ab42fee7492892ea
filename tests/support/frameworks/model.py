"""A scripted model on loopback, for frameworks that ask Chat Completions without streaming."""

import json

from support.model_servers import LoopbackServer, QuietHandler


class ScriptedAnalyst(LoopbackServer):
    """`will` takes an answer's text, or a tool's name with its arguments."""

    def __init__(self):
        super().__init__(_Handler)
        self.script, self.calls = [], 0

    def will(self, *replies):
        self.script.extend(replies)


class _Handler(QuietHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        server = self.server.owner
        reply, server.calls = server.script.pop(0), server.calls + 1
        message = {"role": "assistant", "content": reply}
        if not isinstance(reply, str):
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            call = {"id": f"call_{server.calls}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "stop" if message["content"] else "tool_calls",
        }
        body = {
            "id": f"chatcmpl-{server.calls}",
            "object": "chat.completion",
            "created": 1,
            "model": "gpt-4o-mini",
        }
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        self.start(200, {"content-type": "application/json"})
        self.wfile.write(json.dumps(body | {"choices": [choice], "usage": usage}).encode())
