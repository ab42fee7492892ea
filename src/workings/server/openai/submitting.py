"""Responses in progress or just finished, and how a request that is sent again finds its own."""

import asyncio
import contextlib
import hashlib
from collections.abc import Mapping

from workings.errors import NotFoundError
from workings.server.failures import Failure
from workings.server.openai.bodies import NewResponse
from workings.server.openai.output import Output
from workings.server.openai.recognizing import Transcript
from workings.server.openai.references import earlier_container, resolved
from workings.server.openai.responding import ResponseJob
from workings.server.openai.shapes import failed
from workings.server.openai.wire import Data
from workings.server.state import State
from workings.store import Store
from workings.store.responses import KEY, RESPONSE

_REMEMBERED_SECONDS = 120


class Submissions:
    def __init__(self, state: State) -> None:
        self._state = state
        self._jobs: dict[tuple[str, str], list[tuple[ResponseJob, str]]] = {}
        """Each with the hash of its request, by owner and by its id, its key and that hash. Oldest first."""

    def forget(self, job: ResponseJob) -> None:
        for name in job.names:
            if rest := [entry for entry in self._jobs.pop(name, ()) if entry[0] is not job]:
                self._jobs[name] = rest

    def find(self, store: Store, response_id: str) -> ResponseJob | None:
        ((job, _),) = self._jobs.get((store.owner, f"id:{response_id}"), [(None, "")])
        return job if job and job.response["store"] else None

    def read(self, store: Store, response_id: str) -> Data:
        if (job := self.find(store, response_id)) and not job.output.ended:
            return job.response | {"status": "in_progress"}
        response = store.resources.get(RESPONSE, response_id)
        if response["status"] == "in_progress":
            response |= failed("The server stopped before this response was finished.")
        return response

    def replay(self, store: Store, response_id: str, include: list[str] | None) -> Output:
        """Once its events are forgotten, a response's stream has only its start and its end."""
        response = self.read(store, response_id)
        if job := self.find(store, response_id):
            return job.output
        output = Output(response | {"status": "in_progress", "output": []}, include)
        output.begin()
        output.response = response
        output.end()
        return output

    def home_of(self, store: Store, body: NewResponse, name: str | bytes) -> int:
        """The process that has its container or, if it needs a new one, that a copy of the request would go to."""
        home_of, before = self._state.home_of_response, {}
        if len(self._state.siblings.front) == 1:
            return home_of(name)
        if previous_id := body.previous_response_id:
            before = (store.resources.find(RESPONSE, previous_id) or {}).get("_context", {})
            if not before:
                return home_of(previous_id)  # only there is it known whether that is still running
        if not (tool := body.code_tool):
            return home_of(name)
        if isinstance(tool.container, str):
            return home_of(tool.container)
        earlier = earlier_container(resolved(store, body.items), before)
        return home_of(earlier or Transcript(self._state, store, body).last_container() or name)

    def submit(
        self, store: Store, body: NewResponse, raw: bytes, headers: Mapping[str, str]
    ) -> ResponseJob | Output:
        """It never awaits, so two copies of one request cannot both start."""
        digest = hashlib.sha256(raw).hexdigest()
        key = headers.get("idempotency-key")
        name = f"key:{hashlib.sha256(key.encode()).hexdigest()}" if key else f"body:{digest}"
        is_retry = headers.get("x-stainless-retry-count", "0") != "0"
        known = self._jobs.get((store.owner, name), []) if key or is_retry else []
        if known := [
            entry for entry in known if not entry[0].trace_id or store.traces.has(entry[0].trace_id)
        ]:
            job, earlier_digest = next((entry for entry in known if not entry[0].task.done()), known[-1])
            _check_same(digest, earlier_digest)
            return job
        if key and (earlier := store.resources.find(KEY, name)):
            with contextlib.suppress(NotFoundError):  # it has been deleted
                output = self.replay(store, earlier["response_id"], body.include)
                _check_same(digest, earlier["digest"])
                return output
        job = ResponseJob(self._state, store, body, self._previous(store, body))
        self._state.jobs.start(job, job.response["id"])
        job.names = [(store.owner, name), (store.owner, f"id:{job.response['id']}")]
        for each in job.names:
            self._jobs.setdefault(each, []).append((job, digest))
        loop = asyncio.get_running_loop()
        job.accepted.add_done_callback(lambda refusal: self.forget(job) if refusal.result() else None)
        job.task.add_done_callback(lambda _: loop.call_later(_REMEMBERED_SECONDS, self.forget, job))
        if key:
            job.response["_key"] = {"name": name, "digest": digest}
        return job

    def _previous(self, store: Store, body: NewResponse) -> Data | None:
        for name in ("conversation", "prompt", "moderation"):
            if getattr(body, name):
                raise Failure(400, f"This server does not support {name}.", param=name)
        if body.background and (body.store is False or not store.settings.store_content):
            raise Failure(400, "A background response must be stored.", param="background")
        if sum(tool.type == "code_interpreter" for tool in body.tools) > 1:
            raise Failure(400, "Give the code_interpreter tool only once.", param="tools")
        if body.previous_response_id is None:
            return None
        previous = self.read(store, body.previous_response_id)
        if previous["status"] == "in_progress" or "_context" not in previous:
            message = f"The previous response cannot be followed up: its status is {previous['status']}."
            raise Failure(400, message, param="previous_response_id")
        return previous


def _check_same(digest: str, earlier: str) -> None:
    if digest != earlier:
        raise Failure(400, "This Idempotency-Key was used for another request.", code="idempotency_conflict")
