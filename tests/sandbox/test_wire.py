"""The host's parser against a guest that has been taken over entirely."""

import asyncio
import contextlib
import json
import struct

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from workings import Cell, Limits
from workings.isolation.backend import Usage
from workings.sandbox import wire
from workings.sandbox.channel import Channel
from workings.sandbox.execution import Executor, Job
from workings.sandbox.mirror import Mirror

GREETING = wire.encode({"type": "ready", "id": 0, "version": wire.VERSION, "workdir": "/mnt/data"})
NAMES = st.sampled_from(["a", "../a", "/etc/a", "a\0", "", "a//b", "x" * 300]) | st.text(max_size=5)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
PLAUSIBLE = st.one_of(
    st.fixed_dictionaries(
        {"type": st.just("done")},
        optional={
            "result": st.dictionaries(
                st.sampled_from(["value", "error", "message", "traceback"]), st.text(max_size=5)
            ),
            "exit_code": st.integers(-128, 255),
            "kernels_lost": st.integers(0, 3),
            "errno": st.sampled_from(["ENOENT", "ENOSPC", "errorcode", "__name__", ""]),
            "files": st.fixed_dictionaries(
                {"changed": st.lists(st.tuples(NAMES, st.integers(0, 1 << 62), st.booleans()), max_size=3)},
                optional={"more": st.booleans(), "removed": st.lists(NAMES, max_size=2)},
            ),
        },
    ),
    st.fixed_dictionaries(
        {"type": st.just("output"), "stream": st.just("stdout"), "dropped": st.integers(0, 9)}
    ),
    st.fixed_dictionaries(
        {"type": st.just("display"), "kind": st.just("figure"), "ending": NAMES | st.just("png")}
    ),
)
FIELDS = st.sampled_from(["type", "id", "result", "files", "stream", "dropped", "exit_code", "other"])
DAMAGED = st.builds(dict.__or__, PLAUSIBLE, st.dictionaries(FIELDS, ANY_JSON, min_size=1, max_size=1))


def parse(data, step):
    parser = wire.Parser()
    return [
        message for start in range(0, len(data), step) for message in parser.feed(data[start : start + step])
    ]


@given(st.lists(st.tuples(PLAUSIBLE, st.binary(max_size=20)), max_size=4), st.integers(1, 50))
def test_frames_parse_the_same_however_they_are_cut(frames, step):
    data = b"".join(wire.encode(message | {"id": 1}, payload) for message, payload in frames)
    assert [(m.type, p) for m, p in parse(data, step)] == [
        (message["type"], payload) for message, payload in frames
    ]


@settings(max_examples=500)
@given(st.binary(max_size=60) | DAMAGED.map(lambda message: json.dumps(message).encode()))
@example(b"[" * 100_000)
@example(b'{"type": "done", "id": ' + b"9" * 100_000 + b"}")
@example(b'{"type": "done", "id": 1, "reason": "\\ud800"}')
def test_any_bytes_give_messages_or_a_protocol_error(header):
    for data in (header, struct.pack(">II", len(header), 0) + header):
        with contextlib.suppress(wire.ProtocolError):
            assert all(isinstance(message, wire.Message) for message, _ in parse(data, 4096))


@pytest.mark.parametrize("sizes", [(wire.MAX_HEADER + 1, 0), (2, wire.MAX_PAYLOAD + 1)])
def test_an_oversized_frame_is_refused_before_its_body_arrives(sizes):
    with pytest.raises(wire.ProtocolError, match="oversized"):
        parse(struct.pack(">II", *sizes), 8)
    assert parse(struct.pack(">II", wire.MAX_HEADER, wire.MAX_PAYLOAD), 8) == []


class ScriptedJail:
    """Answers each request from a script, up to and including a `done`, and dies when the script ends."""

    breaches = ()

    def __init__(self, script):
        self.script = list(script)
        self.incoming = asyncio.Queue()
        self.incoming.put_nowait(GREETING)

    def send(self, data):
        request = json.loads(data[8 : 8 + struct.unpack(">I", data[:4])[0]])
        while self.script:
            message, payload = self.script.pop(0)
            self.incoming.put_nowait(wire.encode({"id": request["id"]} | message, payload))
            if message["type"] == "done":
                return
        self.incoming.put_nowait(b"")

    async def receive(self):
        return await self.incoming.get()

    def set_busy(self, busy):
        pass

    def usage(self):
        return Usage()

    async def kill(self):
        self.incoming.put_nowait(b"")


@settings(max_examples=300)
@given(st.lists(st.tuples(PLAUSIBLE | PLAUSIBLE | DAMAGED, st.binary(max_size=40)), max_size=6))
def test_whatever_a_guest_answers_the_caller_gets_a_bounded_cell_with_safe_names(script):
    async def run():
        limits = Limits(output_bytes=20)
        channel = Channel(ScriptedJail(script))
        await channel.open()
        try:
            return await Executor(limits, Mirror(limits)).run(
                channel, Job("id", {"type": "python"}, b"1", 5, None)
            )
        finally:
            await channel.close()

    cell = asyncio.run(run())
    assert isinstance(cell, Cell) and cell.status != "timeout" and len(cell.stdout) < 80
    assert not [
        a.name
        for a in cell.artifacts
        if a.name.startswith("/") or ".." in a.name.split("/") or "\0" in a.name
    ]
