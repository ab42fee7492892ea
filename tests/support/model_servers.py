"""A loopback server that speaks the streaming formats of OpenAI, Anthropic, Gemini and Bedrock.

with ModelServer() as server:
    server.will(Refusal(429), Turn("Let me look.", calls=[("python", '{"code": "1"}')]))
    ...  # point a model at server.url
    server.requests[0].body
"""

import contextlib
import json
import struct
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 400, 50


@dataclass
class Turn:
    text: str = ""
    calls: Sequence[tuple[str, str]] = ()
    """Each is a tool's name and its arguments as JSON text."""
    signature: str | None = None
    """Adds signed thinking, in the formats that have it. Gemini needs it to be base64."""
    truncated: bool = False
    """The reply hit the token limit."""
    finish: str | None = None
    """Another finish reason than the usual one, in the format's own words."""
    call_index: int | str | None = "own"
    """The index that Chat Completions gives every call, if not each its own."""
    events_sent: int | None = None
    """Send only so many events, and then end the stream or, with `hang`, wait for the client to leave."""
    hang: bool = False
    model: str | None = None
    """The one that the reply names, if not the one that was asked for."""
    cache_writes: int = 0
    """Of the input tokens, in the formats that count them."""


@dataclass
class Refusal:
    status: int
    message: str = "Refused."
    headers: dict[str, str] = field(default_factory=dict)
    code: str | None = None


@dataclass
class Received:
    path: str
    headers: dict[str, str]
    body: dict


class LoopbackServer:
    def __init__(self, handler):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


class ModelServer(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.script: list[Turn | Refusal] = []
        self.requests: list[Received] = []
        self.client_left = threading.Event()
        self.pages: dict[str, dict] = {}
        """What a GET of each path gives."""
        self.ollama_tokens: int | None = None
        """Makes it list a model with this context in `/api/ps`, once that is loaded."""

    def will(self, *answers):
        self.script.extend(answers)

    def stand_in_for_providers(self, monkeypatch):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{self.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", self.url)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", self.url)


class _Handler(QuietHandler):
    def do_GET(self):
        page = self.server.owner.pages.get(self.path)
        self.start(404 if page is None else 200, {})
        self.wfile.write(json.dumps(page).encode())

    def do_POST(self):
        server = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/api/generate":
            name = body["model"] if ":" in body["model"] else f"{body['model']}:latest"
            server.pages["/api/ps"]["models"].append({"name": name, "context_length": server.ollama_tokens})
            self.start(200, {})
            return
        server.requests.append(Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        route = self.path.partition("?")[0]
        events, error = next(pair for ending, pair in _FORMATS.items() if route.endswith(ending))
        answer = server.script.pop(0) if server.script else Refusal(400, "The test's script has run out.")
        if isinstance(answer, Refusal):
            self.start(answer.status, {"content-type": "application/json", **answer.headers})
            self.wfile.write(json.dumps(error(answer)).encode())
            return
        if (
            events is _bedrock_events
        ):  # botocore can be stopped only while it reads a connection that stays open
            self.protocol_version = "HTTP/1.1"
            self.start(
                200, {"content-type": "application/vnd.amazon.eventstream", "transfer-encoding": "chunked"}
            )
        else:
            self.start(200, {"content-type": "text/event-stream"})
        model = answer.model or body.get("model") or route.rpartition("/")[2].partition(":")[0]
        for event in list(events(answer, model, f"call_{len(server.requests)}"))[: answer.events_sent]:
            try:
                self.wfile.write(_chunk(event) if isinstance(event, bytes) else _server_sent(event))
            except ConnectionError:  # it left at an earlier event
                server.client_left.set()
                return
        if answer.hang:
            with contextlib.suppress(ConnectionError):
                self.rfile.read(1)
            server.client_left.set()
        elif events is _bedrock_events:
            self.wfile.write(_chunk(b""))


def _chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def _server_sent(event):
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _chat_events(turn, model, call_id):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant"})
    yield from (chunk({"content": piece}) for piece in _pieces(turn.text))
    for index, (name, arguments) in enumerate(turn.calls):
        place = index if turn.call_index == "own" else turn.call_index
        call = {"index": place, "id": f"{call_id}_{index}", "type": "function"}
        yield chunk({"tool_calls": [call | {"function": {"name": name, "arguments": ""}}]})
        for piece in _pieces(arguments):
            yield chunk({"tool_calls": [{"index": place, "function": {"arguments": piece}}]})
    yield chunk({}, turn.finish or ("length" if turn.truncated else "tool_calls" if turn.calls else "stop"))
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": turn.cache_writes},
    }
    yield head | {"choices": [], "usage": usage}
    yield "[DONE]"


def _responses_events(turn, model, call_id):
    items = []  # each is the item as it starts, the name and text of its deltas, and what it gains by the end
    if turn.signature:
        thinking = {"type": "reasoning", "id": "rs_1", "summary": []}
        items.append((thinking, "", "", {"encrypted_content": turn.signature}))
    if turn.text:
        message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        items.append((message, "output_text", turn.text, {"content": content}))
    for index, (name, arguments) in enumerate(turn.calls):
        call = {"type": "function_call", "id": f"fc_{index}", "call_id": f"{call_id}_{index}", "name": name}
        items.append(
            (call | {"arguments": ""}, "function_call_arguments", arguments, {"arguments": arguments})
        )
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "output": []}
    events = [("created", {"response": response | {"status": "in_progress"}})]
    for index, (item, kind, text, final) in enumerate(items):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        events.append(("output_item.added", place | {"item": item}))
        events += [(f"{kind}.delta", place | {"delta": piece, "logprobs": []}) for piece in _pieces(text)]
        events.append(("output_item.done", place | {"item": item | final}))
    status = "incomplete" if turn.truncated or turn.finish else "completed"
    ending = {
        "status": status,
        "output": [item | final for item, _, _, final in items],
        "incomplete_details": {"reason": turn.finish or "max_output_tokens"}
        if status == "incomplete"
        else None,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": turn.cache_writes},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    events.append((status, {"response": response | ending}))
    for number, (name, fields) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _anthropic_events(turn, model, call_id):
    blocks = []
    if turn.signature:
        thought = [
            {"type": "thinking_delta", "thinking": "Let me think."},
            {"type": "signature_delta", "signature": turn.signature},
        ]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, thought))
    if turn.text:
        blocks.append(
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in _pieces(turn.text)])
        )
    for index, (name, arguments) in enumerate(turn.calls):
        call = {"type": "tool_use", "id": f"{call_id}_{index}", "name": name, "input": {}}
        blocks.append((call, [{"type": "input_json_delta", "partial_json": p} for p in _pieces(arguments)]))
    # Anthropic leaves cached tokens out of its input count.
    usage = {
        "input_tokens": INPUT_TOKENS - CACHED_TOKENS - turn.cache_writes,
        "cache_read_input_tokens": CACHED_TOKENS,
        "cache_creation_input_tokens": turn.cache_writes,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if turn.truncated else "tool_use" if turn.calls else "end_turn"
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": turn.finish or reason},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def _gemini_events(turn, model, _):
    def chunk(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}], "modelVersion": model}

    yield from (chunk([{"text": piece}]) for piece in _pieces(turn.text))
    for index, (name, arguments) in enumerate(turn.calls):
        signed = {"thoughtSignature": turn.signature} if turn.signature and index == 0 else {}
        yield chunk([{"functionCall": {"name": name, "args": json.loads(arguments)}, **signed}])
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    reason = turn.finish or ("MAX_TOKENS" if turn.truncated else "STOP")
    yield chunk([{"text": ""}], finishReason=reason) | {"usageMetadata": usage}


def _aws_event(kind, **fields):
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name, 7, len(value)) + value
        for name, value in ((b":message-type", b"event"), (b":event-type", kind.encode()))
    )
    payload = json.dumps(fields).encode()
    message = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def _bedrock_events(turn, _, call_id):
    blocks = []
    if turn.signature:
        thought = [{"text": "Let me think."}, {"signature": turn.signature}]
        blocks.append((None, [{"reasoningContent": each} for each in thought]))
    if turn.text:
        blocks.append((None, [{"text": piece} for piece in _pieces(turn.text)]))
    for index, (name, arguments) in enumerate(turn.calls):
        start = {"toolUse": {"toolUseId": f"{call_id}_{index}", "name": name}}
        blocks.append((start, [{"toolUse": {"input": piece}} for piece in _pieces(arguments)]))
    yield _aws_event("messageStart", role="assistant")
    for index, (start, deltas) in enumerate(blocks):
        if start:
            yield _aws_event("contentBlockStart", contentBlockIndex=index, start=start)
        yield from (_aws_event("contentBlockDelta", contentBlockIndex=index, delta=each) for each in deltas)
        yield _aws_event("contentBlockStop", contentBlockIndex=index)
    reason = "max_tokens" if turn.truncated else "tool_use" if turn.calls else "end_turn"
    yield _aws_event("messageStop", stopReason=turn.finish or reason)
    usage = {
        "inputTokens": INPUT_TOKENS - CACHED_TOKENS - turn.cache_writes,
        "cacheReadInputTokens": CACHED_TOKENS,
        "cacheWriteInputTokens": turn.cache_writes,
        "outputTokens": OUTPUT_TOKENS,
        "totalTokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield _aws_event("metadata", usage=usage, metrics={"latencyMs": 1})


def _bedrock_error(refusal):
    kinds = {400: "Validation", 403: "AccessDenied", 404: "ResourceNotFound", 429: "Throttling"}
    kind = refusal.code or f"{kinds.get(refusal.status, 'ServiceUnavailable')}Exception"
    return {"__type": kind, "message": refusal.message}


def _openai_error(refusal):
    code = refusal.code or {401: "invalid_api_key", 404: "model_not_found"}.get(refusal.status)
    return {
        "error": {"message": refusal.message, "type": "invalid_request_error", "param": None, "code": code}
    }


def _anthropic_error(refusal):
    kinds = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit"}
    kind = refusal.code or f"{kinds.get(refusal.status, 'api')}_error"
    return {"type": "error", "error": {"type": kind, "message": refusal.message}}


def _gemini_error(refusal):
    kinds = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
    error = {
        "code": refusal.status,
        "message": refusal.message,
        "status": kinds.get(refusal.status, "UNAVAILABLE"),
    }
    detail = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": refusal.code}
    return {"error": error | ({"details": [detail]} if refusal.code else {})}


_FORMATS = {
    "/chat/completions": (_chat_events, _openai_error),
    "/responses": (_responses_events, _openai_error),
    "/messages": (_anthropic_events, _anthropic_error),
    ":streamGenerateContent": (_gemini_events, _gemini_error),
    ":streamRawPredict": (_anthropic_events, _gemini_error),
    "/converse-stream": (_bedrock_events, _bedrock_error),
}
