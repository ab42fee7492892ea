"""OTLP over HTTP: the request and its answer, in protobuf or in JSON."""

import json
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from workings.errors import InputError, LimitError, WorkingsError
from workings.server.api.bodies import Json, Raw, takes, unpacked
from workings.server.api.receiver import Receiver, Refusals
from workings.server.failures import Failure, failure_of
from workings.server.guard import is_deeper
from workings.server.state import CallersStore, Shared
from workings.text import well_formed
from workings.trace.formats.fields import Data
from workings.trace.formats.otlp_wire import WireSpan, span_of, unread_spans

router = APIRouter()

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_MOST_SPANS = 20_000


@router.post("/v1/traces", openapi_extra=takes(_JSON, _PROTOBUF))
async def receive_traces(state: Shared, store: CallersStore, request: Request, body: Raw) -> Response:
    """Takes an OpenTelemetry exporter's spans, and stores and audits the runs that they make up."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    receiver = state.part(Receiver)

    def receive() -> Refusals:
        data = unpacked(body, request.headers.get("content-encoding", ""), state.config.json_mb)
        refusals = Refusals()
        spans = list(_spans(_decoded(data, media_type, state.config.nesting), refusals))
        receiver.receive(store, spans, refusals)
        return refusals

    try:
        refusals = await receiver.in_turn(store, receive)
    except (Failure, WorkingsError) as error:
        status = Status(message=_sendable(str(error)))
        return _answer(status, media_type, failure_of(error).status)
    answer = ExportTraceServiceResponse()
    if refusals:
        answer.partial_success.rejected_spans = refusals.total()
        answer.partial_success.error_message = _sendable("; ".join(list(refusals)[:5]))
    return _answer(answer, media_type, 200)


@router.post("/v1/metrics", openapi_extra=takes(_JSON, _PROTOBUF))
@router.post("/v1/logs", openapi_extra=takes(_JSON, _PROTOBUF))
async def drop_other_signals(store: CallersStore, request: Request, body: Raw) -> Response:
    """Exporters send these to the same endpoint. They are accepted and not kept."""
    is_protobuf = request.headers.get("content-type", "").startswith(_PROTOBUF)
    return Response(media_type=_PROTOBUF) if is_protobuf else Json({})


def _decoded(data: bytes, media_type: str, nesting: int) -> Data:
    if media_type == _PROTOBUF:
        try:
            return dict(MessageToDict(ExportTraceServiceRequest.FromString(data)))  # it bounds nesting
        except (DecodeError, UnicodeDecodeError):
            raise InputError("The body is not OTLP protobuf, or is nested too deeply.") from None
    if media_type != _JSON:
        raise Failure(415, f"The content type must be {_PROTOBUF} or {_JSON}.")
    if is_deeper(data, nesting):
        raise LimitError(f"The JSON is nested more than {nesting} deep.")
    try:
        record = json.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(record, dict):
        raise InputError("The body must be an object with `resourceSpans`.")
    return record


def _spans(record: Data, refusals: Refusals) -> Iterator[WireSpan]:
    """Each is read alone, so that a bad one does not cost the others."""
    found = list(unread_spans(record))
    if len(found) > _MOST_SPANS:
        raise LimitError(f"The request is past the limit of {_MOST_SPANS:,} spans.")
    for span, resource in found:
        try:
            yield span_of(span, resource)
        except InputError as error:
            refusals[str(error)] += 1


def _sendable(text: str) -> str:
    return well_formed(text[:2000])


def _answer(message: Message, media_type: str, status: int) -> Response:
    if media_type == _PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Json(MessageToDict(message), status)
